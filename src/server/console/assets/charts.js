// Calls, errors and latency, as three bar charts on one time axis.

import { h, svg } from "./dom.js";
import { count, duration } from "./format.js";
import { empty } from "./parts.js";

/** @import { Activity, Point } from "./api.js" */

const HEIGHT = 100;

/** @param {Point} point */
const mean = (point) => point.totalMicros / 1000 / (point.timed || 1);
/** @param {Point} point */
const slowest = (point) => point.maxMicros / 1000;

/**
 * @typedef {object} Measure
 * @property {string} name
 * @property {[style: string, value: (point: Point) => number][]} layers the tallest comes first
 * @property {(point: Point) => [figure: string, note: string]} read
 * @property {(value: number) => string} peak formats the tallest layer's maximum
 */

/** @type {Measure[]} */
const MEASURES = [
  {
    name: "Calls",
    layers: [["calls", (point) => point.calls]],
    read: (point) => [count(point.calls), ""],
    peak: (value) => `peak ${count(value)}`,
  },
  {
    name: "Errors",
    layers: [["errors", (point) => point.errors]],
    read: ({ errors, calls }) => [
      count(errors),
      errors ? `${((100 * errors) / calls).toFixed(1)}% of calls` : "",
    ],
    peak: (value) => `peak ${count(value)}`,
  },
  {
    name: "Latency",
    layers: [
      ["slowest", slowest],
      ["calls", mean],
    ],
    read: (point) => (point.timed ? [duration(mean(point)), "mean"] : ["–", ""]),
    peak: (value) => `slowest ${duration(value)}`,
  },
];

/**
 * @param {Point} a
 * @param {Point} b
 * @returns {Point}
 */
const sum = (a, b) => ({
  calls: a.calls + b.calls,
  errors: a.errors + b.errors,
  timed: a.timed + b.timed,
  totalMicros: a.totalMicros + b.totalMicros,
  maxMicros: Math.max(a.maxMicros, b.maxMicros),
});

/** @param {Activity} activity */
export function charts({ points, stepSeconds }) {
  if (!points) {
    return [h("div", "panel", empty("Not charted: over 10,000 tools have been called lately."))];
  }
  return MEASURES.map((measure) => chart(measure, points, stepSeconds));
}

/**
 * @param {Measure} measure
 * @param {Point[]} points
 * @param {number} stepSeconds
 */
function chart({ name, layers, read, peak }, points, stepSeconds) {
  const top = Math.max(...layers.flatMap(([, value]) => points.map(value)));
  const bars = layers.map(([style, value]) => {
    const bar = (/** @type {Point} */ point, /** @type {number} */ at) =>
      value(point)
        ? `M${at + 0.15} ${HEIGHT}v-${Math.max(3, (HEIGHT * value(point)) / top).toFixed(1)}h.7V${HEIGHT}z`
        : "";
    return svg("path", { class: style, d: points.map(bar).join("") });
  });
  const tips = points.flatMap((point, at) => {
    if (!point.calls) return [];
    const seconds = (points.length - 1 - at) * stepSeconds;
    const when = seconds ? `${Math.floor(seconds / 60)} min ${seconds % 60} s ago` : "Now";
    const tallest = layers.length > 1 ? `, ${peak(slowest(point))}` : "";
    const tip = svg("title", {}, `${when}: ${read(point).join(" ")}${tallest}`);
    return svg("rect", { x: at, width: 1, height: HEIGHT }, tip);
  });
  const [figure, note] = read(points.reduce(sum));
  const span = `${(points.length * stepSeconds) / 60} min`;
  const plot = {
    viewBox: `0 0 ${points.length} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `${name} in the last ${span}, ${peak(top)}`,
  };
  return h(
    "figure",
    { class: "panel chart", "aria-label": name },
    h(
      "figcaption",
      "",
      h("span", "name", name, top > 0 && h("span", "", peak(top))),
      h("strong", "", figure),
      h("span", "hint", note),
    ),
    svg("svg", plot, ...bars, ...tips),
    h("div", "axis", h("span", "", `${span} ago`), h("span", "", "now")),
  );
}
