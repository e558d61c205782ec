// Draws a chart of charts.py with BokehJS. Names from users reach only the canvas and textContent.
"use strict";

const packed = JSON.parse(document.getElementById("chart-data").textContent);
const linkedRanges = new Map();

function unpack(column) {
  if (Array.isArray(column)) return column;
  const [size, text] = packed.arrays[column];
  const { buffer } = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return size == 4 ? Float64Array.from(new Float32Array(buffer)) : new Float64Array(buffer);
}

function sourceOf(layer) {
  const columns = Object.entries(layer.columns).map(([name, column]) => [name, unpack(column)]);
  return new Bokeh.ColumnDataSource({ data: Object.fromEntries(columns) });
}

// The lowest and highest value of these columns, over the rows whose x lies in the window.
function extent(sources, names, from = -Infinity, to = Infinity) {
  let [low, high] = [Infinity, -Infinity];
  for (const { data } of sources) {
    for (const name of names) {
      data[name]?.forEach((value, row) => {
        if (!Number.isFinite(value) || data.x?.[row] < from || data.x?.[row] > to) return;
        [low, high] = [Math.min(low, value), Math.max(high, value)];
      });
    }
  }
  return [low, high];
}

function padded([low, high], axis) {
  if (low > high) return { start: 0, end: 1 };
  if (axis.log) return { start: low / 1.1, end: high * 1.1 };
  const margin = 0.05 * (high - low) || 0.01 * Math.abs(high) || 0.01;
  return { start: low == 0 && axis.unit == "count" ? 0 : low - margin, end: high + margin };
}

// Columns and bars stand on zero, and need room for their width.
function footprint(layer, { data }) {
  if (layer.mark == "bars") return [{ data: { x: [0] } }];
  if (layer.mark != "columns") return [];
  return [-0.5, 0.5].map((side) => ({ data: { x: data.x.map((x, row) => x + side * data.width[row]), y: [0] } }));
}

function rangeOf(axis, sources, names) {
  if (axis.bounds) return new Bokeh.Range1d({ start: axis.bounds[0], end: axis.bounds[1] });
  if (axis.names.length) return new Bokeh.Range1d({ start: -0.5, end: axis.names.length - 0.5 });
  return new Bokeh.Range1d(padded(extent(sources, names), axis));
}

function timeRange(chart, sources) {
  const [first, last] = extent(sources, ["x"]);
  const [start, end] = [first, Math.max(last, first + 1)];
  const range = new Bokeh.Range1d({ start, end, bounds: [start, end] });
  if (chart.link) {
    // Each chart is a Bokeh document of its own, and documents cannot share a range.
    linkedRanges.set(range, chart.link);
    range.change.connect(() => {
      for (const [other, link] of linkedRanges) {
        if (link == chart.link) other.setv({ start: range.start, end: range.end });
      }
    });
  }
  return range;
}

function styleAxis(model, grid, axis, tickCount) {
  model.setv({
    axis_line_color: null, major_tick_line_color: null, minor_tick_line_color: null, major_tick_out: 2,
    major_label_text_color: theme("muted"), major_label_text_font: theme("font"), major_label_text_font_size: "12px",
  });
  grid.setv({ grid_line_color: theme("rule"), grid_line_alpha: 0.7, visible: !axis.names.length });
  model.ticker.desired_num_ticks = tickCount;
  if (axis.unit == "time") {
    const day = "%-d %b";
    model.formatter.setv({
      minutes: "%H:%M", hourmin: "%H:%M", hours: `${day} %H:%M`, days: `${day} %Y`, months: "%b %Y",
    });
    return;
  }
  if (axis.names.length) {
    const step = Math.ceil(axis.names.length / tickCount);
    model.ticker = new Bokeh.FixedTicker({ ticks: [...axis.names.keys()].filter((place) => place % step == 0) });
  } else if (axis.unit == "count" && !axis.log) {
    model.ticker.min_interval = 1;
  }
  model.formatter = new Bokeh.BasicTickFormatter();
  model.formatter.doFormat = (ticks) => ticks.map((tick) => tickText(axis, tick));
}

