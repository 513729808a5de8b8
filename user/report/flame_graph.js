// Zoom, search and tooltips for a flame graph. Names are a target's to choose, so they only ever
// pass through textContent.
"use strict";

(() => {
  const svg = document.documentElement;
  const graph = document.getElementById("graph");
  const [top, margin, rowHeight, glyphWidth, visibleMin] = numbers(graph.dataset.layout);
  const controlsWidth = 560;
  const boxes = readBoxes();
  const byElement = new Map(boxes.map((box) => [box.element, box]));
  let focus = boxes[0];

  function numbers(text) {
    return text.split(" ").map(Number);
  }

  // Boxes come in preorder, so a box's descendants are those from its index up to its end.
  function readBoxes() {
    const path = [];
    return Array.from(graph.children, (element, index) => {
      const [depth, start, share] = numbers(element.dataset.box);
      const [title, rect, label] = element.children;
      const [name, figures] = title.textContent.split("\n");
      const box = { element, rect, label, name, figures, depth, start, share, index };
      title.remove();
      path.length = depth;
      path.push(box);
      for (const holder of path) holder.end = index + 1;
      box.heap = path[2] && path[2].element.classList.contains("heap") ? path[2] : null;
      return box;
    });
  }

  function html(parent, tag, properties) {
    const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
    return parent.appendChild(Object.assign(element, properties));
  }

  function overlay(attributes) {
    const area = document.createElementNS(svg.namespaceURI, "foreignObject");
    for (const [name, value] of Object.entries(attributes)) area.setAttribute(name, value);
    return svg.appendChild(area);
  }

  const controlsArea = overlay({ y: 8, width: controlsWidth, height: 36 });
  const controls = html(controlsArea, "div", { id: "controls" });
  const matched = html(controls, "output", { id: "matched" });
  const query = html(controls, "input", {
    id: "search",
    type: "search",
    placeholder: "Search, or press /",
    ariaLabel: "Search for functions, by text or regular expression",
  });
  const reset = html(controls, "button", { id: "reset", textContent: "Reset" });
  const tooltipArea = overlay({ id: "tooltip-area", width: "100%", height: "100%" });
  const tooltip = html(tooltipArea, "div", { id: "tooltip", hidden: true });
  const tooltipName = html(tooltip, "b");
  const tooltipFigures = html(tooltip, "span");

  function fit(name, width) {
    const room = Math.floor((width - 8) / glyphWidth);
    if (name.length <= room) return name;
    return room < 3 ? "" : Array.from(name).slice(0, room - 1).join("") + "…";
  }

  function place(box, x, width) {
    box.rect.setAttribute("x", x);
    box.rect.setAttribute("width", width > 2 ? width - 1 : width);
    box.label.setAttribute("x", x + 4);
    box.label.textContent = fit(box.name, width);
  }

  function draw() {
    const pageWidth = Math.max(svg.clientWidth, 2 * margin + 1);
    const full = pageWidth - 2 * margin;
    let rows = 0;
    for (const box of boxes) {
      const caller = box.index < focus.index && box.end > focus.index;
      const inside = box.index >= focus.index && box.index < focus.end;
      const width = caller ? full : (box.share / focus.share) * full;
      const shown = caller || (inside && width >= visibleMin);
      box.element.setAttribute("display", shown ? "inline" : "none");
      if (!shown) continue;
      box.element.classList.toggle("caller", caller);
      place(box, margin + (caller ? 0 : ((box.start - focus.start) / focus.share) * full), width);
      rows = Math.max(rows, box.depth + 1);
    }
    // The rows to spare are for the tooltip of the lowest box.
    svg.setAttribute("height", top + (rows + 5) * rowHeight);
    controlsArea.setAttribute("x", pageWidth - margin - controlsWidth + 3);
    reset.disabled = focus === boxes[0] && !query.value;
  }

  // Names are full of brackets and stars, so the text itself always matches too.
  function matcher(text) {
    const plain = (name) => name.toLowerCase().includes(text.toLowerCase());
    try {
      const pattern = new RegExp(text, "i");
      return (name) => plain(name) || pattern.test(name);
    } catch {
      return plain;
    }
  }

  // Where heaps are drawn apart, a match is a share of its own heap, over all programs.
  function describeMatches(hits, unsearched) {
    const sum = (some) => some.reduce((total, box) => total + box.share, 0);
    const sampled = "sampled" in graph.dataset && hits.length > 0;
    const hedge = sampled ? `${unsearched ? "At least a" : "A"}bout ` : unsearched && "At least ";
    const percent = (share) => `${Number((share * 100).toPrecision(sampled ? 2 : 3))}%`;
    const names = [...new Set(hits.filter((box) => box.heap).map((box) => box.heap.name))];
    const shares = names.map((name) => {
      const inside = (box) => box.heap && box.heap.name === name;
      const whole = sum(boxes.filter((box) => box.heap === box && inside(box)));
      return `${percent(sum(hits.filter(inside)) / whole)} of the ${name.slice(1, -1)}`;
    });
    return `${hedge || ""}${shares.join(", ") || percent(sum(hits))} matched`;
  }

  function search() {
    const matches = matcher(query.value);
    const hits = [];
    let countedUpTo = 0;
    let unsearched = false;
    for (const box of boxes) {
      const slivers = box.element.classList.contains("slivers");
      const hit = query.value !== "" && box.depth > 0 && !slivers && matches(box.name);
      box.element.classList.toggle("match", hit);
      if (box.index < countedUpTo) continue;
      if (slivers) unsearched = true;
      if (hit) {
        hits.push(box);
        countedUpTo = box.end;
      }
    }
    matched.textContent = query.value && describeMatches(hits, unsearched);
    reset.disabled = focus === boxes[0] && !query.value;
  }

  function zoom(box) {
    focus = box;
    tooltip.hidden = true;
    draw();
  }

  function clear() {
    query.value = "";
    search();
    zoom(boxes[0]);
  }

  graph.addEventListener("click", (event) => zoom(byElement.get(event.target.closest("g"))));
  graph.addEventListener("mouseleave", () => (tooltip.hidden = true));
  graph.addEventListener("mousemove", (event) => {
    const box = byElement.get(event.target.closest("g"));
    const page = svg.getBoundingClientRect();
    tooltipName.textContent = box.name;
    tooltipFigures.textContent = box.figures;
    tooltip.hidden = false;
    const left = Math.min(event.clientX - page.left + 12, page.width - tooltip.offsetWidth - 8);
    tooltip.style.left = `${Math.max(left, 0)}px`;
    tooltip.style.top = `${event.clientY - page.top + 18}px`;
  });
  query.addEventListener("input", search);
  reset.addEventListener("click", clear);
  window.addEventListener("resize", draw);
  window.addEventListener("keydown", (event) => {
    const find = event.key === "f" && (event.ctrlKey || event.metaKey);
    if (event.key === "Escape") {
      clear();
    } else if (find || (event.key === "/" && event.target !== query)) {
      event.preventDefault();
      query.focus();
    }
  });

  for (const note of document.querySelectorAll(".still")) note.remove();
  svg.removeAttribute("viewBox");
  svg.setAttribute("width", "100%");
  draw();
})();
