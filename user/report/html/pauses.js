// Percentiles and a histogram for each kind of pause.
import { card, hideTooltip, hint, html, percentWidth, showTooltip } from "./dom.js";
import { sortableTable } from "./table.js";
import { formatDuration, formatPercent, isKnown, maxOf, plural, sumOf } from "./units.js";

// Nearly even on a logarithmic axis, and each a bound of the recording's buckets.
const BAR_STEPS = [100, 126, 158, 200, 250, 315, 400, 500, 630, 790];
// Columns that only some runtimes fill.
const RARE_COLUMNS = { Copied: "Bytes promoted or copied", Collected: "Objects collected" };

function barLow(bar) {
  return BAR_STEPS[bar % BAR_STEPS.length] * 10 ** Math.floor(bar / BAR_STEPS.length);
}

function barOf(ns) {
  let bar = 0;
  while (barLow(bar + 1) <= ns) bar++;
  return bar;
}

// Empty unless every pause is in a bucket.
function barsOf(kinds) {
  const bars = new Map();
  for (const { histogram, count } of kinds) {
    if (sumOf(histogram.count, Number) !== count) return new Map();
    histogram.low_ns.map(barOf).forEach((bar, row) =>
      bars.set(bar, (bars.get(bar) || 0) + histogram.count[row]));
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
  const rows = [...scope.kinds].map(([style, kinds]) =>
    ({ style, bars: barsOf(kinds), count: sumOf(kinds, (kind) => kind.count) }));
  const figures = Object.keys(rows[0].style.cells).map((title) => ({
    title,
    help: RARE_COLUMNS[title],
    key: (row) => row.style.cells[title][0],
    cell: (row) => row.style.cells[title][1],
  }));
  const columns = [
    { title: "Kind", isText: true, key: (row) => row.style.label,
      cell: (row) => kindLabel(row.style) },
    ...figures.filter(({ help, key }) => !help || rows.map(key).some(isKnown)),
    histogramColumn(rows),
  ];
  const note = hint("A pause inside another is taken out of the outer one's time.");
  return card("pauses", "Pauses", note, sortableTable("kinds", columns, rows, 2));
}
