// Zooming along time, by mouse, touch and buttons. Charts with one link show one period.
"use strict";

const LEAST_DRAG = 8; // pixels
const LEAST_PERIOD = 10_000; // milliseconds
const periods = new Map();

class Period {
  constructor(first, last) {
    this.whole = this.shown = [first, Math.max(last, first + 1)];
    this.trade = null; // the one that is outlined
    this.followers = new Map(); // by plot, so that one that is drawn again replaces its own
  }

  get isZoomed() {
    return this.shown[0] > this.whole[0] || this.shown[1] < this.whole[1];
  }

  // A period that reaches past either end is moved, and keeps its length.
  show(start, end) {
    const [first, last] = this.whole;
    const length = Math.max(end - start, LEAST_PERIOD);
    const from = Math.max(first, Math.min(start, last - length));
    this.shown = length >= last - first ? this.whole : [from, from + length];
    for (const follow of this.followers.values()) follow();
  }

  // `held` is the share of the way across that stays where it is.
  scale(factor, held = 0.5) {
    const [start, end] = this.shown;
    const [time, length] = [start + held * (end - start), factor * (end - start)];
    this.show(time - held * length, time + (1 - held) * length);
  }

  move(share) {
    const [start, end] = this.shown;
    this.show(start + share * (end - start), end + share * (end - start));
  }
}

function periodOf(key, first, last) {
  if (!periods.has(key)) periods.set(key, new Period(first, last));
  return periods.get(key);
}

const ZOOM_STEPS = {
  earlier: (period) => period.move(-0.5),
  later: (period) => period.move(0.5),
  in: (period) => period.scale(0.5),
  out: (period) => period.scale(2),
  all: (period) => period.show(...period.whole),
};

// `shareAt` turns a place on the screen into a share of the way across the plot.
function listenForZoom(plot, period, shareAt) {
  const pointers = new Map();
  const band = plot.appendChild(Object.assign(document.createElement("div"), { className: "band", hidden: true }));
  let anchor = null; // where a drag that chooses a period began
  const within = (x) => Math.min(1, Math.max(0, shareAt(x)));

  function press(event) {
    if (event.button) return;
    pointers.set(event.pointerId, event.clientX);
    const pans = period.isZoomed && (event.shiftKey || event.pointerType == "touch");
    anchor = pointers.size == 1 && !pans ? event.clientX : null;
    band.hidden = true;
  }

  function drag(event) {
    if (!pointers.has(event.pointerId)) return;
    const before = [...pointers.values()].map(shareAt);
    pointers.set(event.pointerId, event.clientX);
    const after = [...pointers.values()].map(shareAt);
    if (anchor != null) {
      const [left, width] = [Math.min(anchor, event.clientX), Math.abs(event.clientX - anchor)];
      band.style.cssText = `left: ${left - plot.getBoundingClientRect().left}px; width: ${width}px`;
      band.hidden = width < LEAST_DRAG;
    } else if (pointers.size == 1) {
      period.move(before[0] - after[0]);
    } else {
      // Fingers that are nearly above each other would zoom wildly.
      const [was, is] = [before, after].map(([a, b]) => Math.max(Math.abs(a - b), 0.05));
      period.scale(was / is, (before[0] + before[1]) / 2);
      period.move((before[0] + before[1] - after[0] - after[1]) / 2);
    }
  }

  function release(event) {
    if (!pointers.delete(event.pointerId)) return;
    if (event.type == "pointerup" && !band.hidden) {
      const [start, end] = period.shown;
      const [from, to] = [within(anchor), within(event.clientX)].sort((a, b) => a - b);
      if (to > from) period.show(start + from * (end - start), start + to * (end - start));
    }
    [anchor, band.hidden] = [null, true];
  }

  // A plain wheel goes on scrolling the page. A touchpad's pinch arrives as a wheel with Ctrl.
  function turn(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    period.scale(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 120), within(event.clientX));
  }

  plot.addEventListener("pointerdown", press, true);
  plot.addEventListener("wheel", turn, { capture: true, passive: false });
  plot.addEventListener("dblclick", () => ZOOM_STEPS.all(period));
  addEventListener("pointermove", drag, true);
  for (const ending of ["pointerup", "pointercancel"]) addEventListener(ending, release, true);

  const buttons = plot.closest("figure").querySelectorAll("[data-zoom]");
  for (const button of buttons) button.addEventListener("click", () => ZOOM_STEPS[button.dataset.zoom](period));
  const enable = () => buttons.forEach((button) => (button.disabled = !period.isZoomed && button.dataset.zoom != "in"));
  period.followers.set(buttons, enable);
  enable();
}
