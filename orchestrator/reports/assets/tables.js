// Sorting a table by a column, and saying so where one is wider than the screen.
"use strict";

const MULTIPLES = { "": 1, k: 1e3, M: 1e6, B: 1e9, T: 1e12 };
const words = new Intl.Collator("en", { numeric: true });

// A number where the cell reads as one, null where it is empty, and else its text.
function sortKey(cell) {
  const text = cell.textContent.trim();
  if (["", "\u2013"].includes(text)) return null;
  if (text == "no loss") return Number.MAX_VALUE;
  const figure = text.replace(/[,<\s]/g, "").replaceAll("\u2212", "-").match(/^([-+]?[\d.]+(?:e[-+]\d+)?)([kMBT]?)(%|atr)?$/);
  return figure ? figure[1] * MULTIPLES[figure[2]] : text;
}

function compareKeys(a, b, sign) {
  if (a == null || b == null) return (a == null) - (b == null);
  if (typeof a != typeof b) return typeof a == "number" ? -1 : 1;
  return sign * (typeof a == "number" ? a - b : words.compare(a, b));
}

function makeSortable(table) {
  const [headers, body] = [[...table.tHead.lastElementChild.cells], table.tBodies[0]];
  const rows = [...body.rows]; // Ties keep this first order.
  headers.forEach((header, column) => {
    const button = Object.assign(document.createElement("button"), { textContent: header.textContent });
    header.replaceChildren(button);
    button.addEventListener("click", () => {
      const was = header.getAttribute("aria-sort") ?? (header.matches(".low") ? "descending" : "ascending");
      const sign = was == "ascending" ? -1 : 1;
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keyed = rows.map((row) => [sortKey(row.cells[column]), row]);
      body.append(...keyed.sort(([a], [b]) => compareKeys(a, b, sign)).map(([, row]) => row));
    });
  });
  if (headers[0].textContent == "#") headers[0].setAttribute("aria-sort", "ascending");
}

const overflows = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    target.parentElement.classList.toggle("wide", target.scrollWidth > target.clientWidth + 1);
  }
});

document.querySelectorAll("table.sortable").forEach(makeSortable);
for (const box of document.querySelectorAll(".scroll")) overflows.observe(box);
