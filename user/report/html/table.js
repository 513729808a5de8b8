// A table that sorts by the heading that is pressed, and shows its rows a few at a time.
import { fill, html, percentWidth } from "./dom.js";
import { formatCount } from "./units.js";

const FIRST_TABLE_ROWS = 12;

// A column has a `title`, a row's `cell`, and perhaps its sort `key`, a `help` text and `isText`.
export function sortableTable(id, columns, rows, sortedBy) {
  const body = html("tbody");
  const more = html("button", { class: "more", onclick: showMore });
  const classOf = (column) => column.class || (column.isText ? "text" : "number");
  const headings = columns.map((column) =>
    html("th", { scope: "col", class: classOf(column), title: column.help },
      column.key ? html("button", { onclick: () => sortBy(column) }, column.title) : column.title));
  let order = {};
  let limit = FIRST_TABLE_ROWS;

  function drawRows() {
    const cells = (row) =>
      columns.map((each) => html("td", { class: classOf(each) }, each.cell(row)));
    fill(body, rows.slice(0, limit).map((row) => html("tr", {}, cells(row))));
    more.hidden = rows.length <= limit;
    more.textContent = `Show more of ${formatCount(rows.length)}`;
  }

  function showMore() {
    limit *= 4;
    drawRows();
  }

  function sortBy(column) {
    const ascending = order.column === column ? !order.ascending : Boolean(column.isText);
    const compare = (a, b) => (a < b ? -1 : Number(a > b));
    order = { column, ascending };
    rows.sort((a, b) => compare(column.key(a), column.key(b)) * (ascending ? 1 : -1));
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[columns.indexOf(column)]
      .setAttribute("aria-sort", ascending ? "ascending" : "descending");
    drawRows();
  }

  sortBy(columns[sortedBy]);
  const table = html("table", {}, html("thead", {}, html("tr", {}, headings)), body);
  return html("div", { id, class: "table" }, table, more);
}

export function shareBar(share) {
  return html("span", { class: "bar" }, html("i", { style: { width: percentWidth(share) } }));
}
