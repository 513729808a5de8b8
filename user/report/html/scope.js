// The processes that the page is about, and what the digest says of them.
import { maxOf, plural } from "./units.js";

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

// In the order by which single pauses refer to them.
export function kindsOf(process) {
  return [...process.pauses, ...process.other_stops];
}

// Row `row` of `timeline`, or of a process's `longest`.
export function pauseAt(table, row, process) {
  const pause = { process };
  for (const [key, column] of Object.entries(table)) {
    if (Array.isArray(column) && key !== "process") pause[key] = column[row];
  }
  return { ...pause, kind: kindsOf(process)[pause.kind] };
}

function kindKey({ runtime, kind, isGc }) {
  return JSON.stringify([runtime, kind, isGc]);
}

export class Scope {
  // `report` has the recording, its stacks, the digest's `scopes` and what is common to them.
  constructor(report, told) {
    const processes = told.members.map((row) => report.recording.processes[row]);
    Object.assign(this, report, told, { processes, isAll: told.program < 0 });
    this.isWhole = processes.length === report.recording.processes.length;
    this.rankings = (this.isAll ? report.scopes : [told]).flatMap((of) =>
      (of.rankings || []).filter(({ leads }) => leads || !this.isAll)
        .map((ranking) => ({ ...ranking, of })));
    this.startNs = -maxOf(processes, (process) => -process.start_ns);
    this.endNs = maxOf(processes, (process) => process.end_ns);
    this.styleKinds(told.kinds);
    this.longest = processes
      .flatMap((each) => each.longest.kind.map((_, row) => pauseAt(each.longest, row, each)))
      .sort((a, b) => b.length_ns - a.length_ns)
      .slice(0, 10);
  }

  // A kind's style is its row of the digest, with a colour that stays whatever is selected.
  styleKinds(rows) {
    const keys = this.scopes[0].kinds.map(kindKey);
    const styles = new Map(rows.map((row) => {
      const key = kindKey(row);
      return [key, { ...row, color: `k${Math.max(keys.indexOf(key), 0) % 6}` }];
    }));
    // Past a limit, the digest has one last row for all further kinds.
    const last = [...styles.values()].pop();
    this.kindStyles = new Map(this.processes.flatMap((process) =>
      kindsOf(process).map((kind, row) =>
        [kind, styles.get(kindKey({ ...kind, isGc: row < process.pauses.length })) || last])));
    this.kinds = groupBy([...this.kindStyles.keys()].filter((kind) => kind.count),
      (kind) => this.kindStyles.get(kind));
  }
}
