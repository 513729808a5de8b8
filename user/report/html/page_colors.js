// How the map colours a page. A scheme has the `entries` of its legend, and a page's `indexOf`.
import { OTHER_COLOR, TYPE_COLORS } from "./swatches.js";
import { isKnown } from "./units.js";

export const EMPTY_ENTRY = { name: "empty", color: "#8a857c38" };
export const GARBAGE_ENTRY = { name: "garbage", color: "#7a3b3b" };
const UNKNOWN_ENTRY = { name: "unknown", color: "#8a857c88" };

// The first ends where the summary's "nearly empty" does.
const OCCUPANCIES = [
  { most: 0.25, name: "nearly empty: up to 25%", color: "#e0592b" },
  { most: 0.5, name: "up to 50%", color: "#f0b65c" },
  { most: 0.75, name: "up to 75%", color: "#9cc7e8" },
  { most: 0.9, name: "up to 90%", color: "#5b9fdf" },
  { most: Infinity, name: "over 90%", color: "#2f6cb8" },
];

export function isObject(slot) {
  return slot !== "empty" && slot !== "garbage";
}

// Pairs of a name and how often it comes, the commonest first.
export function countNames(names) {
  const counts = new Map();
  for (const name of names) counts.set(name, (counts.get(name) || 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

// A recording may give only the slots. Null if it does not tell.
export function occupancyOf(page) {
  if (isKnown(page.live_bytes) && page.bytes > 0) return page.live_bytes / page.bytes;
  return page.objects.length ? page.objects.filter(isObject).length / page.objects.length : null;
}

export function mainTypeOf(page) {
  if (page.type || !page.objects.length) return page.type;
  const [[name] = ["empty"]] = countNames(page.objects.filter(isObject));
  return name;
}

export function occupancyScheme() {
  return {
    entries: [...OCCUPANCIES, EMPTY_ENTRY, UNKNOWN_ENTRY],
    indexOf(page) {
      const share = occupancyOf(page);
      if (share > 0) return OCCUPANCIES.findIndex(({ most }) => share <= most);
      return OCCUPANCIES.length + Number(share === null);
    },
  };
}

export function typeScheme(pages) {
  const types = countNames(pages.map(mainTypeOf).filter((name) => name && isObject(name)))
    .slice(0, TYPE_COLORS.length)
    .map(([name], index) => ({ name, color: TYPE_COLORS[index] }));
  const places = new Map(types.map(({ name }, index) => [name, index]));
  ["empty", "garbage", null].forEach((name, index) => places.set(name, types.length + 1 + index));
  return {
    types,
    entries: [
      ...types, { name: "other types", color: OTHER_COLOR }, EMPTY_ENTRY, GARBAGE_ENTRY,
      UNKNOWN_ENTRY,
    ],
    indexOf(page) {
      const name = mainTypeOf(page);
      return places.has(name) ? places.get(name) : types.length;
    },
  };
}

export function pageHolds(page, name) {
  return page.type === name || page.objects.includes(name);
}

// Only the pages with that type keep their colour.
export function narrowedScheme(scheme, name) {
  return {
    entries: [...scheme.entries, { name: "type not seen", color: "#8a857c1c" }],
    indexOf: (page) => (pageHolds(page, name) ? scheme.indexOf(page) : scheme.entries.length),
  };
}
