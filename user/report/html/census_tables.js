// The tables of a census: its types, its size classes, and what keeps nearly empty pages alive.
import { card, fill, hint, html, switcher } from "./dom.js";
import { matcherOf } from "./explorer.js";
import { groupBy } from "./scope.js";
import { shareBar, sortableTable } from "./table.js";
import { formatCount, formatPercent, formatSize, plural, sumOf } from "./units.js";

const GROUPINGS = { name: "Type", kind: "Kind", module: "Module" };

// With `reveal`, the name is a button that shows the type in the map.
function typeColumn(title, reveal) {
  const cell = ({ name }) => (reveal
    ? html("button", { class: "name", title: name, onclick: () => reveal(name) }, name)
    : html("span", { class: "name", title: name }, name));
  return { title, isText: true, class: "text wide", key: (row) => row.name, cell };
}

function figureColumn(title, key, format) {
  return { title, key, cell: (row) => format(key(row)) };
}

function shareCell(share) {
  return [html("span", { class: "share" }, formatPercent(share)), shareBar(Math.min(share, 1))];
}

function bytesColumn(title, key, total) {
  return { title, key, cell: (row) => [formatSize(key(row)), shareCell(key(row) / (total || 1))] };
}

function groupTypes(types, field) {
  return [...groupBy(types, (type) => type[field] || "[none]")].map(([name, same]) => ({
    name, bytes: sumOf(same, (type) => type.bytes), objects: sumOf(same, (type) => type.objects),
  }));
}

export class TypeCard {
  constructor(census, reveal) {
    Object.assign(this, { census, reveal, body: html("div") });
    this.fields = Object.keys(GROUPINGS)
      .filter((field) => census.types.some((type) => type[field]));
    this.groupings = switcher("grouping", "Totals by",
      this.fields.map((field) => [field, GROUPINGS[field]]), (field) => this.show(field));
    this.matched = html("output", { id: "matched" });
    this.query = html("input", {
      id: "search",
      type: "search",
      placeholder: "Search, or press /",
      "aria-label": "Search for types, kinds and modules, by text or regular expression",
      oninput: () => this.show(this.field),
    });
    this.element = card("census-types", "Types", [
      this.fields.length > 1 && this.groupings.element,
      reveal && hint("Click a type to find it in the map."),
      html("span", { class: "spacer" }), this.matched, this.query,
    ], this.body);
    this.show("name");
  }

  columns() {
    const isOfTypes = this.field === "name";
    const labels = this.fields.filter((field) => isOfTypes && field !== "name").map((field) => {
      const text = (row) => row[field] || "";
      return { title: GROUPINGS[field], isText: true, class: "text faint", key: text, cell: text };
    });
    return [
      typeColumn(GROUPINGS[this.field], isOfTypes && this.reveal),
      ...labels,
      bytesColumn("Bytes", (row) => row.bytes, this.census.bytes),
      figureColumn("Objects", (row) => row.objects, formatCount),
      figureColumn("Mean size", (row) => row.bytes / (row.objects || 1), formatSize),
    ];
  }

  show(field) {
    const { census, query: { value: text } } = this;
    const matches = matcherOf(text);
    const types = census.types.filter((type) =>
      !text || this.fields.some((each) => type[each] && matches(type[each])));
    const bytes = sumOf(types, (type) => type.bytes);
    this.field = field;
    this.groupings.press(field);
    this.matched.textContent = text && `${plural(types.length, "type")}, ${formatSize(bytes)}, ${
      formatPercent(bytes / (census.bytes || 1))}`;
    const columns = this.columns();
    fill(this.body, sortableTable("types", columns,
      field === "name" ? types : groupTypes(types, field),
      columns.findIndex((column) => column.title === "Bytes")));
  }
}

export function classLabel(size) {
  return size ? `${formatCount(size)} B` : "mixed sizes";
}

export function classCard({ size_classes: classes }) {
  const use = (row) => row.live_bytes / (row.bytes || 1);
  return classes.length && card("size-classes", "Size classes", null, sortableTable("classes", [
    figureColumn("Object size", (row) => row.object_size || 0, classLabel),
    figureColumn("Pages", (row) => row.pages, formatCount),
    figureColumn("Bytes", (row) => row.bytes, formatSize),
    figureColumn("In use", use, shareCell),
    figureColumn("Unused", (row) => row.bytes - row.live_bytes, formatSize),
  ], [...classes], 4));
}

export function sparseCard(census, reveal) {
  const types = census.types.filter((type) => type.sparse_bytes > 0);
  const wasted = (type) => type.sparse_bytes;
  return types.length && card("sparse-types", "What keeps nearly empty pages alive", null,
    sortableTable("keepers", [
      typeColumn("Type", reveal),
      figureColumn("Objects there", (type) => type.sparse_objects, formatCount),
      bytesColumn("Wasted", wasted, sumOf(types, wasted)),
    ], types, 2));
}
