// Sorting a table by a column, and cutting no figure where one is wider than the screen.
"use strict";

const MULTIPLES = { "": 1, k: 1e3, M: 1e6, B: 1e9, T: 1e12 };
const SLACK = 2; // pixels of a cell's padding that may be out of sight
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
  const isInOrder = rows.every((row, place) => row.cells[0].textContent.trim() == place + 1);
  if (headers[0].textContent == "#" && isInOrder) headers[0].setAttribute("aria-sort", "ascending");
}

// Of 427, half a column would read as 42. So a column is shown whole, or a cover hides it.
function coverCutColumns(box) {
  const isWide = box.scrollWidth > box.clientWidth + 1;
  box.closest("figure").classList.toggle("wide", isWide);
  const frame = box.parentElement;
  const [before, after] = frame.querySelectorAll(".cover");
  before.hidden = after.hidden = true;
  if (!isWide) return;
  const { left } = box.getBoundingClientRect();
  const edgesOf = (cell) => ["left", "right"].map((side) => cell.getBoundingClientRect()[side] - left);
  const header = box.querySelector("thead").lastElementChild;
  const [start, end] = [edgesOf(header.querySelector(".pinned"))[1], box.clientWidth];
  const cover = (element, from, to) => {
    element.hidden = false;
    element.style.cssText = `left: ${from}px; width: ${to - from}px; height: ${box.clientHeight}px`;
  };
  for (const cell of header.querySelectorAll(":scope > .pinned ~ *")) {
    const [from, to] = edgesOf(cell);
    if (to - from > end - start) continue; // It could never be seen whole.
    if (from < start - SLACK && to > start) cover(before, start, to);
    if (from < end && to > end + SLACK) cover(after, from, end);
  }
  box.querySelector(".groups")?.style.setProperty("--covered", `${start + before.offsetWidth}px`);
}

const resizes = new ResizeObserver((changes) => changes.forEach(({ target }) => coverCutColumns(target)));

document.querySelectorAll("table.sortable").forEach(makeSortable);
for (const box of document.querySelectorAll(".scroll")) {
  for (const [place, arrow] of ["\u2039", "\u203a"].entries()) {
    const cover = Object.assign(document.createElement("div"), { className: "cover", textContent: arrow, hidden: true });
    cover.addEventListener("click", () => box.scrollBy({ left: (place - 0.5) * box.clientWidth, behavior: "smooth" }));
    box.parentElement.append(cover);
  }
  for (const change of ["scroll", "click"]) box.addEventListener(change, () => coverCutColumns(box));
  resizes.observe(box);
}
