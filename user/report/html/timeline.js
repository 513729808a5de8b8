// Pauses, allocation rate and heap size on one axis of time, which can be zoomed.
import { card, fill, hideTooltip, hint, html, onKeys, showTooltip, warning } from "./dom.js";
import { pauseDetail, pauseTime } from "./pause_detail.js";
import { kindLabel } from "./pauses.js";
import { PausePlot, curvePlot, timeAt, timeAxis } from "./plots.js";
import { kindsOf, pauseAt } from "./scope.js";
import { lanesOf } from "./series.js";
import { formatAmount, formatCount, formatDuration, plural, sumOf } from "./units.js";

const DRAG_MIN = 6;
const SPAN_MIN_NS = 1e4;

function pausesOf(scope) {
  const { timeline: table, processes } = scope.recording;
  const chosen = new Set(scope.processes);
  const styles = processes.map((process) =>
    chosen.has(process) && kindsOf(process).map((kind) => scope.kindStyles.get(kind)));
  const rows = new Int32Array(table.process.length);
  let [count, shortest, longest] = [0, Infinity, 0];
  for (let row = 0; row < rows.length; row++) {
    if (!styles[table.process[row]]) continue;
    rows[count++] = row;
    shortest = Math.min(shortest, table.length_ns[row]);
    longest = Math.max(longest, table.length_ns[row]);
  }
  const styleOf = (row) => styles[table.process[row]][table.kind[row]];
  const at = (row) => pauseAt(table, row, processes[table.process[row]]);
  return { table, rows: rows.subarray(0, count), shortest, longest, styleOf, at };
}

function legend(title, entries, note) {
  const items = entries.map((entry) => html("span", {}, entry));
  return html("div", { class: "legend" }, html("b", {}, title), items, note && hint(note));
}

function curveLegend(lane) {
  const entries = lane.curves.map(({ label, certainty }, index) =>
    [html("i", { class: `dash c${index}` }), label, certainty && " (estimated)"]);
  return legend(lane.title, entries, lane.omitted && `and ${formatCount(lane.omitted)} lower`);
}

export class Timeline {
  constructor(scope) {
    Object.assign(this, { scope, pauses: pausesOf(scope), lanes: lanesOf(scope), dragFrom: null });
    const { rows, table } = this.pauses;
    if (!rows.length && !this.lanes.length && !scope.longest.length) return;
    const from = Math.min(scope.startNs, rows.length ? table.start_ns[rows[0]] : Infinity);
    const to = Math.max(scope.endNs, rows.length ? table.start_ns[rows[rows.length - 1]] : from);
    this.whole = { from, to: Math.max(to, from + SPAN_MIN_NS) };
    this.span = { ...this.whole, width: 0 };
    this.build();
    if (scope.longest.length) this.select(scope.longest[0]);
    else this.detail.hidden = true;
  }

  build() {
    const { scope } = this;
    const counted = sumOf([...scope.kinds.values()].flat(), (kind) => kind.count);
    const omitted = counted - this.pauses.rows.length;
    this.band = html("div", { id: "band", hidden: true });
    this.detail = html("div", { id: "pause", "aria-live": "polite" });
    this.reset = html("button", { id: "whole", onclick: () => this.zoom(this.whole) }, "Reset");
    this.buttons = scope.longest.map((pause) =>
      html("button", { onclick: () => this.select(pause) },
        html("b", {}, formatDuration(pause.length_ns)),
        html("span", {}, kindLabel(scope.kindStyles.get(pause.kind))),
        html("span", { class: "faint" }, `at ${formatDuration(pause.start_ns)}`)));
    this.plots = html("div", {
      id: "plots",
      tabindex: 0,
      role: "application",
      "aria-label": "Timeline. Plus and minus zoom, left and right pan, up and down pick a pause.",
      onmousedown: (event) => event.button === 0 && this.startDrag(event),
      onmousemove: (event) => this.dragFrom === null && this.hover(event),
      onmouseleave: hideTooltip,
      onkeydown: onKeys({
        "+": () => this.scale(0.5),
        "=": () => this.scale(0.5),
        "-": () => this.scale(2),
        "ArrowLeft": () => this.pan(-0.25),
        "ArrowRight": () => this.pan(0.25),
        "ArrowUp": () => this.step(-1),
        "ArrowDown": () => this.step(1),
        "Escape": () => this.zoom(this.whole),
      }),
    });
    const help = hint(this.pauses.rows.length && "Click a pause for its stack. ", "Drag to zoom.");
    const longest = html("div", { id: "longest" }, html("h3", {}, "Longest pauses"), this.buttons);
    this.element = card("timeline", "Timeline",
      [help, html("span", { class: "spacer" }), this.reset],
      omitted > 0 && warning(`Only the latest and the longest pauses are kept: the timeline omits ${
        plural(omitted, "pause")}, so it looks emptier than it was. All other figures count them.`),
      this.plots,
      html("div", { class: "beside" }, this.buttons.length && longest, this.detail));
  }

