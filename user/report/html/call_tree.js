// The trees that a flame graph shows. A node finds its children only when they are asked for, so
// the cost follows what is drawn and not the size of the recording.
import { COUNTED, ESTIMATED } from "./units.js";
import { Tally } from "./weights.js";

// `walk` tells, for a site and a level, the stack whose leaf is there; or a text for a box that is
// no frame; or 0 past the end.
class CallNode extends Tally {
  constructor(parent, name, stack, walk) {
    super();
    Object.assign(this, { parent, name, stack, walk, sites: [], found: null });
    this.level = parent ? parent.level + 1 : 0;
    // A box that is no frame holds whole heaps, whose totals do not come from their stacks.
    this.holdsWholeHeaps = !stack;
  }

  add(site) {
    super.add(site);
    this.sites.push(site);
  }

  // The heaviest first.
  get children() {
    if (this.found) return this.found;
    const byName = new Map();
    for (const site of this.sites) {
      const step = this.walk.at(site, this.level + 1);
      if (!step) continue;
      const stack = typeof step === "number" ? step : 0;
      const name = stack ? this.walk.stacks.name(stack) : step;
      let child = byName.get(name);
      if (!child) byName.set(name, (child = new CallNode(this, name, stack, this.walk)));
      child.add(site);
    }
    this.found = [...byName.values()].sort((a, b) => b.value - a.value);
    return this.found;
  }
}

function rootOf(name, stack, sites, walk) {
  const root = new CallNode(null, name, stack, walk);
  for (const site of sites) root.add(site);
  return root;
}

// From each program's entry point down. Estimates are kept apart from what was counted.
export function calleeTree(stacks, sites) {
  const at = (site, level) => {
    if (level === 1) return site.program;
    if (site.certainty === COUNTED) return stacks.prefix(site.stack, level - 1);
    if (level > 2) return stacks.prefix(site.stack, level - 2);
    return site.certainty === ESTIMATED ? "[estimated]" : "[estimated: shares only]";
  };
  return rootOf("all", 0, sites, { stacks, at });
}

// From one function, or else from every site, up to the callers.
export function callerTree(stacks, sites, name) {
  const up = (stack, steps) => stacks.prefix(stack, stacks.depths[stack] - steps);
  if (name === null) {
    const at = (site, level) => up(site.own, level - 1);
    return rootOf("all", 0, sites, { stacks, at });
  }
  const calls = stacks.innermost((text) => text === name);
  const through = sites.filter((site) => calls[site.stack]);
  const at = (site, level) => up(calls[site.stack], level);
  return rootOf(name, through.length && calls[through[0].stack], through, { stacks, at });
}
