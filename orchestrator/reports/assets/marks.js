// One function for each mark of charts.py.
"use strict";

const FONT = getComputedStyle(document.body).fontFamily;
const swatch = document.body.appendChild(document.createElement("i"));

// Through an element, since the variable itself holds the colours of both themes.
function theme(name) {
  swatch.style.color = `var(--${name})`;
  return getComputedStyle(swatch).color;
}

const field = (name) => ({ field: name });
const [x, y] = [field("x"), field("y")];

function paint(layer, values) {
  if (layer.colour != "sign") return theme(layer.colour);
  const [gain, loss] = [theme("gain"), theme("loss")];
  return Array.from(values, (value) => (value > 0 ? gain : loss));
}

function stroke(layer) {
  const isBackdrop = layer.dashed || layer.colour != "accent";
  return { line_color: paint(layer), line_width: isBackdrop ? 1 : 1.75, line_dash: layer.dashed ? [5, 4] : [] };
}

function across(dimension, column) {
  return (figure, layer, source) => {
    for (const location of source.data[column]) {
      figure.add_layout(new Bokeh.Span({ dimension, location, ...stroke(layer) }));
    }
  };
}

// Rings the entry and the exit of the chosen trade. Returns the source that holds it.
function outlineTrade(figure, data) {
  const source = new Bokeh.ColumnDataSource({ data });
  const look = { source, line_color: theme("accent"), line_width: 2.5 };
  figure.segment({ x0: x, y0: y, x1: field("exit_x"), y1: field("exit_y"), ...look });
  for (const end of [{ x, y }, { x: field("exit_x"), y: field("exit_y") }]) {
    figure.scatter({ ...end, ...look, size: 18, fill_color: null });
  }
  return source;
}

const MARKS = {
  line: (figure, layer, source) => figure.line({ x, y, source, ...stroke(layer), line_join: "round" }),

  area(figure, layer, source) {
    figure.varea({ x, y1: field("base"), y2: y, source, fill_color: paint(layer), fill_alpha: 0.25 });
  },

  points: (figure, layer, source) =>
    figure.scatter({
      x, y, source, size: 8, fill_color: paint(layer, source.data.y), fill_alpha: 0.85, line_color: theme("paper"),
    }),

  columns: (figure, layer, source) =>
    figure.vbar({
      x, top: y, width: field("width"), source, fill_color: paint(layer, source.data.y), line_color: null,
    }),

  bars: (figure, layer, source) =>
    figure.hbar({ y, right: x, height: 0.66, source, fill_color: paint(layer, source.data.x), line_color: null }),

  trades(figure, layer, source) {
    const color = paint(layer, source.data.profit);
    const size = color.length > 300 ? 6 : 10;
    const marker = Array.from(source.data.side, (side) => (side ? "triangle" : "inverted_triangle"));
    figure.segment({ x0: x, y0: y, x1: field("exit_x"), y1: field("exit_y"), source, color, line_width: 1.5 });
    figure.scatter({ x, y, source, marker, size, fill_color: color, line_color: theme("paper"), line_width: 0.5 });
  },

  levels: (figure, layer, source) =>
    figure.segment({ x0: x, y0: y, x1: field("exit_x"), y1: y, source, ...stroke(layer), line_dash: [3, 2] }),

  vertical: across("height", "x"),
  horizontal: across("width", "y"),

  shade(figure, layer, source) {
    source.data.x.forEach((left, row) => {
      const look = { fill_color: theme("holdout-wash"), fill_alpha: 1, line_color: null, level: "image" };
      figure.add_layout(new Bokeh.BoxAnnotation({ left, right: source.data.stop[row], ...look }));
    });
  },
};
