// Percentiles and a histogram for each kind of pause.
import { card, hideTooltip, hint, html, percentWidth, showTooltip } from "./dom.js";
import { Scope } from "./scope.js";
import { sortableTable } from "./table.js";
import {
  formatCount, formatDuration, formatPercent, formatSize, isKnown, maxOf, plural, sumOf,
} from "./units.js";

// Nearly even on a logarithmic axis, and each a bound of the recording's buckets.
const BAR_STEPS = [100, 126, 158, 200, 250, 315, 400, 500, 630, 790];
const QUANTILES = { p50: 0.5, p90: 0.9, p99: 0.99, "p99.9": 0.999 };

function barLow(bar) {
  return BAR_STEPS[bar % BAR_STEPS.length] * 10 ** Math.floor(bar / BAR_STEPS.length);
}

function barOf(ns) {
  let bar = 0;
  while (barLow(bar + 1) <= ns) bar++;
  return bar;
}

function barsOf(kinds) {
  const bars = new Map();
  for (const [low, count] of Scope.buckets(kinds) || []) {
    const bar = barOf(low);
    bars.set(bar, (bars.get(bar) || 0) + count);
  }
  return bars;
}

function histogramOf(row, first, end) {
  if (!row.bars.size) return html("span", { class: "faint" }, "not recorded");
  const tallest = Math.max(...row.bars.values());
  const columns = Array.from({ length: end - first }, (_, index) => {
    const bar = first + index;
    const count = row.bars.get(bar) || 0;
    const range = `${formatDuration(bar && barLow(bar))} to ${formatDuration(barLow(bar + 1))}`;
    const figures = `${plural(count, "pause")} · ${formatPercent(count / row.count)}`;
    return html("span", { onmousemove: (event) => showTooltip(event, range, figures) },
      count && html("i", { style: { height: percentWidth(count / tallest) } }));
  });
  const label = `Histogram of the lengths of ${row.style.label} pauses`;
  const attributes = { role: "img", "aria-label": label, onmouseleave: hideTooltip };
  return html("div", { class: `histogram ${row.style.color}`, ...attributes }, columns);
}

// All histograms share one axis, of whole decades.
function histogramColumn(rows) {
  const used = rows.flatMap((row) => [...row.bars.keys()]);
  const decade = BAR_STEPS.length;
  const first = Math.floor(-maxOf(used, (bar) => -bar) / decade) * decade;
  const end = Math.ceil((maxOf(used, Number) + 1) / decade) * decade;
  const ticks = Array.from({ length: (end - first) / decade }, (_, index) =>
    html("span", {}, formatDuration(barLow(first + index * decade))));
  return {
    title: used.length ? html("div", { class: "ticks" }, ticks) : "Lengths",
    class: "lengths",
    cell: (row) => histogramOf(row, first, end),
  };
}

export function kindLabel(style) {
  const dot = html("i", { class: `dot ${style.color}` });
  return [dot, style.label, !style.isGc && html("span", { class: "faint" }, " (not GC)")];
}

export function pauseCard(scope) {
  const rows = [...scope.kinds].map(([style, kinds]) => {
    const row = { style, bars: barsOf(kinds), max: maxOf(kinds, (kind) => kind.max_ns) };
    for (const [key, quantile] of Object.entries(QUANTILES)) {
      row[key] = Scope.quantile(kinds, quantile);
    }
    for (const key of ["count", "total_ns", "copied_bytes", "collected_objects"]) {
      row[key] = sumOf(kinds, (kind) => kind[key]);
    }
    return row;
  });
  const figure = (title, key, format = formatDuration, help = null) =>
    ({ title, help, key: (row) => row[key], cell: (row) => format(row[key]) });
  const columns = [
    { title: "Kind", isText: true, key: (row) => row.style.label,
      cell: (row) => kindLabel(row.style) },
    figure("Count", "count", formatCount),
    figure("Total", "total_ns"),
    ...Object.keys(QUANTILES).map((key) => figure(key, key)),
    figure("Max", "max"),
    rows.some((row) => isKnown(row.copied_bytes)) &&
      figure("Copied", "copied_bytes", formatSize, "Bytes promoted or copied"),
    rows.some((row) => isKnown(row.collected_objects)) &&
      figure("Collected", "collected_objects", formatCount, "Objects collected"),
    histogramColumn(rows),
  ];
  const note = hint("A pause inside another is taken out of the outer one's time.");
  return card("pauses", "Pauses", note, sortableTable("kinds", columns.filter(Boolean), rows, 2));
}
