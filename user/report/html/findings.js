// The answer first: the digest's figures, its rankings, and how far to trust them.
import { card, hint, html, percentWidth, sentence } from "./dom.js";
import { ESTIMATED, formatAmount } from "./units.js";
import { formatOf } from "./weights.js";

const PROGRAMS_QUOTED = 5;

export function tile(name, title, figure, details, sentences = []) {
  const [, number = figure, words] = figure.match(/^(.*%)( .*)/) || [];
  return html("div", { class: `tile ${name}` },
    html("h2", {}, title),
    html("strong", { class: !/\d/.test(figure) && "faint" },
      number, words && html("small", {}, words)),
    details.map((detail) => detail && html("p", {}, detail)), sentences.map(sentence));
}

// A verdict is on one program, so the tile of all processes quotes those of its programs.
function remarksOf(scope, told) {
  if (!scope.isAll) return told.remarks;
  const quoted = scope.scopes.filter(({ program }, row) => program === row).flatMap((program) =>
    program.tiles.filter(({ title, heap }) => title === told.title && heap === told.heap)
      .flatMap(({ remarks }) => remarks.filter(({ isWarning }) => isWarning))
      .map(({ text }) => ({ text: `${scope.titleOf(program)}: ${text}`, isWarning: true })));
  const more = quoted.splice(PROGRAMS_QUOTED).length;
  return [
    ...told.remarks.filter(({ isWarning }) => !isWarning), ...quoted,
    ...(more ? [{ text: `And ${more} more such.`, isWarning: true }] : []),
  ];
}

function tileOf(scope, told, closing) {
  const isNew = ({ text }) => !closing.some((other) => other.text === text);
  return tile(told.class, [told.title, told.heap].filter(Boolean).join(", "), told.figure,
    [told.details.filter(Boolean).join(" ")],
    [...told.qualifiers.filter(isNew), ...remarksOf(scope, told)]);
}

function rankButton(scope, ranking, rank, reveal) {
  const [name = "[unnamed]", ...callers] = rank.names.map((id) => scope.stacks.text(id));
  const view = ranking.of.views.find(({ metric, label }) =>
    metric === ranking.metric && label === ranking.heap);
  const certainty = view && view.sources
    .reduce((least, source) => Math.max(least, source.certainty), view.ranges ? ESTIMATED : 0);
  const amount = formatAmount(formatOf(scope.metrics[ranking.metric]), rank.value, certainty);
  const title = `${[name, ...callers].join(" ← ")}\n${amount}`;
  return html("button", { class: "site", title, onclick: () => reveal(ranking, name) },
    html("i", { style: { width: percentWidth(rank.share) } }),
    html("b", { class: ranking.ranks.some(({ range }) => range) && "ranged" },
      rank.figure, rank.range && html("span", { class: "faint" }, ` (${rank.range})`)),
    html("span", { class: "name" }, name,
      html("span", { class: "faint" }, callers.map((caller) => ` ← ${caller}`))));
}

function rankingList(scope, ranking, reveal) {
  const whose = [scope.isAll && scope.titleOf(ranking.of), ranking.heap && `${ranking.heap} heap`];
  return html("div", { class: "ranking" },
    html("h3", {}, whose.filter(Boolean).join(", "), ranking.title && hint(ranking.title)),
    ranking.ranks.map((rank) => rankButton(scope, ranking, rank, reveal)));
}

// `reveal` shows the callers of a function, in the view that a ranking is of.
export function findings(scope, reveal) {
  const closing = [...scope.notes, ...scope.closing];
  const calm = closing.filter(({ isWarning }) => !isWarning).map(({ text }) => text);
  if (scope.censuses.length) calm.push("The list of processes at the top has a census too.");
  const cards = scope.cards.map(({ id, title, note }) => {
    const lists = scope.rankings.filter((ranking) => ranking.card === id)
      .map((ranking) => rankingList(scope, ranking, reveal));
    const help = hint(note, scope.isAll && ", in the programs that matter most");
    return lists.length && card(id, title, help, html("div", { class: "rankings" }, lists));
  });
  return html("section", { id: "verdict", class: "column", "aria-label": "Verdict" },
    html("div", { id: "figures" }, scope.tiles.map((each) => tileOf(scope, each, closing))),
    html("div", { id: "caveats" },
      calm.length && hint(calm.join(" ")),
      closing.filter(({ isWarning }) => isWarning).map(sentence)),
    html("div", { id: "culprits" }, cards));
}
