// All that is known of one pause, and the stack that set it off.
import { hint, html } from "./dom.js";
import { kindLabel } from "./pauses.js";
import { processLabel } from "./scope.js";
import { formatCount, formatDuration, formatInstant, formatSize, isKnown } from "./units.js";

export function pauseTime(scope, pause) {
  const { unix } = scope.recording.start;
  return unix ? formatInstant(unix, pause.start_ns) : `after ${formatDuration(pause.start_ns)}`;
}

function pauseFacts(scope, pause) {
  const inside = pause.length_ns - pause.own_ns;
  return [
    pauseTime(scope, pause),
    scope.processes.length > 1 && processLabel(pause.process),
    `thread ${pause.tid}`,
    inside > 0 && `${formatDuration(inside)} of it in pauses inside it`,
    isKnown(pause.cpu_ns) && `${formatDuration(pause.cpu_ns)} on the CPU`,
    pause.throttled_ns > 0 && "its cgroup was throttled",
    isKnown(pause.stop_ns) && `${formatDuration(pause.stop_ns)} to stop the threads`,
    isKnown(pause.copied_bytes) && `${formatSize(pause.copied_bytes)} copied`,
    isKnown(pause.collected_objects) && `${formatCount(pause.collected_objects)} objects collected`,
    isKnown(pause.live_bytes) && `${formatSize(pause.live_bytes)} live after`,
  ].filter(Boolean);
}

export function pauseDetail(scope, pause) {
  const { stacks } = scope;
  const frames = stacks.path(pause.stack).map((stack) =>
    html("li", {}, html("span", { class: "name" }, stacks.name(stack)), " ",
      html("span", { class: "faint" },
        stacks.place(stack), stacks.isInlined(stack) && " inlined")));
  return [
    html("h3", {}, html("b", {}, formatDuration(pause.length_ns)), " ",
      kindLabel(scope.kindStyles.get(pause.kind))),
    hint(pauseFacts(scope, pause).join(" · ")),
    frames.length
      ? html("ol", { class: "stack", tabindex: 0, "aria-label": "Its stack, leaf first" }, frames)
      : hint("No stack was taken of this pause. The larger dots have one."),
  ];
}
