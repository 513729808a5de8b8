// Draws a call tree as a flame graph, and moves through it by pointer and by keyboard.
import { fill, hideTooltip, html, onKeys, percentWidth, showTooltip } from "./dom.js";
import { plural } from "./units.js";

const ROW_HEIGHT = 20;
const FIRST_ROWS = 24;
const BOX_SHARE_MIN = 0.002;
const LABEL_SHARE_MIN = 0.018;
const SHADES = 8;

// Functions of one module or class get one shade.
function shadeOf(name) {
  const family = name.match(/^.+?(?=\.|::)/) || [name];
  let hash = 0;
  for (const character of family[0]) hash = (hash * 31 + character.codePointAt(0)) % 65521;
  return `s${hash % SHADES}`;
}

export class Flame {
  constructor(stacks, onZoom) {
    Object.assign(this, { stacks, onZoom, search: null, nodes: new Map(), boxes: new Map() });
    this.status = html("output", { id: "flame-status" });
    this.deeper = html("button",
      { id: "deeper", onclick: () => this.deepen() }, "Show deeper calls");
    this.graph = html("div", {
      id: "flame",
      tabindex: 0,
      role: "application",
      "aria-label": "Flame graph. Arrows move, Enter zooms, Escape zooms out, C shows callers.",
      onclick: (event) => this.nodes.has(event.target) && this.zoom(this.nodes.get(event.target)),
      onmousemove: (event) => this.hover(event),
      onmouseleave: hideTooltip,
      onkeydown: onKeys({
        ArrowUp: () => this.moveTo(this.cursor.parent),
        ArrowDown: () => this.moveTo(this.cursor.children[0]),
        ArrowLeft: () => this.moveTo(this.sibling(-1)),
        ArrowRight: () => this.moveTo(this.sibling(1)),
        Enter: () => this.zoom(this.cursor),
        Escape: () => this.zoom(this.root),
      }),
    });
    this.element = html("div", {}, this.graph, html("footer", {}, this.status, this.deeper));
  }

  show(root, weights) {
    Object.assign(this, { root, weights, rows: FIRST_ROWS });
    this.graph.className = weights.metric.column === "total_ns" ? "cool" : "warm";
    this.zoom(root);
  }

  zoom(node) {
    this.focus = this.cursor = node;
    hideTooltip();
    this.draw();
    this.onZoom();
  }

  deepen() {
    this.rows *= 3;
    this.draw();
    if (this.deeper.hidden) this.graph.focus({ preventScroll: true });
  }

  sibling(step) {
    const siblings = this.cursor.parent ? this.cursor.parent.children : [];
    return siblings[siblings.indexOf(this.cursor) + step];
  }

  // What is too narrow or too deep to be drawn is zoomed to, so that keys reach every node.
  moveTo(node) {
    if (!node) return;
    if (this.boxes.has(node)) this.point(node);
    else this.zoom(node);
    this.boxes.get(node).scrollIntoView({ block: "nearest" });
  }

  point(node) {
    this.boxes.get(this.cursor).classList.remove("cursor");
    this.cursor = node;
    this.boxes.get(node).classList.add("cursor");
    fill(this.status, html("b", {}, node.name), " ", this.figures(node));
  }

  figures(node) {
    const amount = this.weights.describeAmount(node);
    const share = this.weights.describeShare(node);
    return `${amount} · ${share} · ${plural(node.samples, "sample")}`;
  }

  hover(event) {
    const node = this.nodes.get(event.target);
    const { narrow } = event.target.dataset;
    if (node) showTooltip(event, node.name, this.figures(node), this.stacks.file(node.stack));
    else if (narrow) showTooltip(event, narrow, "Zoom in on the box above to see them.");
    else hideTooltip();
  }

  classOf(node) {
    if (node.stack && this.search && this.search.matches(node.name)) return "match";
    if (/^\[.*\]$/.test(node.name)) return "aside";
    if (!node.stack) return "program";
    return this.stacks.isType(node.stack) ? "type" : shadeOf(node.name);
  }

  addBox(className, level, start, share, text) {
    const style = {
      top: `${level * ROW_HEIGHT}px`, left: percentWidth(start), width: percentWidth(share),
    };
    this.depth = Math.max(this.depth, level + 1);
    return this.graph.appendChild(html("div", { class: className, style }, text));
  }

  addNode(node, start, share, extraClass = "") {
    const text = share >= LABEL_SHARE_MIN && node.name;
    const box = this.addBox(`${this.classOf(node)} ${extraClass}`, node.level, start, share, text);
    this.nodes.set(box, node);
    this.boxes.set(node, box);
  }

  addNarrow(nodes, start) {
    const share = nodes.reduce((sum, node) => sum + node.value, 0) / this.focus.value;
    if (share < BOX_SHARE_MIN) return;
    const box = this.addBox("narrow", nodes[0].level, start, share);
    box.dataset.narrow = plural(nodes.length, "narrow call");
  }

  draw() {
    this.nodes.clear();
    this.boxes.clear();
    this.depth = 0;
    this.deeper.hidden = true;
    fill(this.graph).classList.toggle("searching", Boolean(this.search));
    for (let node = this.focus.parent; node; node = node.parent) this.addNode(node, 0, 1, "above");
    const pending = [[this.focus, 0]];
    for (const [node, left] of pending) {
      this.addNode(node, left, node.value / this.focus.value);
      if (node.level + 1 >= this.focus.level + this.rows) {
        if (node.children.length) this.deeper.hidden = false;
        continue;
      }
      let start = left;
      let wide = 0;
      for (const child of node.children) {
        if (child.value / this.focus.value < BOX_SHARE_MIN) break;
        pending.push([child, start]);
        start += child.value / this.focus.value;
        wide++;
      }
      this.addNarrow(node.children.slice(wide), start);
    }
    this.graph.style.height = `${this.depth * ROW_HEIGHT}px`;
    this.point(this.cursor);
  }
}
