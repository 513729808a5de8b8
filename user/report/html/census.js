// The page for one census: its figures, its series, its types and its pages.
import { CensusSeries } from "./census_series.js";
import { TypeCard, classCard, sparseCard } from "./census_tables.js";
import { hint, html, sentence } from "./dom.js";
import { tile } from "./findings.js";
import { PageMap } from "./page_map.js";
import {
  formatCount, formatDuration, formatPercent, formatSize, isKnown, maxOf, plural,
} from "./units.js";

function censusTiles({ census, pages }, free) {
  const { includes_garbage: withGarbage, series } = census;
  const lost = census.heap_bytes > 0 && isKnown(census.fragmented_bytes);
  return html("div", { id: "figures" },
    tile("live", withGarbage ? "In use, garbage included" : "Live", formatSize(census.bytes),
      [`${plural(census.objects, "object")} of ${plural(census.types.length, "type")}`]),
    tile("heap", "Heap", formatSize(census.heap_bytes), [
      `${withGarbage ? "known " : ""}garbage: ${formatSize(census.garbage_bytes)}, free: ${free}`,
    ]),
    tile("fragmented", "Lost to fragmentation", formatSize(census.fragmented_bytes), [
      lost && `${formatPercent(census.fragmented_bytes / census.heap_bytes)} of the heap`,
      pages && isKnown(census.sparse_pages) && `${formatCount(census.sparse_pages)} of ${
        plural(pages.length + census.omitted_pages, "page")} nearly empty`,
    ]),
    tile("held", "Process held for", formatDuration(census.held_ns), [
      series && `at most ${formatDuration(maxOf(series.held_ns, Number))} in ${
        plural(series.held_ns.length, "census", "censuses")}`,
    ]));
}

export class CensusView {
  // `told` is what the digest says of it.
  constructor({ recording, closing }, told) {
    const process = recording.processes[told.process];
    const { census, pages } = process;
    const caveats = [...told.sentences, ...told.notes, ...closing]
      .filter(({ isWarning }) => isWarning);
    const hasSeries = census.series && census.series.time_ns.length > 1;
    this.series = hasSeries ? new CensusSeries(census.series, recording.strings) : null;
    this.map = pages && pages.length ? new PageMap(pages, told.omissions) : null;
    const reveal = this.map && ((name) => this.map.reveal(name));
    const types = new TypeCard(census, reveal);
    this.query = types.query;
    this.elements = [
      html("section", { id: "verdict", class: "column", "aria-label": "Verdict" },
        censusTiles(process, told.free),
        html("div", { id: "caveats" },
          hasSeries && hint("All but the chart is of the last census."),
          caveats.map(sentence))),
      this.series && this.series.element,
      types.element,
      this.map && this.map.element,
      html("div", { id: "waste" }, classCard(census), sparseCard(census, reveal)),
    ];
  }

  // It needs its width, so it is called once the elements are on the page.
  draw() {
    if (this.series) this.series.draw();
    if (this.map) this.map.draw();
  }
}
