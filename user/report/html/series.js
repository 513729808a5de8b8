// The curves of the timeline. A lane has a title and curves of one unit, as [offset, value] points.
import { processLabel } from "./scope.js";
import { COUNTED, ESTIMATED, formatSize, isKnown, maxOf } from "./units.js";

const CURVES_MAX = 6;

function pointsOf(table, column) {
  return table ? table.time_ns.map((time, row) => [time, table[column][row]]) : [];
}

function sizeCurves(process, scope) {
  const live = process.allocations.filter((heap) => heap.live).map((heap) => ({
    label: `live on the ${heap.runtime} heap`,
    points: pointsOf(heap.live.series, "bytes"),
    certainty: heap.live.bytes_error > 0 ? ESTIMATED : COUNTED,
  }));
  return [
    { label: "RSS", points: pointsOf(process.rss, "bytes"), certainty: COUNTED },
    { label: "heap after GC", points: afterCollections(process, scope), certainty: COUNTED },
    ...live,
  ];
}

function afterCollections(process, { recording }) {
  const { timeline } = recording;
  const place = recording.processes.indexOf(process);
  return (timeline.live_bytes || []).flatMap((bytes, row) =>
    (timeline.process[row] === place && isKnown(bytes)
      ? [[timeline.start_ns[row] + timeline.length_ns[row], bytes]]
      : []));
}

function rateCurves(process) {
  return process.allocations.map((heap) => {
    const totals = pointsOf(heap.series, "bytes");
    return {
      label: `on the ${heap.runtime} heap`,
      points: totals.slice(1).map(([time, bytes], before) => [
        time, Math.max(bytes - totals[before][1], 0) * 1e9 / Math.max(time - totals[before][0], 1),
      ]),
      certainty: heap.estimated ? ESTIMATED : COUNTED,
    };
  });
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
  return [
    laneOf(scope, "Allocation rate", (bytes, digits) => `${formatSize(bytes, digits)}/s`,
      rateCurves),
    laneOf(scope, "Heap size", formatSize, sizeCurves),
  ].filter((lane) => lane.curves.length);
}
