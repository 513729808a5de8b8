// The processes that the page is about, and their figures added up.
import { ESTIMATED, COUNTED, isKnown, maxOf, plural, sumOf } from "./units.js";

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function programName(process) {
  return process.comm || "[unnamed]";
}

export function processLabel(process) {
  const alone = process.pid !== null && process.instances === 1;
  const which = alone ? `pid ${process.pid}` : plural(process.instances, "process", "processes");
  return `${programName(process)} (${which})`;
}

// Or else it has a census, and nothing more.
export function isTraced(process) {
  return !process.census || Boolean(process.faults) ||
    kindsOf(process).length + process.allocations.length > 0;
}

// In the order by which single pauses refer to them.
export function kindsOf(process) {
  return [...process.pauses, ...process.other_stops];
}

// An unknown total may hide anything, and is not passed over as if it were 0.
export function heapsOf(process) {
  return process.allocations.filter((heap) => heap.bytes !== 0 || heap.objects || heap.samples);
}

// Their own and the general ones, each once.
export function notesOf(recording, processes) {
  if (processes.length === recording.processes.length) return recording.notes;
  const pids = new Set([null, ...processes.map((process) => process.pid || 0)]);
  const theirs = recording.diagnostics.filter(({ pid }) => pids.has(pid));
  return [...new Set(theirs.map(({ text }) => text))];
}

export function liveCertainty(live) {
  return live.bytes_error > 0 ? ESTIMATED : COUNTED;
}

// Row `row` of `timeline`, or of a process's `longest`.
export function pauseAt(table, row, process) {
  const pause = { process };
  for (const [key, column] of Object.entries(table)) {
    if (Array.isArray(column) && key !== "process") pause[key] = column[row];
  }
  return { ...pause, kind: kindsOf(process)[pause.kind] };
}

// Names and colours for kinds of pause, which stay the same whatever is selected.
export function styleKinds(processes) {
  const styles = new Map();
  const kinds = processes.flatMap(kindsOf).filter((kind) => kind.count);
  const others = new Set(processes.flatMap((process) => process.other_stops));
  const severalRuntimes = new Set(kinds.map((kind) => kind.runtime)).size > 1;
  const keyOf = (kind) => JSON.stringify([kind.runtime, kind.kind, others.has(kind)]);
  [...groupBy(processes.flatMap(kindsOf), keyOf).values()].forEach((same, index) => {
    const [{ runtime, kind }] = same;
    const label = severalRuntimes && runtime !== kind ? `${runtime} ${kind}` : kind;
    const style = { label, isGc: !others.has(same[0]), color: `k${index % 6}`, index };
    for (const entry of same) styles.set(entry, style);
  });
  return styles;
}

export class Scope {
  // `report` has the recording, its stacks, the words from page.c and the styles of kinds.
  constructor(report, processes) {
    Object.assign(this, report, { processes });
    this.isWhole = processes.length === report.recording.processes.length;
    this.programs = [...new Set(processes.map(programName))];
    this.instances = sumOf(processes, (process) => process.instances);
    this.tracedNs = sumOf(processes, (process) => process.traced_ns);
    this.pausesTracedNs = sumOf(processes, (each) => each.pauses_traced_ns || each.traced_ns);
    this.stoppedNs = sumOf(processes, (process) => process.stopped_ns);
    this.lacksPauses = report.recording.lost.pauses > 0 ||
      processes.some((process) => process.has_unseen_pauses);
    this.startNs = -maxOf(processes, (process) => -process.start_ns);
    this.endNs = maxOf(processes, (process) => process.end_ns);
    this.heaps = processes.flatMap(heapsOf);
    this.lives = this.heaps.map((heap) => heap.live).filter(Boolean);
    const kinds = processes.flatMap(kindsOf).filter((kind) => kind.count);
    this.kinds = groupBy(kinds, (kind) => this.kindStyles.get(kind));
    this.gcKinds = kinds.filter((kind) => this.kindStyles.get(kind).isGc);
    this.longest = processes
      .flatMap((each) => each.longest.kind.map((_, row) => pauseAt(each.longest, row, each)))
      .sort((a, b) => b.length_ns - a.length_ns)
      .slice(0, 10);
  }

  // The processes may have run in turn, at once, or days apart.
  get wallNs() {
    const { recordings, duration_ns: durationNs } = this.recording;
    if (!this.processes.length) return durationNs;
    if (this.instances === 1) return this.tracedNs;
    return Math.min(this.tracedNs, recordings > 1 ? durationNs : this.endNs - this.startNs);
  }

  get whyNoPauses() {
    if (this.isWhole || this.lacksPauses) return this.words.whyNoPauses;
    return "No GC pause was seen in this selection.";
  }

  get whyNoAllocations() {
    return this.isWhole ? this.words.whyNoAllocations : "No allocation was seen in this selection.";
  }

  // By nearest rank, over kinds that are added together. Null unless every pause is in a bucket.
  static quantile(kinds, quantile) {
    const stated = kinds.length === 1 && kinds[0][{ 0.5: "p50_ns", 0.99: "p99_ns" }[quantile]];
    if (isKnown(stated)) return stated;
    const buckets = Scope.buckets(kinds);
    if (!buckets) return null;
    const count = sumOf(kinds, (kind) => kind.count);
    const max = maxOf(kinds, (kind) => kind.max_ns);
    let rank = Math.ceil(quantile * count * (1 - 1e-15));
    if (rank >= count) return max;
    const [low] = buckets.find(([, inside]) => (rank -= inside) <= 0);
    const scale = 10 ** (String(low).length - 3);
    const width = low < 100 ? 0 : scale * (low < 200 * scale ? 2 : low < 500 * scale ? 5 : 10);
    return Math.min(low + width / 2, max);
  }

  // Sorted pairs of a lower bound and a count.
  static buckets(kinds) {
    const counts = new Map();
    for (const { histogram, count } of kinds) {
      if (sumOf(histogram.count, Number) !== count) return null;
      histogram.low_ns.forEach((low, row) => {
        counts.set(low, (counts.get(low) || 0) + histogram.count[row]);
      });
    }
    return [...counts].sort((a, b) => a[0] - b[0]);
  }
}
