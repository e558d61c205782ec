// Choosing a row shows its panel. A chart is drawn when it is first shown.
"use strict";

Bokeh.logger.set_level("warn");
const undrawn = new Set(document.querySelectorAll(".plot"));

async function drawShown() {
  for (const element of undrawn) {
    if (element.offsetParent) {
      undrawn.delete(element);
      await drawChart(element);
    }
  }
}

function choose(id) {
  if (!document.getElementById(id)?.matches(".panel")) return;
  for (const element of document.querySelectorAll(".panel, [data-panel]")) {
    element.classList.toggle("chosen", (element.dataset.panel ?? element.id) == id);
  }
  drawShown();
}

for (const row of document.querySelectorAll("[data-panel]")) {
  row.addEventListener("click", (event) => {
    event.preventDefault();
    const id = row.dataset.panel;
    choose(id);
    history.replaceState(null, "", `#${id}`);
    document.getElementById(id).firstElementChild.scrollIntoView({ block: "nearest", behavior: "smooth" });
  });
}

addEventListener("hashchange", () => choose(location.hash.slice(1)));
choose(location.hash.slice(1));
drawShown();
