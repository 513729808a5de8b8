// What stacks can be weighed by, and where a process keeps each.
import { heapsOf, liveCertainty, programName } from "./scope.js";
import { objectsVariance } from "./share.js";
import {
  COUNTED, ESTIMATED, SHARES_ONLY, formatCount, formatDuration, formatSize, isKnown,
} from "./units.js";

// A source is the stacks of one heap, or of one kind of pause.
function allocationSources(process, column) {
  return heapsOf(process).map((heap) => ({
    label: heap.runtime,
    table: heap.sites,
    certainty: !isKnown(heap[column]) ? SHARES_ONLY : heap.estimated ? ESTIMATED : COUNTED,
  }));
}

// A rate of growth is fitted, so it is an estimate even where every block was seen.
function liveSources(key) {
  return (process) =>
    process.allocations.filter((heap) => heap.live).map(({ runtime, live }) => ({
      label: runtime,
      table: live[key],
      certainty: key === "growth" ? ESTIMATED : liveCertainty(live),
    }));
}

function faultSources({ faults }) {
  if (!faults) return [];
  const certainty = isKnown(faults.bytes_low) ? ESTIMATED : COUNTED;
  return [{ label: "new memory", table: faults.sites, certainty }];
}

function pauseSources(process, column, scope) {
  return process.pauses.map((kind) => ({
    label: scope.kindStyles.get(kind).label,
    table: kind.sites,
    certainty: COUNTED,
  }));
}

const BYTES = { column: "bytes", format: formatSize, parts: "heaps" };
const OBJECTS = { column: "objects", format: formatCount, parts: "heaps" };

export const METRICS = {
  "alloc-bytes": { ...BYTES, label: "Bytes", title: "Allocated bytes", find: allocationSources },
  "alloc-objects": {
    ...OBJECTS, label: "Objects", title: "Allocated objects", find: allocationSources,
  },
  "live-bytes": {
    ...BYTES, label: "Live", title: "Bytes still allocated", find: liveSources("sites"),
  },
  "live-objects": {
    ...OBJECTS, label: "Live objects", title: "Objects still allocated", find: liveSources("sites"),
  },
  "peak-bytes": {
    ...BYTES, label: "Peak", title: "Live bytes at each heap's peak", find: liveSources("at_peak"),
  },
  "growth": {
    ...BYTES, label: "Leaks", title: "Growth of suspected leaks", find: liveSources("growth"),
    format: (bytes, digits) => `${formatSize(bytes, digits)}/min`,
  },
  "churn": {
    ...BYTES, label: "Churn", title: "Bytes freed within 10 ms", find: liveSources("churn"),
  },
  "fault-bytes": {
    ...BYTES, label: "New memory", title: "New memory touched", find: faultSources,
  },
  "pause-time": {
    column: "total_ns", format: formatDuration, parts: "kinds", palette: "cool",
    label: "Pauses", title: "GC pause time", find: pauseSources,
  },
};

// Those that have something to show.
export function sourcesOf(scope, metric) {
  return scope.processes
    .flatMap((process) =>
      metric.find(process, metric.column, scope)
        .map((source) => ({ ...source, program: programName(process) })))
    .filter((source) => source.table[metric.column].some((value) => value > 0));
}

// [lost samples] and [not sampled] have these rows in every recording that gctrace writes.
const UNATTRIBUTED_STACKS = [2, 3];

// What some sites add up to. It is as certain as the least certain of them.
export class Tally {
  constructor() {
    this.value = 0;
    this.sampled = 0;
    this.variance = 0;
    this.unattributed = 0;
    this.heaviest = 0;
    this.samples = 0;
    this.certainty = COUNTED;
  }

  add(site) {
    this.value += site.value;
    this.samples += site.samples;
    this.certainty = Math.max(this.certainty, site.certainty);
    if (UNATTRIBUTED_STACKS.includes(site.stack)) {
      this.unattributed += site.value;
      return;
    }
    this.sampled += site.value;
    this.variance += site.variance;
    this.heaviest = Math.max(this.heaviest, Math.min(site.variance / site.value, site.value));
  }
}

// Every stack of a metric with its weight, from all sources or from those with one label.
export function weigh(scope, metric, label = "") {
  const weights = Object.assign(new Tally(), { metric, sites: [] });
  for (const { table, program, certainty, ...source } of sourcesOf(scope, metric)) {
    if (label && source.label !== label) continue;
    table[metric.column].forEach((value, row) => {
      if (!(value > 0)) return;
      const samples = table.samples[row];
      const variance = metric.column === "objects"
        ? objectsVariance(table.bytes[row], value, samples, table.variance[row])
        : table.variance[row];
      const site = { stack: table.stack[row], value, samples, variance, program, certainty };
      weights.sites.push(site);
      weights.add(site);
    });
  }
  return weights;
}
