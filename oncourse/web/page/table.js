// The goal's table, and the typed result. Each value opens its evidence.

import { download, windowOf } from "./api.js";
import { h } from "./dom.js";
import { Form } from "./forms.js";
import { paged, pager, searchBox } from "./paging.js";
import { card, empty, loaded } from "./parts.js";
import { adjust, here, toSheet } from "./place.js";

const ROWS = 50;

export function tableCard(run) {
  const { search, sort, descending, offset } = here();
  const chosen = { search, sort, descending };
  const form = new Form(run, "table");
  const save = () => download(run, "table.csv", chosen, `${run.id}-table.csv`);
  const button = form.button(search ? "Download these rows" : "Download CSV", save);
  const tools = h("div.buttons", null, searchBox("Filter rows"), button);
  const view = (found) => {
    const hasNotes = found.items.some(({ note }) => note);
    const head = h("tr", null, found.headings.map(heading), hasNotes && h("th", null, "note"));
    const rows = found.items.map((each) => row(each, hasNotes));
    const table = h("table", null, h("thead", null, head), h("tbody", null, rows));
    return [
      search && h("p.facts.printed", null, `Only the rows that match “${search}”.`),
      pager(found, ROWS),
      h("div.scroll", { tabindex: 0 }, table),
      !found.total && empty("Nothing matches."),
    ];
  };
  const rows = windowOf(run, "table", { ...chosen, offset, limit: ROWS });
  return h("div.goal-table", null, card("Rows", tools, form.error, loaded(rows, view)));
}

function heading(name, column) {
  const { sort, descending } = here();
  const order = sort === `${column}` && (descending ? "descending" : "ascending");
  const onclick = () => adjust({ sort: column, descending: order === "ascending" || null, offset: null });
  return h("th", { "aria-sort": order, scope: "col" }, h("button", { onclick }, name));
}

function row({ item, cells, note, subgoal }, hasNotes) {
  const value = ({ text, finding, piece }, index) => [
    index > 0 && h("em", null, " or "),
    h("a", { href: toSheet("finding", finding, piece) }, text),
  ];
  const cell = (values) => h("td", { dir: "auto" }, values.length ? values.map(value) : "—");
  return h("tr", { key: item }, [
    h("th", { scope: "row", dir: "auto" }, item),
    cells.map(cell),
    hasNotes && h("td", null, note && h("a.warning", { href: toSheet("subgoal", subgoal) }, note)),
  ]);
}

export function outputValues(run) {
  const rests = (id) => h("a.cite", { href: toSheet("finding", id) }, id);
  const entry = ({ path, value, findings }) => [
    h("dt.id", null, path),
    h("dd", { dir: "auto" }, typeof value === "string" ? value : JSON.stringify(value), " ", findings?.map(rests)),
  ];
  const options = { size: ROWS, name: "values", none: "A required value has no evidence, so there is none." };
  return paged(run, "output", options, (all) => h("dl", null, all.map(entry)));
}
