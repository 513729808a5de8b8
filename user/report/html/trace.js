// The page for traced processes: the findings, the stacks, the timeline and the pauses.
import { Explorer } from "./explorer.js";
import { findings } from "./findings.js";
import { pauseCard } from "./pauses.js";
import { Timeline } from "./timeline.js";

export class TraceView {
  constructor(scope, metricName, reveal) {
    const explorer = new Explorer(scope, metricName);
    Object.assign(this, { explorer, query: explorer.query, timeline: new Timeline(scope) });
    this.elements = [
      findings(scope, reveal),
      explorer.card, this.timeline.element, scope.kinds.size && pauseCard(scope), explorer.tables,
    ];
  }

  draw() {
    this.timeline.draw();
  }
}
