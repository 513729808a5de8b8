// Builds elements. Names are a target's to choose, so text only ever becomes text nodes.

// Attributes named on… are listeners, and `style` is an object. What is false or null is left out.
function dress(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

export function html(tag, attributes = {}, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function card(id, title, controls, ...body) {
  const heading = html("header", {}, html("h2", {}, title), controls);
  return html("section", { id, class: "card", "aria-label": title }, heading, body);
}

export function hint(...text) {
  return html("p", { class: "hint" }, text);
}

export function warning(...text) {
  return html("p", { class: "warning" }, text);
}

// One of the digest's.
export function sentence({ text, isWarning }) {
  return isWarning ? warning(text) : hint(text);
}

export function percentWidth(share) {
  return `${100 * share}%`;
}

// Buttons of which one is pressed. `choices` are [value, label].
export function switcher(id, label, choices, choose) {
  const buttons = choices.map(([value, text]) =>
    html("button", { value, onclick: () => choose(value) }, text)
  );
  const element = html("div", { id, class: "switch", role: "group", "aria-label": label }, buttons);
  const press = (value) => {
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === value);
  };
  return { element, press };
}

export function hideTooltip() {
  document.getElementById("tooltip").hidden = true;
}

export function showTooltip(event, title, ...lines) {
  const tooltip = document.getElementById("tooltip");
  fill(tooltip, html("b", {}, title), lines.map((line) => line && html("div", {}, line)));
  tooltip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const left = Math.min(event.clientX + 14, clientWidth - tooltip.offsetWidth - 8);
  const below = event.clientY + 18;
  const fits = below + tooltip.offsetHeight < clientHeight;
  tooltip.style.left = `${Math.max(left, 0)}px`;
  tooltip.style.top = `${fits ? below : event.clientY - tooltip.offsetHeight - 10}px`;
}

// Calls the handler of a key, unless the browser has a use for the combination.
export function onKeys(handlers) {
  return (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !handlers[event.key]) return;
    event.preventDefault();
    handlers[event.key]();
  };
}
