// Choosing a bot, a trade or the theme. A chart is drawn when it is first shown.
"use strict";

Bokeh.logger.set_level("warn");
const plots = [...document.querySelectorAll(".plot")];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const themeButton = document.getElementById("theme");
const choices = { ...history.state };
let drawing = Promise.resolve();

function drawShown() {
  drawing = drawing.then(async () => {
    for (const plot of plots) {
      if (plot.offsetParent && !("drawn" in plot.dataset)) await drawChart(plot);
    }
  });
}

// A canvas keeps the colours and the ticks that it was drawn with.
function drawAgain() {
  drawing = drawing.then(() => plots.forEach((plot) => delete plot.dataset.drawn));
  drawShown();
}

// The browser keeps this over a reload, whichever section the address names.
function remember(choice) {
  history.replaceState(Object.assign(choices, choice), "");
}

function setTheme(isDark) {
  document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  themeButton.textContent = isDark ? "Light theme" : "Dark theme";
  drawAgain();
}

function choose(id) {
  if (!document.getElementById(id)?.matches(".panel")) return;
  for (const element of document.querySelectorAll(".panel, [data-panel]")) {
    element.classList.toggle("chosen", (element.dataset.panel ?? element.id) == id);
  }
  remember({ panel: id });
  drawShown();
}

// `trade` counts through all the lists of one chart.
async function showTrade(link, trade) {
  await drawing;
  const plot = plots.findLast((each) => packed.charts[each.dataset.chart].link == link);
  const [sources, period] = [sourcesOf.get(plot), periods.get(link)];
  const { x: [entered], exit_x: [left] } = rowOf(sources.find(({ data }) => data.trade).data, trade);
  const betweenPrices = (period.whole[1] - period.whole[0]) / sources[0].data.x.length;
  const margin = Math.max(left - entered, 10 * betweenPrices);
  period.trade = trade;
  period.show(entered - margin, left + margin);
  plot.scrollIntoView({ block: "nearest", behavior: "smooth" });
}

// The list is one stop for Tab, and the arrows move within it.
function listenToTrades(table) {
  const { link, first } = table.dataset;
  const body = table.tBodies[0];
  const rows = [...body.rows]; // in the order of time, however they are sorted later
  const focus = (row) => {
    for (const other of rows) other.tabIndex = other == row ? 0 : -1;
    row.focus();
  };
  const pick = (row) => {
    document.querySelector(`table[data-link="${link}"] .chosen`)?.classList.remove("chosen");
    row.classList.add("chosen");
    focus(row);
    showTrade(link, Number(first) + rows.indexOf(row));
  };
  rows[0].tabIndex = 0;
  body.addEventListener("click", (event) => pick(event.target.closest("tr")));
  body.addEventListener("keydown", (event) => {
    const row = event.target;
    const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
    if (next) focus(next);
    else if (["Enter", " "].includes(event.key)) pick(row);
    else return;
    event.preventDefault();
  });
}

for (const row of document.querySelectorAll("[data-panel]")) {
  row.addEventListener("click", (event) => {
    event.preventDefault();
    const id = row.dataset.panel;
    history.replaceState(choices, "", `#${id}`);
    choose(id);
    document.getElementById(id).firstElementChild.scrollIntoView({ block: "nearest", behavior: "smooth" });
  });
}

document.querySelectorAll("table[data-link]").forEach(listenToTrades);
plots.forEach(listenForTips);
themeButton.addEventListener("click", () => {
  remember({ isDark: document.documentElement.style.colorScheme != "dark" });
  setTheme(choices.isDark);
});
prefersDark.addEventListener("change", () => setTheme(choices.isDark ?? prefersDark.matches));
matchMedia("(max-width: 640px)").addEventListener("change", drawAgain);
addEventListener("hashchange", () => {
  remember({});
  choose(location.hash.slice(1));
});
choose(choices.panel ?? location.hash.slice(1));
setTheme(choices.isDark ?? prefersDark.matches);
