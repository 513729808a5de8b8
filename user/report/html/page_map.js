// The pages of a census as a map, with a square for each. One is selected, and shows its slots.
import { CellGrid } from "./cell_grid.js";
import { card, fill, hideTooltip, html, onKeys, sentence, showTooltip, switcher } from "./dom.js";
import {
  mainTypeOf, narrowedScheme, occupancyOf, occupancyScheme, pageHolds, typeScheme,
} from "./page_colors.js";
import { pageFigures, pageTitle, showSlots } from "./page_slots.js";
import { legendEntry } from "./swatches.js";
import { formatCount, plural } from "./units.js";

const MAP_HEIGHTS = { few: 340, many: 700 };
const MANY_PAGES = 20000;

export class PageMap {
  constructor(pages, omissions) {
    Object.assign(this, { byAddress: pages, pages, coloring: "occupancy", order: "address" });
    this.schemes = { occupancy: occupancyScheme(), type: typeScheme(pages) };
    this.type = null;
    this.selected = pages.find((page) => occupancyOf(page) > 0) || pages[0];
    this.buildGrid();
    this.colorings = switcher("coloring", "Colour", [["occupancy", "Occupancy"], ["type", "Type"]],
      (coloring) => this.change({ coloring }));
    this.orders = switcher("order", "Order", [["address", "By address"], ["size", "By size class"]],
      (order) => this.sort(order));
    this.reset = html("button", { id: "all-pages", onclick: () => this.showAll() }, "All types");
    this.caption = html("p", { id: "map-caption", class: "hint" });
    this.legend = html("ul", { id: "map-legend", class: "entries" });
    this.detail = html("div", { id: "page", "aria-live": "polite" });
    this.element = card("pages", "Pages",
      [this.colorings.element, this.orders.element, html("span", { class: "spacer" }), this.reset],
      omissions.map(sentence), this.caption, this.grid.element, this.legend, this.detail);
  }

  buildGrid() {
    const step = (cells) => this.select(this.pages[this.pages.indexOf(this.selected) + cells]);
    this.grid = new CellGrid({
      id: "map",
      tabindex: 0,
      role: "application",
      "aria-label": "Map of the pages. Arrows pick a page, and Escape shows all types again.",
      onclick: (event) => this.select(this.pages[this.grid.cellUnder(event)]),
      onmousemove: (event) => this.hover(event),
      onmouseleave: hideTooltip,
      onkeydown: onKeys({
        ArrowLeft: () => step(-1),
        ArrowRight: () => step(1),
        ArrowUp: () => step(-this.grid.columns),
        ArrowDown: () => step(this.grid.columns),
        Home: () => this.select(this.pages[0]),
        End: () => this.select(this.pages[this.pages.length - 1]),
        Escape: () => this.showAll(),
      }),
    }, this.pages.length < MANY_PAGES ? MAP_HEIGHTS.few : MAP_HEIGHTS.many);
    this.cursor = this.grid.element.appendChild(html("i", { id: "map-cursor" }));
  }

  change(state) {
    Object.assign(this, state);
    this.draw();
  }

  sort(order) {
    const bySize = (a, b) => a.object_size - b.object_size;
    const pages = order === "size" ? [...this.byAddress].sort(bySize) : this.byAddress;
    this.change({ order, pages });
  }

  showAll() {
    this.change({ type: null });
    this.grid.element.focus({ preventScroll: true });
  }

  // For the rest of the page.
  reveal(type) {
    const selected = this.pages.find((page) => pageHolds(page, type)) || this.selected;
    this.change({ type, selected });
    this.element.scrollIntoView({ block: "start" });
    this.grid.element.focus({ preventScroll: true });
  }

  draw() {
    const whole = this.schemes[this.coloring];
    const { entries, indexOf } = this.type === null ? whole : narrowedScheme(whole, this.type);
    const cells = Uint8Array.from(this.pages, indexOf);
    const counts = entries.map(() => 0);
    for (const index of cells) counts[index]++;
    this.colorings.press(this.coloring);
    this.orders.press(this.order);
    this.reset.disabled = this.type === null;
    this.grid.draw(cells, entries.map((entry) => entry.color));
    fill(this.legend, entries.map(({ color, name }, index) =>
      counts[index] && legendEntry(color, name, formatCount(counts[index]))));
    this.drawCaption(cells.length - counts[entries.length - 1]);
    this.select(this.selected);
  }

  drawCaption(holding) {
    const all = plural(this.pages.length, "page");
    fill(this.caption, this.type === null ? `${all}. Click one for what it holds.` : [
      html("b", { class: "name" }, this.type), ` is seen on ${formatCount(holding)} of ${all}.`,
      !holding && " Large objects may be on no page.",
      this.pages.some((page) => !page.objects.length) &&
        " A page without slots tells only its main type.",
    ]);
  }

  select(page) {
    if (!page) return;
    const [left, top] = this.grid.cornerOf(this.pages.indexOf(page));
    const side = `${this.grid.size}px`;
    this.selected = page;
    Object.assign(this.cursor.style,
      { left: `${left}px`, top: `${top}px`, width: side, height: side });
    showSlots(this.detail, page, this.schemes.type.types);
  }

  hover(event) {
    const page = this.pages[this.grid.cellUnder(event)];
    if (page) showTooltip(event, pageTitle(page), pageFigures(page), mainTypeOf(page));
    else hideTooltip();
  }
}
