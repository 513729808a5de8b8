// Draws the lanes of the timeline. A `span` has offsets `from` and `to`, and a `width` in pixels.
import { svg } from "./dom.js";
import { formatDuration, isKnown } from "./units.js";

export const GUTTER = 76;
const PAUSE_LANE_HEIGHT = 132;
const CURVE_LANE_HEIGHT = 76;
const INSET = 7;
const CELL = 2;
const REACH = 10;

export function xOf(span, time) {
  return GUTTER + ((time - span.from) / (span.to - span.from)) * (span.width - GUTTER - INSET);
}

export function timeAt(span, x) {
  return span.from + ((x - GUTTER) / (span.width - GUTTER - INSET)) * (span.to - span.from);
}

export function gridLine(span, y, label) {
  return [
    svg("line", { class: "grid", x1: GUTTER, x2: span.width, y1: y, y2: y }),
    svg("text", { x: GUTTER - 8, y: y + 4, "text-anchor": "end" }, label),
  ];
}

// The least of 1, 2 or 5 times a power of ten that reaches the value.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((step) => step * power >= value);
}

// Upwards, to a size that reads well on an axis.
export function roundSize(bytes) {
  const unit = 1024 ** Math.floor(Math.log2(bytes) / 10);
  return roundUp(bytes / unit) * unit;
}

export function timeAxis(span) {
  const rough = Math.max(((span.to - span.from) * 110) / span.width, 1);
  const [unit, name] = rough > 60e9 ? [60e9, "min"] : [1e9, "s"];
  const step = roundUp(rough / unit);
  const decimals = Math.max(-Math.floor(Math.log10(step) + 1e-9), 0);
  const ticks = [];
  for (let i = Math.ceil(span.from / unit / step); i * step * unit <= span.to; i++) {
    const x = xOf(span, i * step * unit);
    const label = `${(i * step).toFixed(decimals)} ${name}`;
    ticks.push(svg("line", { class: "tick", x1: x, x2: x, y2: 4 }));
    if (x < span.width - 30) ticks.push(svg("text", { x, y: 17, "text-anchor": "middle" }, label));
  }
  return svg("svg", { id: "time-axis", height: 22 }, ticks);
}

// A dot for each pause, by start and by length. Of those on one spot, the longest stands for all.
export class PausePlot {
  // `pauses` has the `table`, the `rows` of it to draw, their `styleOf`, and the extreme lengths.
  constructor(span, pauses) {
    const { start_ns: starts, length_ns: lengths } = pauses.table;
    Object.assign(this, { span, pauses, columns: Math.ceil(span.width / CELL) + 1 });
    this.low = Math.floor(Math.log10(Math.max(pauses.shortest, 1)));
    this.high = Math.max(Math.log10(Math.max(pauses.longest, 1)) + 0.15, this.low + 1);
    this.cells = new Int32Array(this.columns * (PAUSE_LANE_HEIGHT / CELL + 1)).fill(-1);
    for (const row of pauses.rows) {
      if (starts[row] < span.from || starts[row] > span.to) continue;
      const cell = Math.round(this.yOf(lengths[row]) / CELL) * this.columns +
        Math.round(xOf(span, starts[row]) / CELL);
      if (this.cells[cell] < 0 || lengths[row] > lengths[this.cells[cell]]) this.cells[cell] = row;
    }
    this.shown = this.cells.filter((row) => row >= 0);
    this.marker = svg("circle", { id: "marker", r: 0 });
    this.element = svg("svg", { id: "pause-plot", height: PAUSE_LANE_HEIGHT },
      this.grid(), this.dots(), this.marker);
  }

  yOf(length) {
    const share = (Math.log10(Math.max(length, 1)) - this.low) / (this.high - this.low);
    return PAUSE_LANE_HEIGHT - INSET - share * (PAUSE_LANE_HEIGHT - 2 * INSET);
  }

  spotOf(row) {
    const { start_ns: starts, length_ns: lengths } = this.pauses.table;
    return [xOf(this.span, starts[row]), this.yOf(lengths[row])];
  }

  grid() {
    const lines = [];
    for (let power = this.low; power <= this.high; power++) {
      lines.push(gridLine(this.span, this.yOf(10 ** power), formatDuration(10 ** power)));
    }
    return lines;
  }

  // One path for each colour and size: an element for each dot would be too slow.
  dots() {
    const paths = new Map();
    for (const row of this.shown) {
      const size = this.pauses.table.stack[row] ? "stacked" : "";
      const look = `dots ${this.pauses.styleOf(row).color} ${size}`;
      const [x, y] = this.spotOf(row);
      paths.set(look, `${paths.get(look) || ""}M${x.toFixed(1)} ${y.toFixed(1)}h0`);
    }
    return [...paths].map(([look, d]) => svg("path", { class: look, d }));
  }

  // The row of the dot near a point, or -1. One with a stack is the likelier aim.
  rowNear(x, y) {
    let [best, nearest] = [-1, REACH];
    for (const row of this.shown) {
      const [dotX, dotY] = this.spotOf(row);
      const distance = Math.hypot(dotX - x, dotY - y) - (this.pauses.table.stack[row] ? 2 : 0);
      if (distance < nearest) [best, nearest] = [row, distance];
    }
    return best;
  }

  mark(pause) {
    const inView = pause.start_ns >= this.span.from && pause.start_ns <= this.span.to;
    this.marker.setAttribute("cx", xOf(this.span, pause.start_ns));
    this.marker.setAttribute("cy", this.yOf(pause.length_ns));
    this.marker.setAttribute("r", inView ? 6.5 : 0);
  }
}

// A gap stays where a value is not known.
function pathThrough(points, span, yOf) {
  let path = "";
  let lastX = null;
  points.forEach(([time, value], index) => {
    const [next] = points[index + 1] || [time];
    const [previous] = points[index - 1] || [time];
    if (!isKnown(value)) lastX = null;
    if (!isKnown(value) || next < span.from || previous > span.to) return;
    const x = xOf(span, time).toFixed(1);
    path += `${lastX === null ? "M" : "L"}${x} ${yOf(value).toFixed(1)}h0`;
    lastX = x;
  });
  return path;
}

export function curvePlot(span, lane) {
  const top = roundSize(lane.curves[0].highest);
  const yOf = (value) =>
    CURVE_LANE_HEIGHT - INSET - (value / top) * (CURVE_LANE_HEIGHT - 2 * INSET);
  const grid = [0, top / 2, top].map((value) => gridLine(span, yOf(value), lane.format(value)));
  const curves = lane.curves.map((curve, index) => svg("path", {
    class: `curve c${index}${curve.certainty ? " estimated" : ""}`,
    d: pathThrough(curve.points, span, yOf),
  }));
  const width = span.width - GUTTER;
  const window = svg("svg",
    { x: GUTTER, width, viewBox: `${GUTTER} 0 ${width} ${CURVE_LANE_HEIGHT}` });
  window.append(...curves);
  return svg("svg", { class: "curves", height: CURVE_LANE_HEIGHT }, grid, window);
}
