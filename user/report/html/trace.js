// The page for traced processes: the verdict, the stacks, the timeline and the pauses.
import { Explorer } from "./explorer.js";
import { pauseCard } from "./pauses.js";
import { Timeline } from "./timeline.js";
import { verdict } from "./verdict.js";

export class TraceView {
  constructor(scope, metricName) {
    const explorer = new Explorer(scope, metricName);
    Object.assign(this, { explorer, query: explorer.query, timeline: new Timeline(scope) });
    this.elements = [
      verdict(scope, (name, metric) => explorer.reveal(name, metric)),
      explorer.card, this.timeline.element, scope.kinds.size && pauseCard(scope), explorer.tables,
    ];
  }

  draw() {
    this.timeline.draw();
  }
}
