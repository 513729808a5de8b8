// The few large figures at the top of the page.
import { html } from "./dom.js";
import { groupBy, liveCertainty } from "./scope.js";
import {
  COUNTED, ESTIMATED, formatAmount, formatDuration, formatPercent, formatSize, isKnown, maxOf,
  plural,
  sumOf,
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
  if (!gcKinds.length) return tile("stopped", "Stopped for GC", "none seen", scope.whyNoPauses);
  const count = plural(sumOf(gcKinds, (kind) => kind.count), "pause");
  const time = `${formatDuration(stoppedNs)} in ${count}`;
  const hasShare = tracedNs >= stoppedNs && tracedNs > 0;
  // The record of a pause has those inside it too, which a kind's maximum does not.
  const [worst] = scope.longest;
  const kind = worst ? worst.kind : gcKinds.reduce((a, b) => (b.max_ns > a.max_ns ? b : a));
  return [
    tile("stopped", "Stopped for GC", hasShare ? formatPercent(stoppedNs / tracedNs) : time,
      hasShare && time, scope.instances > 1 && `of ${formatDuration(tracedNs)}, over all processes`,
      crowding(scope)),
    tile("worst", "Worst pause", formatDuration(worst ? worst.length_ns : kind.max_ns),
      scope.kindStyles.get(kind).label + (worst ? `, at ${formatDuration(worst.start_ns)}` : "")),
  ];
}

function roughSize(bytes) {
  return formatSize(bytes, 2);
}

// Heaps are not added up: one may take its memory from another.
function heapTile(scope, runtime, heaps) {
  const title = `Allocation rate, ${runtime}`;
  const bytes = sumOf(heaps, (heap) => heap.bytes);
  const [low, high] = ["bytes_low", "bytes_high"].map((key) =>
    sumOf(heaps, (heap) => (heap.estimated ? heap[key] : heap.bytes)));
  const methods = [...new Set(heaps.map((heap) => heap.method))].join(", ");
  const method = `${methods}, ${plural(sumOf(heaps, (heap) => heap.samples), "sample")}`;
  if (!isKnown(bytes)) {
    const least = low > 0 ? `at least ${roughSize(low)} in all` : "too little was seen for a total";
    return tile("rate", title, "unknown", least, method);
  }
  const certainty = heaps.some((heap) => heap.estimated) ? ESTIMATED : COUNTED;
  const perSecond = (value, digits) => `${formatSize(value, digits)}/s`;
  return tile("rate", title, formatAmount(perSecond, (bytes / scope.wallNs) * 1e9, certainty),
    `${formatAmount(formatSize, bytes, certainty)} in all`,
    isKnown(low) && low < high && `estimated: likely ${roughSize(low)} to ${roughSize(high)}`,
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
  return tile("faults", "New memory touched", formatSize(sumOf(faults, (each) => each.bytes)),
    isKnown(growth) &&
      `anonymous RSS ${growth < 0 ? "fell" : "grew"} by ${formatSize(Math.abs(growth))}`);
}

export function figureTiles(scope) {
  const faults = scope.processes.map((process) => process.faults).filter(Boolean);
  return html("div", { id: "figures" },
    pauseTiles(scope), heapTiles(scope), scope.lives.length && liveTile(scope),
    faults.length && faultTile(faults));
}
