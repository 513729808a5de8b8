// Adds up the stacks of one of the digest's views. It works out no error: a sum has a range if the
// digest lists that sum, and is otherwise marked as an estimate.
import { groupBy, programName } from "./scope.js";
import {
  COUNTED, ESTIMATED, formatAmount, formatCount, formatDuration, formatPercent, formatSize,
} from "./units.js";

// The digest gives six digits of a sum.
const SAME_VALUE = 1e-5;

export function formatOf({ column, per }) {
  const format = { bytes: formatSize, objects: formatCount, total_ns: formatDuration }[column];
  return (value, digits) => format(value, digits) + per;
}

// What some sites add up to. It is as certain as the least certain of them.
export class Tally {
  constructor() {
    Object.assign(this, { value: 0, samples: 0, certainty: COUNTED });
  }

  add(site) {
    this.value += site.value;
    this.samples += site.samples;
    this.certainty = Math.max(this.certainty, site.certainty);
  }
}

export class Weights extends Tally {
  constructor(scope, view) {
    super();
    const metric = scope.metrics[view.metric];
    const ranges = view.ranges && groupBy(view.ranges, ([samples]) => samples);
    Object.assign(this, { view, metric, ranges, format: formatOf(metric), sites: [] });
    for (const { process: row, path, certainty } of view.sources) {
      const process = scope.recording.processes[row];
      const table = path.split("/").reduce((part, key) => part[key], process);
      const program = programName(process);
      table[metric.column].forEach((value, at) => {
        if (!(value > 0)) return;
        const stack = table.stack[at];
        const own = metric.leafIsSite ? stack : scope.stacks.site(stack);
        const site = { stack, own, value, samples: table.samples[at], program, certainty };
        this.sites.push(site);
        this.add(site);
      });
    }
  }

  // Whether samples shared it out, so that it is an estimate even where the total is counted.
  isSampled(part) {
    return Boolean(this.ranges && part.samples && !part.holdsWholeHeaps);
  }

  // "53%", or where its error matters, "53% (22–84%)"; or "≈ 53%".
  describeShare(part) {
    const share = formatPercent(part.value / this.value);
    const known = this.isSampled(part) && (this.ranges.get(part.samples) || [])
      .find(([, value]) => Math.abs(value - part.value) <= SAME_VALUE * value);
    if (known && known[2]) return `${share} (${known[2]})`;
    return this.certainty !== COUNTED || (this.isSampled(part) && !known) ? `≈ ${share}` : share;
  }

  describeAmount(part) {
    const least = this.isSampled(part) ? ESTIMATED : COUNTED;
    return formatAmount(this.format, part.value, Math.max(part.certainty, least));
  }
}
