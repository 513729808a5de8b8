// The answer first: the figures, who is behind them, and how far to trust them.
import { card, hint, html, percentWidth, warning } from "./dom.js";
import { figureTiles } from "./figures.js";
import { METRICS, Tally, weigh } from "./metrics.js";
import { liveCertainty, notesOf } from "./scope.js";
import { describeAmount, describeShare } from "./share.js";
import { ESTIMATED, SHARES_ONLY, formatDuration, formatSize, isKnown, sumOf } from "./units.js";

const SITES_SHOWN = 5;
const SITE_FRAMES = 3;
const VERDICTS_SHOWN = 5;

// Stacks that begin with the same few names above the allocator are one site, as in the summary.
function topSites(stacks, weights) {
  const sites = new Map();
  for (const site of weights.sites) {
    const path = stacks.path(stacks.site(site.stack), SITE_FRAMES);
    const key = path.map((stack) => stacks.nameId(stack)).join();
    if (!sites.has(key)) sites.set(key, Object.assign(new Tally(), { path }));
    sites.get(key).add(site);
  }
  return [...sites.values()].sort((a, b) => b.value - a.value).slice(0, SITES_SHOWN);
}

function siteCard(scope, reveal, { id, title, metricName, note }) {
  const { stacks } = scope;
  const weights = weigh(scope, METRICS[metricName]);
  const rows = topSites(stacks, weights).map((site) => {
    const [name = "[unnamed]", ...callers] = site.path.map((stack) => stacks.name(stack));
    const share = site.value / weights.value;
    const amount = describeAmount(site, weights);
    const figure = metricName === "growth" ? amount : describeShare(site, weights);
    const help = `${[name, ...callers].join(" ← ")}\n${amount}`;
    return html("button", { class: "site", title: help, onclick: () => reveal(name, metricName) },
      html("i", { style: { width: percentWidth(share) } }),
      html("b", { class: weights.variance > 0 && "ranged" }, figure),
      html("span", { class: "name" }, name,
        html("span", { class: "faint" }, callers.map((caller) => ` ← ${caller}`))));
  });
  const unsure = weights.certainty === SHARES_ONLY && "a total is unknown, so shares are rough";
  return rows.length && card(id, title, hint(unsure || note), rows);
}

// The words of the summary on each live heap. One doubt holds back every all-clear.
function leakVerdicts({ recording, words, processes }, leaking) {
  const chosen = new Set(processes);
  const all = recording.processes.flatMap((process, row) =>
    (chosen.has(process) && words.liveVerdicts[row]) || []);
  const texts = (list) => [...new Set(list.map(({ text }) => text))].slice(0, VERDICTS_SHOWN);
  const doubts = all.filter(({ clear }) => !clear);
  return { clear: leaking || doubts.length ? [] : texts(all), doubts: texts(doubts) };
}

function caveatsOf(scope) {
  const { recording, words, processes, heaps, lives } = scope;
  const givenUp = lives.map((live) => live.given_up_ns).find(isKnown);
  const unfollowed = sumOf(lives, (live) => live.unfollowed_bytes);
  return [
    ...notesOf(recording, processes),
    heaps.some((heap) => heap.estimated) &&
      `Figures marked ≈ are estimates. ${words.exactFigures}`,
    lives.some((live) => liveCertainty(live) === ESTIMATED) &&
      "Live bytes are estimated from samples.",
    isKnown(givenUp) && `Live bytes are as of ${formatDuration(givenUp)}, when following stopped.`,
    unfollowed > 0 && `Blocks of ${formatSize(unfollowed, 2)} could not be followed.`,
    ...words.losses,
  ].filter(Boolean);
}

function trustNote(scope, leaking) {
  const { recording, words } = scope;
  const { clear, doubts } = leakVerdicts(scope, leaking);
  const calm = [
    recording.recordings > 1 && `Merged from ${recording.recordings} recordings.`,
    recording.processes.some((process) => process.census) &&
      "The list of processes at the top has a census too.",
    ...clear,
    words.overhead,
    words.nothingLost && "Nothing lost.",
  ].filter(Boolean);
  return html("div", { id: "caveats" },
    calm.length && hint(calm.join(" ")),
    [...doubts, ...caveatsOf(scope)].map((sentence) => warning(sentence)));
}

// `reveal` shows the callers of a function, by a metric.
export function verdict(scope, reveal) {
  const [leaks, ...others] = [
    { id: "leaks", title: "Suspected leaks", metricName: "growth", note: "live bytes keep rising" },
    { id: "sites", title: "Top sites", metricName: "alloc-bytes", note: "by allocated bytes" },
    { id: "touches", title: "New memory", metricName: "fault-bytes", note: "who first touches it" },
  ].map((list) => siteCard(scope, reveal, list));
  return html("section", { id: "verdict", class: "column", "aria-label": "Verdict" },
    figureTiles(scope), trustNote(scope, leaks), html("div", { id: "culprits" }, leaks, others));
}
