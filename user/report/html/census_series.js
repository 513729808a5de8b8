// A series of censuses, as a chart with the largest types stacked.
import { card, fill, hint, html, onKeys, svg } from "./dom.js";
import { GUTTER, gridLine, roundSize, timeAt, timeAxis, xOf } from "./plots.js";
import { OTHER_COLOR, TYPE_COLORS, legendEntry } from "./swatches.js";
import { formatDuration, formatSize, maxOf, plural, sumOf } from "./units.js";

const CHART_HEIGHT = 240;
const CHART_INSET = 8;
const GRID_STEPS_MAX = 6;

// A point lists only its largest types. Unless those are all that it had, another is unknown there.
function bandsOf({ bytes: totals, types }, strings) {
  const peaks = new Map();
  const unlisted = [...totals];
  types.name.forEach((name, row) => {
    peaks.set(name, Math.max(peaks.get(name) || 0, types.bytes[row]));
    unlisted[types.point[row]] -= types.bytes[row];
  });
  const largest = [...peaks].sort((a, b) => b[1] - a[1]).slice(0, TYPE_COLORS.length);
  const bands = new Map(largest.map(([name], index) => [name, {
    name: strings[name],
    color: TYPE_COLORS[index],
    values: unlisted.map((bytes) => (bytes > 0 ? null : 0)),
  }]));
  types.name.forEach((name, row) => {
    if (bands.has(name)) bands.get(name).values[types.point[row]] = types.bytes[row];
  });
  const rest = totals.map((total, point) =>
    Math.max(total - sumOf(bands.values(), (band) => band.values[point] || 0), 0));
  const others = { name: "all other types", color: OTHER_COLOR, values: rest };
  return [...bands.values(), ...(rest.some(Boolean) ? [others] : [])];
}

export class CensusSeries {
  constructor(series, strings) {
    Object.assign(this, { series, bands: bandsOf(series, strings) });
    const last = series.time_ns.length - 1;
    this.point = last;
    this.readout = html("div", { id: "readout", "aria-live": "polite" });
    this.chart = html("div", {
      id: "chart",
      tabindex: 0,
      role: "application",
      "aria-label": "Bytes by type over time. Left and right pick a census.",
      onmousemove: (event) => this.pick(this.pointUnder(event)),
      onkeydown: onKeys({
        ArrowLeft: () => this.pick(Math.max(this.point - 1, 0)),
        ArrowRight: () => this.pick(Math.min(this.point + 1, last)),
        Home: () => this.pick(0),
        End: () => this.pick(last),
      }),
    });
    this.element = card("census-series", "Over time",
      hint(`From ${formatSize(series.bytes[0])} to ${formatSize(series.bytes[last])}. `,
        "Point at a census for its figures."),
      html("div", { class: "beside" }, this.chart, this.readout));
  }

  draw() {
    const { time_ns: times, bytes } = this.series;
    const [from] = times;
    const width = Math.max(this.chart.clientWidth, 200);
    this.span = { from, to: Math.max(times[times.length - 1], from + 1), width };
    const highest = Math.max(maxOf(bytes, Number), GRID_STEPS_MAX);
    const step = roundSize(highest / GRID_STEPS_MAX);
    const steps = Math.ceil(highest / step);
    const top = steps * step;
    const yOf = (value) =>
      CHART_HEIGHT - CHART_INSET - (value / top) * (CHART_HEIGHT - 2 * CHART_INSET);
    const outline = (levels) => levels.map((level, point) =>
      `${xOf(this.span, times[point]).toFixed(1)},${yOf(level).toFixed(1)}`);
    let floor = times.map(() => 0);
    const areas = this.bands.map(({ color, values }) => {
      const below = outline(floor).reverse();
      floor = floor.map((level, point) => level + (values[point] || 0));
      return svg("polygon", { fill: color, points: [...outline(floor), ...below].join(" ") });
    });
    const grid = Array.from({ length: steps + 1 }, (_, line) =>
      gridLine(this.span, yOf(line * step), formatSize(line * step)));
    this.rule = svg("line", { class: "rule", x1: GUTTER, x2: GUTTER, y2: CHART_HEIGHT });
    fill(this.chart, svg("svg", { height: CHART_HEIGHT }, grid, areas, this.rule),
      timeAxis(this.span));
    this.pick(this.point);
  }

  pointUnder(event) {
    const time = timeAt(this.span, event.clientX - this.chart.getBoundingClientRect().left);
    const distances = this.series.time_ns.map((each) => Math.abs(each - time));
    return distances.reduce((best, each, point) => (each < distances[best] ? point : best), 0);
  }

  pick(point) {
    const { time_ns: times, bytes, objects, held_ns: held } = this.series;
    this.point = point;
    for (const end of ["x1", "x2"]) this.rule.setAttribute(end, xOf(this.span, times[point]));
    fill(this.readout,
      html("h3", {}, `${formatSize(bytes[point])} at ${formatDuration(times[point])}`),
      hint(`${plural(objects[point], "object")}; held for ${formatDuration(held[point])}`),
      html("ul", { class: "entries" }, this.bands.map(({ color, name, values }) =>
        legendEntry(color, name, formatSize(values[point]))).reverse()));
  }
}