  // It needs its width, so it is called once the element is on the page.
  draw() {
    if (!this.element) return;
    const span = Object.assign(this.span, { width: Math.max(this.plots.clientWidth, 200) });
    this.pausePlot = this.pauses.rows.length ? new PausePlot(span, this.pauses) : null;
    this.curvePlots = this.lanes.map((lane) => curvePlot(span, lane));
    const kinds = [...this.scope.kinds.keys()].map(kindLabel);
    fill(this.plots,
      this.pausePlot &&
        [legend("Pauses", kinds, "Larger dots have a stack."), this.pausePlot.element],
      this.lanes.map((lane, index) => [curveLegend(lane), this.curvePlots[index]]),
      timeAxis(span), this.band);
    this.plots.hidden = !this.pausePlot && !this.lanes.length;
    this.reset.disabled = span.from === this.whole.from && span.to === this.whole.to;
    if (this.pausePlot && this.selected) this.pausePlot.mark(this.selected);
  }

  select(pause) {
    const same = (other) => other.process === pause.process && other.tid === pause.tid &&
      other.start_ns === pause.start_ns && other.kind === pause.kind;
    this.selected = pause;
    this.buttons.forEach((button, index) =>
      button.setAttribute("aria-pressed", same(this.scope.longest[index])));
    fill(this.detail, pauseDetail(this.scope, pause)).hidden = false;
    if (this.pausePlot) this.pausePlot.mark(pause);
  }

  // To the next longer or shorter pause in view.
  step(direction) {
    if (!this.pausePlot || !this.pausePlot.shown.length) return;
    const { start_ns: starts, length_ns: lengths } = this.pauses.table;
    const rows = this.pausePlot.shown.slice().sort((a, b) => lengths[b] - lengths[a]);
    const { start_ns: start, length_ns: length } = this.selected || {};
    const place = rows.findIndex((row) => starts[row] === start && lengths[row] === length);
    this.select(this.pauses.at(rows[Math.min(Math.max(place + direction, 0), rows.length - 1)]));
  }

  zoom({ from, to }) {
    const length = Math.max(to - from, SPAN_MIN_NS);
    const start = Math.max(Math.min(from, this.whole.to - length), this.whole.from);
    Object.assign(this.span, { from: start, to: Math.min(start + length, this.whole.to) });
    this.draw();
  }

  // Around the selected pause, if it is in view.
  scale(factor) {
    const { from, to } = this.span;
    const time = this.selected ? this.selected.start_ns : NaN;
    const pivot = time >= from && time <= to ? time : (from + to) / 2;
    this.zoom({ from: pivot - (pivot - from) * factor, to: pivot + (to - pivot) * factor });
  }

  pan(share) {
    const { from, to } = this.span;
    this.zoom({ from: from + (to - from) * share, to: to + (to - from) * share });
  }

  pointerX(event) {
    return event.clientX - this.plots.getBoundingClientRect().left;
  }

  pauseUnder(event) {
    if (!this.pausePlot) return null;
    const y = event.clientY - this.pausePlot.element.getBoundingClientRect().top;
    const row = this.pausePlot.rowNear(this.pointerX(event), y);
    return row < 0 ? null : this.pauses.at(row);
  }

  startDrag(down) {
    const ends = (event) => [this.dragFrom, this.pointerX(event)].sort((a, b) => a - b);
    const move = (event) => {
      const [left, right] = ends(event);
      Object.assign(this.band.style, { left: `${left}px`, width: `${right - left}px` });
      this.band.hidden = right - left < DRAG_MIN;
      hideTooltip();
    };
    const drop = (event) => {
      const [left, right] = ends(event);
      const pause = this.pauseUnder(event);
      window.removeEventListener("mousemove", move);
      this.dragFrom = null;
      this.band.hidden = true;
      if (right - left >= DRAG_MIN) {
        this.zoom({ from: timeAt(this.span, left), to: timeAt(this.span, right) });
      } else if (pause) {
        this.select(pause);
      }
    };
    this.dragFrom = this.pointerX(down);
    window.addEventListener("mousemove", move);
    window.addEventListener("mouseup", drop, { once: true });
  }

  hover(event) {
    const pause = this.pauseUnder(event);
    const lane = this.lanes[this.curvePlots.findIndex((plot) => plot.contains(event.target))];
    this.plots.classList.toggle("aimed", Boolean(pause));
    if (pause) {
      const { label } = this.scope.kindStyles.get(pause.kind);
      showTooltip(event, `${formatDuration(pause.length_ns)} ${label}`,
        pauseTime(this.scope, pause));
    } else if (lane) {
      const time = timeAt(this.span, this.pointerX(event));
      const lines = lane.curves.map(({ label, points, certainty }) => {
        const point = time >= points[0][0] && points.find(([when]) => when >= time);
        return point && `${label}: ${formatAmount(lane.format, point[1], certainty)}`;
      });
      showTooltip(event, `${lane.title} at ${formatDuration(time)}`, ...lines);
    } else {
      hideTooltip();
    }
  }
}
