// Colours that stand for types. A canvas cannot follow the theme, so these suit both.
import { html } from "./dom.js";

export const TYPE_COLORS = [
  "#3b86d9", "#e0792b", "#23a380", "#b565d6", "#d94f70", "#c9b22e", "#45bfd4", "#96613d", "#86bd4b",
];
export const OTHER_COLOR = "#8a857c";

// The name may be cut short, so its title has all of it.
export function legendEntry(color, name, figure) {
  return html("li", { title: name },
    html("i", { class: "swatch", style: { background: color } }),
    html("span", { class: "name" }, name), figure && html("b", {}, figure));
}
