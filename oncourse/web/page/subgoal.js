// One subgoal: its task, its items, its attempts, and what came of them.

import { live } from "./api.js";
import { finding, refusal } from "./claims.js";
import { h } from "./dom.js";
import { itemTiles } from "./graph.js";
import { paged, stateChips } from "./paging.js";
import { definitions, facts, loaded, pill, section, subgoalLink } from "./parts.js";
import { to, toSheet } from "./place.js";
import { outcomeOf } from "./timeline.js";
import { moment, number, sum } from "./words.js";

const ITEMS = 30;
const ATTEMPTS = 20;
const CLAIMS = 10;

export function subgoalSheet(run, place) {
  const view = ({ items: [subgoal] }) => [
    h("p.status", null, pill(subgoal.status), subgoal.next && `Next: ${subgoal.next}`),
    about(subgoal),
    sum(subgoal.items) ? items(run, subgoal, place) : attempts(run, subgoal),
    claims(run, subgoal, "findings", "Findings", finding),
    claims(run, subgoal, "rejected", "Refused", refusal),
  ];
  const reply = live(run, "subgoals", { id: place.id });
  return { title: `Subgoal ${place.id}`, body: loaded(reply, view) };
}

function about({ task, done_when: doneWhen, after, parent, serves, executor, failure }) {
  return definitions([
    ["Task", task],
    ["Done when", doneWhen || null],
    ["Item of", parent && subgoalLink(parent)],
    ["After", after.length ? after.map((id) => [subgoalLink(id), " "]) : null],
    ["Criteria", serves?.join(", ") ?? "all"],
    ["Executor", executor],
    ["Last setback", failure],
  ]);
}

function items(run, { id, items: counts }, { state }) {
  const options = { size: ITEMS, name: "from", subgoal: id, status: state };
  const chips = stateChips(counts, "state", "from");
  return section("Items", chips, paged(run, "subgoals", options, itemTiles));
}

function attempts(run, { id }) {
  const row = ({ attempt, outcome, kept, refused, start }) =>
    h("a.line", { key: attempt, href: toSheet("attempt", id, attempt) }, [
      h("b", null, `Attempt ${attempt}`),
      pill(outcome, outcomeOf(outcome)),
      facts(`kept ${number(kept)}`, `refused ${number(refused)}`, moment(start)),
    ]);
  const options = { size: ATTEMPTS, name: "from", follows: true, subgoal: id, none: "None has started." };
  return section("Attempts", paged(run, "attempts", options, (all) => all.map(row)));
}

function claims(run, { id }, list, title, view) {
  const { items: found = [], total } = live(run, list, { subgoal: id, limit: CLAIMS }).data ?? {};
  const tab = title.toLowerCase();
  const all = total > CLAIMS && h("a", { href: to({ run: run.id, tab, of: id }) }, "See them all");
  return total > 0 && section(title, found.map(view), all);
}
