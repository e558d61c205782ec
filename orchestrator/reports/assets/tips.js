// Tooltips. Bokeh's own need a pointer that hovers exactly over a mark, which a finger cannot do.
"use strict";

const REACH = 24; // pixels around a mark
const tip = document.body.appendChild(Object.assign(document.createElement("table"), { id: "tip", hidden: true }));
const dot = document.body.appendChild(Object.assign(document.createElement("div"), { id: "dot", hidden: true }));

function hideTip() {
  tip.hidden = dot.hidden = true;
}

// The row of a layer that is nearest to a place on the canvas, and where it is drawn.
function nearest(mark, data, frame, place) {
  let best = null;
  data.x.forEach((x, row) => {
    const drawn = [frame.x_scale.compute(x), frame.y_scale.compute(data.y[row])];
    const [across, down] = [Math.abs(drawn[0] - place[0]), Math.abs(drawn[1] - place[1])];
    const distance = { line: across, columns: across, bars: down }[mark] ?? Math.hypot(across, down);
    const isSeen = Number.isFinite(down) && drawn[0] >= frame.bbox.left - 1 && drawn[0] <= frame.bbox.right + 1;
    if (isSeen && distance < (best?.distance ?? Infinity)) best = { row, drawn, distance };
  });
  return ["points", "trades"].includes(mark) && best?.distance > REACH ? null : best;
}

// Above the mark, where a finger does not hide it, and always within the screen.
function placeTip([x, y]) {
  const { width, height } = tip.getBoundingClientRect();
  const left = Math.max(4, Math.min(x - width / 2, document.documentElement.clientWidth - width - 4));
  const top = Math.max(4, Math.min(y - height - 14 > 4 ? y - height - 14 : y + 14, innerHeight - height - 4));
  tip.style.translate = `${left}px ${top}px`;
  dot.style.translate = `${x}px ${y}px`;
}

function showTip(plot, event) {
  hideTip();
  const view = views.get(plot);
  if (!view || event.buttons) return;
  const { left, top } = plot.getBoundingClientRect();
  const place = [event.clientX - left, event.clientY - top];
  const layers = packed.charts[plot.dataset.chart].layers;
  const layer = layers.find((each) => each.tips.length);
  if (!layer || !view.frame.bbox.contains(...place)) return;
  const { data } = sourcesOf.get(plot)[layers.indexOf(layer)];
  const found = nearest(layer.mark, data, view.frame, place);
  if (!found) return;
  tip.replaceChildren();
  for (const line of layer.tips) {
    const row = tip.insertRow();
    row.insertCell().textContent = line.label;
    row.insertCell().textContent = tipText(line, data[line.column][found.row]);
  }
  tip.hidden = dot.hidden = false;
  placeTip([left + found.drawn[0], top + found.drawn[1]]);
}

// A finger's tooltip stays after it has lifted, until the next touch or scroll.
function listenForTips(plot) {
  let pressedAt = NaN;
  plot.addEventListener("pointerdown", (event) => (pressedAt = event.clientX));
  plot.addEventListener("pointerup", (event) => Math.abs(event.clientX - pressedAt) < LEAST_DRAG && showTip(plot, event));
  plot.addEventListener("pointermove", (event) => showTip(plot, event));
  plot.addEventListener("pointerleave", (event) => event.pointerType == "mouse" && hideTip());
}

for (const change of ["pointerdown", "scroll", "wheel"]) addEventListener(change, hideTip, { capture: true, passive: true });
