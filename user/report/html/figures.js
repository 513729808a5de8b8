// The few large figures at the top of the page.
import { html } from "./dom.js";
import { groupBy, liveCertainty } from "./scope.js";
import {
  COUNTED, ESTIMATED, formatAmount, formatCount, formatDuration, formatPercent, formatSize, isKnown,
  maxOf, plural, sumOf,
} from "./units.js";

const HEAP_TILES_MAX = 4;

export function tile(name, title, figure, ...details) {
  return html("div", { class: `tile ${name}` },
    html("h2", {}, title),
    html("strong", { class: !/\d/.test(figure) && "faint" }, figure),
    details.map((detail) => detail && html("p", {}, detail)));
}

// Each process has its own worst window, and the worst of those is shown.
function crowding({ processes, wallNs }) {
  const tables = processes.map((process) => process.worst).filter(Boolean);
  const shares = (tables.length ? tables[0].window_ns : []).flatMap((windowNs, row) => {
    const share = maxOf(tables, (table) => table.stopped_ns[row]) / windowNs;
    return windowNs <= wallNs ? [`${formatPercent(share)} of ${formatDuration(windowNs)}`] : [];
  });
  return shares.length > 0 && `at worst ${shares.join(", ")}`;
}

function pauseTiles(scope) {
  const { gcKinds, stoppedNs, pausesTracedNs: tracedNs } = scope;
  if (!gcKinds.length) {
    const figure = scope.lacksPauses ? "unknown" : "none seen";
    return tile("stopped", "Stopped for GC", figure, scope.whyNoPauses);
  }
  const count = plural(sumOf(gcKinds, (kind) => kind.count), "pause");
  const time = `${formatDuration(stoppedNs)} in ${count}`;
  const least = scope.lacksPauses ? "≥ " : "";
  const hasShare = tracedNs >= stoppedNs && tracedNs > 0;
  // The record of a pause has those inside it too, which a kind's maximum does not.
  const [worst] = scope.longest;
  const kind = worst ? worst.kind : gcKinds.reduce((a, b) => (b.max_ns > a.max_ns ? b : a));
  return [
    tile("stopped", "Stopped for GC",
      least + (hasShare ? formatPercent(stoppedNs / tracedNs) : time),
      hasShare && least + time,
      scope.instances > 1 && `of ${formatDuration(tracedNs)}, over all processes`,
      crowding(scope)),
    tile("worst", "Worst pause", formatDuration(worst ? worst.length_ns : kind.max_ns),
      scope.kindStyles.get(kind).label + (worst ? `, at ${formatDuration(worst.start_ns)}` : "")),
  ];
}

function roughSize(bytes) {
  return formatSize(bytes, 2);
}

// Samples that stand only for themselves have no error, however unequal they are.
function samplesOf(heaps) {
  const samples = sumOf(heaps, (heap) => heap.samples);
  const [{ effective_samples: effective, sites }] = heaps;
  const isNotable = heaps.length === 1 && effective > 0 && effective < 0.67 * samples &&
    sites.variance.some(Boolean);
  return plural(samples, "sample") + (isNotable ? `, ${formatCount(effective)} effective` : "");
}

// Heaps are not added up: one may take its memory from another.
function heapTile(scope, runtime, heaps) {
  const title = `Allocation rate, ${runtime}`;
  const bytes = sumOf(heaps, (heap) => heap.bytes);
  const isExact = (heap) => !heap.estimated && isKnown(heap.bytes);
  const low = sumOf(heaps, (heap) => (isExact(heap) ? heap.bytes : heap.bytes_low || 0));
  const high = sumOf(heaps, (heap) => (isExact(heap) ? heap.bytes : heap.bytes_high));
  const methods = [...new Set(heaps.map((heap) => heap.method))].join(", ");
  const method = `${methods}, ${samplesOf(heaps)}`;
  if (!isKnown(bytes)) {
    const least = low > 0 ? `at least ${roughSize(low)} in all` : "too little was seen for a total";
    return tile("rate", title, "unknown", least, method);
  }
  const certainty = heaps.some((heap) => heap.estimated) ? ESTIMATED : COUNTED;
  const perSecond = (value, shown) => `${formatSize(value, shown)}/s`;
  const digits = high < 1.5 * low ? 3 : 2;
  return tile("rate", title, formatAmount(perSecond, (bytes / scope.wallNs) * 1e9, certainty),
    `${formatAmount(formatSize, bytes, certainty)} in all`,
    low < high && `estimated: likely ${formatSize(low, digits)} to ${formatSize(high, digits)}`,
    method);
}

function heapTiles(scope) {
  if (!scope.heaps.length) {
    return tile("rate", "Allocation rate", "none seen", scope.whyNoAllocations);
  }
  const weight = (heaps) => sumOf(heaps, (heap) => heap.bytes || heap.bytes_low || 0);
  return [...groupBy(scope.heaps, (heap) => heap.runtime)]
    .sort(([, a], [, b]) => weight(b) - weight(a))
    .slice(0, HEAP_TILES_MAX)
    .map(([runtime, heaps]) => heapTile(scope, runtime, heaps));
}

function liveTile({ lives }) {
  const certainty = lives.some(liveCertainty) ? ESTIMATED : COUNTED;
  const size = (key) => formatAmount(formatSize, sumOf(lives, (live) => live[key]), certainty);
  const error = Math.sqrt(sumOf(lives, (live) => live.bytes_error ** 2));
  return tile("live", "Still allocated", size("bytes"),
    `${error > 0 ? `± ${roughSize(2 * error)}, ` : ""}of what was allocated while tracing`,
    `${size("peak_bytes")} at the peak${lives.length > 1 ? " of each heap" : ""}`);
}

function faultTile(faults) {
  const growth = sumOf(faults, (each) => each.rss_growth_bytes);
  const certainty = faults.some((each) => isKnown(each.bytes_low)) ? ESTIMATED : COUNTED;
  return tile("faults", "New memory touched",
    formatAmount(formatSize, sumOf(faults, (each) => each.bytes), certainty),
    isKnown(growth) &&
      `anonymous RSS ${growth < 0 ? "fell" : "grew"} by ${formatSize(Math.abs(growth))}`);
}

export function figureTiles(scope) {
  const faults = scope.processes.map((process) => process.faults).filter(Boolean);
  return html("div", { id: "figures" },
    pauseTiles(scope), heapTiles(scope), scope.lives.length && liveTile(scope),
    faults.length && faultTile(faults));
}
