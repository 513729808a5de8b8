// The curves of the timeline. A lane has a title and curves of one unit, as [offset, value] points.
import { heapsOf, liveCertainty, processLabel } from "./scope.js";
import { formatSize, maxOf } from "./units.js";

const CURVES_MAX = 6;

function pointsOf(table, column) {
  return table ? table.time_ns.map((time, row) => [time, table[column][row]]) : [];
}

function sizeCurves(process) {
  return heapsOf(process).filter((heap) => heap.live).map(({ runtime, live }) => ({
    label: `live on the ${runtime} heap`,
    points: pointsOf(live.series, "bytes"),
    certainty: liveCertainty(live),
  }));
}

// Each process has curves of its own, and the highest are kept.
function laneOf(scope, title, format, find) {
  const curves = scope.processes
    .flatMap((process) => find(process, scope).map((curve) => ({
      ...curve,
      label: scope.processes.length > 1 ? `${processLabel(process)}: ${curve.label}` : curve.label,
      highest: maxOf(curve.points, ([, value]) => value),
    })))
    .filter((curve) => curve.highest > 0)
    .sort((a, b) => b.highest - a.highest);
  const omitted = Math.max(curves.length - CURVES_MAX, 0);
  return { title, format, curves: curves.slice(0, CURVES_MAX), omitted };
}

export function lanesOf(scope) {
  return [laneOf(scope, "Heap size", formatSize, sizeCurves)].filter((lane) => lane.curves.length);
}
