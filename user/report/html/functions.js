// The tables of functions and of types.
import { html } from "./dom.js";
import { shareBar, sortableTable } from "./table.js";
import { formatCount } from "./units.js";
import { Tally } from "./weights.js";

// A function that calls itself counts once for each stack.
export function tallyNames(stacks, weights) {
  const rows = new Array(stacks.strings.length);
  for (const site of weights.sites) {
    for (let stack = site.stack; stack; stack = stacks.parents[stack]) {
      const id = stacks.nameId(stack);
      if (!rows[id]) {
        rows[id] = {
          name: stacks.name(stack), stack, own: new Tally(), total: new Tally(), last: null,
        };
      }
      if (rows[id].last !== site) rows[id].total.add(site);
      rows[id].last = site;
    }
    if (site.stack) rows[stacks.nameId(site.own)].own.add(site);
  }
  const all = rows.filter(Boolean);
  return {
    functions: all.filter((row) => !stacks.isType(row.stack)),
    types: all.filter((row) => stacks.isType(row.stack)),
  };
}

function nameColumn(title, showCallers) {
  const cell = ({ name }) =>
    html("button", { class: "name", title: name, onclick: () => showCallers(name) }, name);
  return { title, isText: true, class: "text wide", key: (row) => row.name, cell };
}

function amountColumn(title, help, part, weights) {
  const cell = ({ [part]: tally }) => tally.value > 0 && [
    weights.describeAmount(tally),
    html("span", { class: weights.ranges ? "share ranged" : "share" },
      weights.describeShare(tally)),
    shareBar(tally.value / weights.value),
  ];
  return { title, help, key: (row) => row[part].value, cell };
}

const SAMPLES_COLUMN = {
  title: "Samples",
  help: "The stacks behind the total. A share from few of them is rough.",
  key: (row) => row.total.samples,
  cell: (row) => formatCount(row.total.samples),
};

export function functionTable(stacks, rows, weights, showCallers) {
  const file = (row) => stacks.file(row.stack);
  return sortableTable("functions", [
    nameColumn("Function", showCallers),
    { title: "File", isText: true, class: "text faint", key: file, cell: file },
    amountColumn("Own", "Where it called the allocator or the collector itself", "own", weights),
    amountColumn("Total", "With all that it calls", "total", weights),
    SAMPLES_COLUMN,
  ], rows, 2);
}

export function typeTable(rows, weights, showCallers) {
  const columns = [nameColumn("Type", showCallers), amountColumn("Total", null, "total", weights)];
  return sortableTable("types", [...columns, SAMPLES_COLUMN], rows, 1);
}
