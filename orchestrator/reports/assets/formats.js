// Values as text, for axes and tooltips.
"use strict";

function decimal(value, options) {
  const size = Math.abs(value);
  const isHuge = size >= (options.style == "percent" ? 1e4 : 1e9);
  const notation = size >= 1e13 || (size > 0 && size < 1e-9) ? "scientific" : isHuge ? "compact" : "standard";
  return value.toLocaleString("en-US", { notation, signDisplay: "negative", ...options }).replace("-", "\u2212").replace("K", "k");
}

const TIP_FORMATS = {
  number: (value) => decimal(value, { maximumSignificantDigits: 4 }),
  count: (value) => decimal(value, { maximumFractionDigits: 0 }),
  percent: (value) => decimal(value, { style: "percent", maximumFractionDigits: 2 }),
  return: (value) => decimal(value, { style: "percent", maximumFractionDigits: 2, signDisplay: "exceptZero" }),
  price: (value) => decimal(value, { maximumSignificantDigits: 7 }),
  money: (value) => decimal(value, { minimumFractionDigits: 2, maximumFractionDigits: 2 }),
  time: (value) => new Date(value).toISOString().slice(0, 19).replace("T", " ").replace(/:00$/, ""),
};

function tipText(tip, value) {
  if (typeof value == "string") return value;
  if (Number.isNaN(value)) return "none";
  return tip.names.length ? tip.names[value] : TIP_FORMATS[tip.unit](value);
}

function tickText(axis, value) {
  if (axis.names.length) return axis.names[value] ?? "";
  const tick = Math.abs(value) < 1e-15 && axis.unit != "price" ? 0 : value;
  const options = { maximumSignificantDigits: 7 };
  if (axis.unit == "percent" || axis.unit == "return") options.style = "percent";
  if (axis.unit == "return") options.signDisplay = "exceptZero";
  if (axis.unit == "count" && tick >= 1e4) options.notation = "compact";
  return decimal(tick, options);
}