function tooltip(layer, source, row) {
  const table = document.createElement("table");
  table.style.cssText = `font: 12px/1.3 ${theme("font")}; color: ${theme("ink")}`;
  for (const tip of layer.tips) {
    const line = table.insertRow();
    const [label, value] = [line.insertCell(), line.insertCell()];
    label.textContent = tip.label;
    label.style.cssText = `padding-right: 8px; color: ${theme("muted")}`;
    value.textContent = tipText(tip, source.data[tip.column][row]);
  }
  return table;
}

function addTips(figure, layer, source, renderer) {
  const mode = layer.mark == "line" ? "vline" : "mouse";
  const tooltips = (_, { index }) => tooltip(layer, source, index);
  figure.add_tools(new Bokeh.HoverTool({ renderers: [renderer], mode, tooltips, limit: 1 }));
}

// Bokeh's own marks only powers of ten, of which a range may hold one or none.
function logTicker({ start, end }) {
  if (end / start < 5) return new Bokeh.BasicTicker({ num_minor_ticks: 0 });
  if (end / start > 1000) return new Bokeh.LogTicker({ num_minor_ticks: 0 });
  const lowest = 10 ** Math.floor(Math.log10(start));
  return new Bokeh.FixedTicker({ ticks: [1, 10, 100, 1000].flatMap((ten) => [1, 2, 5].map((step) => step * ten * lowest)) });
}

// Dragging zooms in on time, the other axis follows what is in view, and a double click resets.
function addZoom(figure, chart, sources, element) {
  const range = figure.x_range;
  const follow = () => {
    const seen = extent(sources, ["y", "base"], range.start, range.end);
    if (seen[0] <= seen[1]) figure.y_range.setv(padded(seen, chart.y));
    if (chart.y.log) figure.yaxes[0].ticker = figure.ygrids[0].ticker = logTicker(figure.y_range);
  };
  range.change.connect(follow);
  follow();
  element.addEventListener("dblclick", () => range.setv({ start: range.bounds[0], end: range.bounds[1] }));
  // On a touch screen, dragging must go on scrolling the page.
  if (!matchMedia("(pointer: coarse)").matches) {
    const zoom = new Bokeh.BoxZoomTool({ dimensions: "width" });
    figure.add_tools(zoom);
    figure.toolbar.active_drag = zoom;
  }
}

async function drawChart(element) {
  const chart = packed.charts[element.dataset.chart];
  const sources = chart.layers.map(sourceOf);
  const shapes = [...sources, ...chart.layers.flatMap((layer, place) => footprint(layer, sources[place]))];
  const overTime = chart.x.unit == "time";
  const figure = Bokeh.Plotting.figure({
    sizing_mode: "stretch_width", height: chart.height, tools: [], toolbar_location: null, outline_line_color: null,
    min_border_left: overTime ? 60 : 5, min_border_right: 12, context_menu: null,
    x_axis_type: overTime ? "datetime" : "linear",
    y_axis_type: chart.y.log ? "log" : "linear",
    x_range: overTime ? timeRange(chart, sources) : rangeOf(chart.x, shapes, ["x"]),
    y_range: rangeOf(chart.y, shapes, ["y", "base"]),
  });
  const longest = Math.min(24, Math.max(1, ...chart.x.names.map((name) => name.length)));
  const labelWidth = overTime ? 140 : chart.x.names.length ? 7 * longest + 14 : 70;
  styleAxis(figure.xaxes[0], figure.xgrids[0], chart.x, Math.max(2, Math.floor((element.clientWidth - 50) / labelWidth)));
  styleAxis(figure.yaxes[0], figure.ygrids[0], chart.y, Math.floor(chart.height / (chart.y.names.length ? 16 : 40)));
  figure.xgrids[0].visible = chart.layers[0].mark == "bars";
  chart.layers.forEach((layer, place) => {
    const renderer = MARKS[layer.mark](figure, layer, sources[place]);
    if (layer.tips.length) addTips(figure, layer, sources[place], renderer);
  });
  if (overTime) addZoom(figure, chart, sources, element);
  await Bokeh.Plotting.show(figure, element);
  element.dataset.drawn = "";
}
