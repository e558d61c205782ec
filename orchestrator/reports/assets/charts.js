// Draws a chart of charts.py with BokehJS. Names from users reach only the canvas and textContent.
"use strict";

const packed = JSON.parse(document.getElementById("chart-data").textContent);
const [views, sourcesOf] = [new Map(), new Map()]; // by plot

function unpack(column) {
  if (Array.isArray(column)) return column;
  const [size, text] = packed.arrays[column];
  const { buffer } = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return Float64Array.from(new { 1: Uint8Array, 4: Float32Array, 8: Float64Array }[size](buffer));
}

function sourceOf(layer) {
  const columns = Object.entries(layer.columns).map(([name, column]) => [name, unpack(column)]);
  return new Bokeh.ColumnDataSource({ data: Object.fromEntries(columns) });
}

// The lowest and highest value of these columns.
function extent(sources, names, isSeen = () => true) {
  let [low, high] = [Infinity, -Infinity];
  for (const { data } of sources) {
    for (const name of names) {
      data[name]?.forEach((value, row) => {
        if (Number.isFinite(value) && isSeen(data, row)) [low, high] = [Math.min(low, value), Math.max(high, value)];
      });
    }
  }
  return [low, high];
}

// A line's point counts if a segment from it enters the period, and a level's if the level does.
function seenIn([start, end]) {
  return ({ x, exit_x }, row) =>
    exit_x ? x[row] <= end && exit_x[row] >= start : (x[row - 1] ?? x[row]) < end && (x[row + 1] ?? x[row]) > start;
}

function padded([low, high], axis) {
  if (low > high) return { start: 0, end: 1 };
  if (axis.log) {
    const factor = high > low ? (high / low) ** 0.05 : 1.01;
    return { start: low / factor, end: high * factor };
  }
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

// On a narrow screen, long names would leave no room for the bars. A tooltip has them whole.
function shortened(axis, width) {
  const most = Math.floor(width / 16);
  return { ...axis, names: axis.names.map((name) => (name.length > most ? `${name.slice(0, most - 1)}\u2026` : name)) };
}

function labelWidth(labels) {
  return 7 * Math.max(1, ...labels.map((label) => label.length)) + 14;
}

function styleAxis(model, grid, axis, tickCount) {
  model.setv({
    axis_line_color: null, major_tick_line_color: null, minor_tick_line_color: null, major_tick_out: 2,
    major_label_text_color: theme("muted"), major_label_text_font: FONT, major_label_text_font_size: "12px",
  });
  grid.setv({ grid_line_color: theme("rule"), grid_line_alpha: 0.7, visible: !axis.names.length });
  model.ticker.desired_num_ticks = tickCount;
  if (axis.names.length) {
    const step = Math.ceil(axis.names.length / tickCount);
    model.ticker = new Bokeh.FixedTicker({ ticks: [...axis.names.keys()].filter((place) => place % step == 0) });
  } else if (axis.unit == "count" && !axis.log) {
    model.ticker.min_interval = 1;
  }
  model.formatter = new Bokeh.BasicTickFormatter();
  model.formatter.doFormat = (ticks) => ticks.map((tick) => tickText(axis, tick));
}

// A benchmark that has run far ahead would flatten the line beside it, so it starts level with that.
function rebase(chart, sources, period) {
  const place = chart.layers.findIndex((layer) => layer.is_benchmark);
  if (place < 0) return;
  const benchmark = { x: sources[place].data.x, y: unpack(chart.layers[place].columns.y) };
  const atStart = ({ x, y }) => y[Math.max(0, x.findLastIndex((time) => time <= period.shown[0]))];
  const factor = (period.isZoomed && atStart(sources[place + 1].data) / atStart(benchmark)) || 1;
  sources[place].data = { x: benchmark.x, y: benchmark.y.map((value) => value * factor) };
}

// The columns of one trade, or of none.
function rowOf(data, trade) {
  const row = data.trade.indexOf(trade);
  return Object.fromEntries(["x", "y", "exit_x", "exit_y"].map((name) => [name, row < 0 ? [] : [data[name][row]]]));
}

// Both axes follow the period that is shown.
function followPeriod(figure, chart, sources, plot) {
  const lines = sources.filter((_, place) => ["line", "area", "levels", "trades"].includes(chart.layers[place].mark));
  const period = periodOf(chart.link || plot, ...extent(lines, ["x"]));
  const trades = sources.find(({ data }) => data.trade);
  const outline = trades && outlineTrade(figure, rowOf(trades.data, period.trade));
  const follow = () => {
    rebase(chart, sources, period);
    if (outline) outline.data = rowOf(trades.data, period.trade);
    const seen = extent(lines, ["y", "base", "exit_y"], seenIn(period.shown));
    figure.x_range.setv({ start: period.shown[0], end: period.shown[1] });
    if (seen[0] <= seen[1]) figure.y_range.setv(padded(seen, chart.y));
    if (chart.y.log) figure.yaxes[0].ticker = figure.ygrids[0].ticker = logTicker(figure.y_range);
    const width = plot.clientWidth - 72;
    const labels = timeTicks(period.shown, Math.max(4.2, width / 90));
    figure.xaxes[0].formatter.doFormat = (ticks) => ticks.map((tick) => labels.get(tick) ?? "");
    figure.xaxes[0].ticker = new Bokeh.FixedTicker({ ticks: [...labels.keys()] });
  };
  if (!period.followers.has(plot)) {
    listenForZoom(plot, period, (x) => {
      const { left, width } = views.get(plot).frame.bbox;
      return (x - plot.getBoundingClientRect().left - left) / width;
    });
  }
  period.followers.set(plot, follow);
  follow();
}

async function drawChart(plot) {
  const chart = packed.charts[plot.dataset.chart];
  const sources = chart.layers.map(sourceOf);
  const shapes = [...sources, ...chart.layers.flatMap((layer, place) => footprint(layer, sources[place]))];
  const overTime = chart.x.unit == "time";
  const figure = Bokeh.Plotting.figure({
    sizing_mode: "stretch_width", height: chart.height, tools: [], toolbar_location: null, outline_line_color: null,
    min_border_left: overTime ? 60 : 5, min_border_right: 18, context_menu: null,
    background_fill_color: null, border_fill_color: null,
    y_axis_type: chart.y.log ? "log" : "linear",
    x_range: rangeOf(chart.x, shapes, ["x"]),
    y_range: rangeOf(chart.y, shapes, ["y", "base"]),
  });
  const down = shortened(chart.y, plot.clientWidth);
  const room = plot.clientWidth - (down.names.length ? labelWidth(down.names) : 60);
  styleAxis(figure.xaxes[0], figure.xgrids[0], chart.x, Math.max(2, Math.floor(room / labelWidth(chart.x.names))));
  styleAxis(figure.yaxes[0], figure.ygrids[0], down, down.names.length || Math.floor(chart.height / 40));
  if (!overTime && !chart.x.names.length) {
    figure.xaxes[0].ticker = figure.xgrids[0].ticker = new Bokeh.FixedTicker({ ticks: roundTicks(chart.x, figure.x_range, room) });
  }
  figure.xgrids[0].visible = chart.layers[0].mark == "bars";
  chart.layers.forEach((layer, place) => MARKS[layer.mark](figure, layer, sources[place]));
  if (overTime) followPeriod(figure, chart, sources, plot);
  views.get(plot)?.model.document.clear();
  views.set(plot, await Bokeh.Plotting.show(figure, plot));
  sourcesOf.set(plot, sources);
  plot.dataset.drawn = "";
}
