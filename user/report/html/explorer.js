// The flame graph and the tables under it, which share a metric and a search.
import { calleeTree, callerTree } from "./call_tree.js";
import { card, fill, hint, html, onKeys, sentence, switcher, warning } from "./dom.js";
import { Flame } from "./flame.js";
import { functionTable, tallyNames, typeTable } from "./functions.js";
import { ESTIMATED, plural } from "./units.js";
import { Tally, Weights } from "./weights.js";

// Names are full of brackets and stars, so the text itself always matches too.
export function matcherOf(text) {
  const plain = (name) => name.toLowerCase().includes(text.toLowerCase());
  try {
    const pattern = new RegExp(text, "i");
    return (name) => plain(name) || pattern.test(name);
  } catch {
    return plain;
  }
}

export class Explorer {
  // `wanted` names the metric to begin with, where the scope has anything of it.
  constructor(scope, wanted) {
    this.scope = scope;
    const names = [...new Set(scope.views.map((view) => view.metric))];
    // The findings say why.
    if (!names.length) return;
    this.build(names, scope.isWhole && !names.includes(scope.askedMetric) && scope.whyNotAsked);
    this.setMetric(names.includes(wanted) ? wanted : names[0]);
  }

  build(names, whyNotAsked) {
    const choices = names.map((name) => [name, this.scope.metrics[name].label]);
    const views = [["callees", "Top down"], ["callers", "Callers"]];
    this.metrics = switcher("metric", "Metric", choices, (name) => this.setMetric(name));
    this.views = switcher("view", "Direction", views, (view) =>
      view === "callers" ? this.showCallersOf(this.flame.focus) : this.setView(view));
    this.part = html("select",
      { id: "part", "aria-label": "Part", onchange: () => this.reweigh() });
    this.query = html("input", {
      id: "search",
      type: "search",
      placeholder: "Search, or press /",
      "aria-label": "Search for functions, by text or regular expression",
      oninput: () => this.search(),
    });
    this.matched = html("output", { id: "matched" });
    this.reset = html("button", { id: "reset", onclick: () => this.clear() }, "Reset");
    this.caption = html("div", { id: "caption" });
    this.tables = html("div", { class: "column" });
    this.flame = new Flame(this.scope.stacks, () => this.updateReset());
    this.flame.graph.addEventListener("keydown", onKeys({
      c: () => this.showCallersOf(this.flame.cursor),
      t: () => this.setView("callees"),
    }));
    const controls = [
      this.metrics.element, this.part, this.views.element,
      html("span", { class: "spacer" }), this.matched, this.query, this.reset,
    ];
    const body = [whyNotAsked && warning(whyNotAsked), this.caption, this.flame.element];
    this.card = card("stacks", "Stacks", controls, body);
  }

  // Each heap or kind of pause is a view of its own, and the digest says which comes first.
  setMetric(name, label = this.weights && this.weights.view.label) {
    this.parts = this.scope.views.filter((view) => view.metric === name);
    this.metricName = name;
    this.metrics.press(name);
    fill(this.part, this.parts.map((view) => html("option", {}, view.label)));
    this.part.selectedIndex = Math.max(this.parts.findIndex((view) => view.label === label), 0);
    this.part.hidden = this.parts.length < 2;
    this.reweigh();
  }

  reweigh() {
    this.weights = new Weights(this.scope, this.parts[this.part.selectedIndex]);
    this.names = tallyNames(this.scope.stacks, this.weights);
    this.setView(this.view || "callees", this.callee);
    this.drawMatches();
  }

  setView(view, callee = null) {
    const { stacks } = this.scope;
    const { sites } = this.weights;
    const root = view === "callers" ? callerTree(stacks, sites, callee) : calleeTree(stacks, sites);
    // Another metric may have nothing of the function.
    if (!root.value && callee !== null) return this.setView(view);
    Object.assign(this, { view, callee });
    this.views.press(view);
    this.flame.show(root, this.weights);
    return this.drawCaption();
  }

  showCallersOf(node) {
    this.setView("callers", node.stack ? node.name : null);
  }

  // For the rest of the page.
  reveal(callee, ranking) {
    if (ranking) this.setMetric(ranking.metric, ranking.heap);
    this.setView("callers", callee);
    this.card.scrollIntoView({ block: "start" });
    this.flame.graph.focus({ preventScroll: true });
  }

  // "Allocated bytes, glibc".
  get title() {
    const { metric, view } = this.weights;
    return this.parts.length > 1 && !view.isOfAll ? `${metric.title}, ${view.label}` : metric.title;
  }

  drawCaption() {
    const { weights } = this;
    const total = weights.describeAmount({ ...weights, holdsWholeHeaps: true });
    const callers = this.callee === null ? "each site" : this.callee;
    fill(this.caption,
      hint(html("b", {}, `${this.title}: ${total}`), ` in ${plural(weights.samples, "sample")}. `,
        weights.ranges && `${this.scope.rangesLegend} `,
        (weights.ranges || weights.certainty === ESTIMATED) && "≈ marks an estimate. ",
        this.view === "callers" ? `Below ${callers} are its callers.` : "Click a box to zoom."),
      weights.view.caveats.map(sentence));
  }

  // The share comes from the sites, so it counts what is too narrow to be drawn, and each once.
  drawMatches() {
    const { stacks } = this.scope;
    const { flame: { search }, weights } = this;
    const kept = (rows) => rows.filter((row) => !search || search.matches(row.name));
    const reveal = (name) => this.reveal(name);
    const tableCard = (id, title, table) =>
      card(id, title, hint(`${this.title}. Click a name for its callers.`), table);
    this.matched.textContent = "";
    if (search) {
      const found = new Tally();
      for (const site of weights.sites) if (search.found[site.stack]) found.add(site);
      this.matched.textContent = `${weights.describeShare(found)} matched`;
    }
    const { functions, types } = this.names;
    fill(this.tables,
      tableCard("by-function", "Functions",
        functionTable(stacks, kept(functions), weights, reveal)),
      types.length && tableCard("by-type", "Types", typeTable(kept(types), weights, reveal)));
  }

  search() {
    const matches = matcherOf(this.query.value);
    this.flame.search = this.query.value &&
      { matches, found: this.scope.stacks.innermost(matches) };
    this.flame.draw();
    this.drawMatches();
    this.updateReset();
  }

  updateReset() {
    const { focus, root } = this.flame;
    this.reset.disabled = focus === root && !this.query.value && this.callee === null;
  }

  clear() {
    this.query.value = "";
    this.setView(this.callee === null ? this.view : "callees");
    this.search();
    this.flame.graph.focus({ preventScroll: true });
  }
}
