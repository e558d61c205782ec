// Ticks for time, numbers and logarithms. Bokeh's own can leave an axis with one label, or none.
"use strict";

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const MONTH = 30.44 * DAY;
const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 4, 7, 14].map((count) => count * DAY),
  ...[1, 2, 3, 6, 12, 24, 36, 60, 120, 240, 600, 1200].map((count) => count * MONTH),
].sort((a, b) => a - b);

// The finest round times of which at most so many lie in the period, with their labels.
function timeTicks([start, end], most) {
  const step = TIME_STEPS.find((step) => (end - start) / step <= most) ?? TIME_STEPS.at(-1);
  const times = [];
  if (step < MONTH) {
    for (let time = Math.ceil(start / step) * step; time <= end; time += step) times.push(time);
  } else {
    const months = Math.round(step / MONTH);
    const timeOf = (month) => Date.UTC(2000, month - 12 * 2000);
    let month = Math.floor((12 * new Date(start).getUTCFullYear()) / months) * months;
    for (; timeOf(month) <= end; month += months) times.push(timeOf(month));
  }
  return new Map(times.filter((time) => time >= start).map((time) => [time, timeLabel(time, step)]));
}

function timeLabel(time, step) {
  const [, day, month, year, clock] = new Date(time).toUTCString().split(" ");
  if (step > 11 * MONTH) return year;
  if (step >= MONTH) return `${month}\n${year}`;
  if (step >= DAY) return `${+day} ${month}\n${year}`;
  return `${clock.slice(0, step < MINUTE ? 8 : 5)}\n${+day} ${month} ${year.slice(2)}`;
}

// The finest round numbers whose labels fit in so many pixels, but never fewer than two.
function roundTicks(axis, { start, end }, room) {
  const largest = 10 ** Math.ceil(Math.log10(end - start));
  let ticks = [];
  for (const step of [1, 2, 5, 10, 20, 50, 100].map((parts) => largest / parts)) {
    const [first, last] = [Math.ceil(start / step), Math.floor(end / step)];
    const finer = Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step);
    const fits = (room * step) / (end - start) >= Math.max(45, labelWidth(finer.map((tick) => tickText(axis, tick))));
    if ((ticks.length >= 2 && !fits) || (axis.unit == "count" && step < 1)) break;
    ticks = finer;
  }
  return ticks;
}

function logTicker({ start, end }) {
  if (end / start < 5) return new Bokeh.BasicTicker({ num_minor_ticks: 0 });
  if (end / start > 1000) return new Bokeh.LogTicker({ num_minor_ticks: 0 });
  const lowest = 10 ** Math.floor(Math.log10(start));
  return new Bokeh.FixedTicker({ ticks: [1, 10, 100, 1000].flatMap((ten) => [1, 2, 5].map((step) => step * ten * lowest)) });
}
