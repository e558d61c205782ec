// Choosing a bot, a trade or the theme. A chart is drawn when it is first shown.
"use strict";

Bokeh.logger.set_level("warn");
const plots = [...document.querySelectorAll(".plot")];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const themeButton = document.getElementById("theme");
let drawing = Promise.resolve();

function drawShown() {
  drawing = drawing.then(async () => {
    for (const plot of plots) {
      if (plot.offsetParent && !("drawn" in plot.dataset)) await drawChart(plot);
    }
  });
}

// A canvas keeps the colours that it was drawn in.
function setTheme(isDark) {
  document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  themeButton.textContent = isDark ? "Light theme" : "Dark theme";
  drawing = drawing.then(() => plots.forEach((plot) => delete plot.dataset.drawn));
  drawShown();
}

function choose(id) {
  if (!document.getElementById(id)?.matches(".panel")) return;
  for (const element of document.querySelectorAll(".panel, [data-panel]")) {
    element.classList.toggle("chosen", (element.dataset.panel ?? element.id) == id);
  }
  drawShown();
}

function showTrade(table, row) {
  const times = [...row.cells].map((cell) => cell.textContent.trim()).filter((text) => /^\d{4}-\d\d-\d\d/.test(text));
  const [entered, left] = times.map((text) => Date.parse(`${text.slice(0, 10)}T${text.slice(11) || "00:00"}Z`));
  const margin = Math.max(left - entered, table.dataset.margin);
  const plot = plots.findLast((each) => packed.charts[each.dataset.chart].link == table.dataset.link);
  periods.get(table.dataset.link)?.show(entered - margin, left + margin);
  plot.scrollIntoView({ block: "nearest", behavior: "smooth" });
  for (const other of row.parentElement.rows) other.classList.toggle("chosen", other == row);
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

for (const table of document.querySelectorAll("table[data-link]")) {
  table.tBodies[0].addEventListener("click", (event) => showTrade(table, event.target.closest("tr")));
}

themeButton.addEventListener("click", () => setTheme(document.documentElement.style.colorScheme != "dark"));
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
addEventListener("hashchange", () => choose(location.hash.slice(1)));
choose(location.hash.slice(1));
setTheme(prefersDark.matches);
