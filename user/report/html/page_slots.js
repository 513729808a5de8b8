// One page of the map: its figures, and what each of its slots holds.
import { CellGrid } from "./cell_grid.js";
import { classLabel } from "./census_tables.js";
import { fill, hideTooltip, hint, html, showTooltip } from "./dom.js";
import { EMPTY_ENTRY, GARBAGE_ENTRY, countNames, isObject, occupancyOf } from "./page_colors.js";
import { OTHER_COLOR, TYPE_COLORS, legendEntry } from "./swatches.js";
import { formatCount, formatPercent, formatSize, isKnown, plural } from "./units.js";

const SLOTS_HEIGHT = 200;

export function pageTitle(page) {
  return `Page 0x${page.address.toString(16)}`;
}

export function pageFigures(page) {
  return [
    isKnown(page.bytes) && formatSize(page.bytes),
    page.object_size ? `slots of ${classLabel(page.object_size)}` : classLabel(null),
    `in use: ${formatPercent(occupancyOf(page))}`,
    page.garbage_bytes > 0 && `garbage: ${formatSize(page.garbage_bytes)}`,
  ].filter(Boolean).join(" · ");
}

// A type keeps the colour that it has in the map, and the others share what this page leaves free.
function slotEntries(slots, mapTypes) {
  const counts = countNames(slots);
  const colors = new Map(
    [...mapTypes, EMPTY_ENTRY, GARBAGE_ENTRY].map(({ name, color }) => [name, color]));
  const shown = counts.filter(([name]) => isObject(name)).slice(0, TYPE_COLORS.length);
  const free = TYPE_COLORS.filter((color) => !shown.some(([name]) => colors.get(name) === color));
  const entries = [...shown, ...counts.filter(([name]) => !isObject(name))]
    .map(([name, count]) => ({ name, count, color: colors.get(name) || free.pop() }));
  const count = entries.reduce((rest, entry) => rest - entry.count, slots.length);
  const name = plural(counts.length - entries.length, "other type");
  return [...entries, { name, count, color: OTHER_COLOR }];
}

function whyNoSlots(page) {
  const main = page.type && isObject(page.type) &&
    ["Most of its live bytes are ", html("span", { class: "name" }, page.type), ". "];
  return hint(main, page.object_size ? "Its slots are not in the recording." : "It has no slots.");
}

// `element` must be on the page already.
export function showSlots(element, page, mapTypes) {
  const heading = html("header", {}, html("h3", {}, pageTitle(page)), hint(pageFigures(page)));
  if (!page.objects.length) {
    fill(element, heading, whyNoSlots(page));
    return;
  }
  const entries = slotEntries(page.objects, mapTypes);
  const others = entries.length - 1;
  const places = new Map(entries.slice(0, others).map(({ name }, index) => [name, index]));
  const grid = new CellGrid({
    id: "slots",
    role: "img",
    "aria-label": "The page's slots, in order",
    onmouseleave: hideTooltip,
    onmousemove(event) {
      const slot = grid.cellUnder(event);
      if (slot < 0) hideTooltip();
      else showTooltip(event, page.objects[slot], `slot ${formatCount(slot)}`);
    },
  }, SLOTS_HEIGHT);
  const legend = html("ul", { class: "entries" }, entries.map(({ color, name, count }) =>
    count && legendEntry(color, name, formatCount(count))));
  fill(element, heading, html("div", { class: "beside" }, grid.element, legend));
  grid.draw(Uint8Array.from(page.objects, (name) => (places.has(name) ? places.get(name) : others)),
    entries.map((entry) => entry.color));
}
