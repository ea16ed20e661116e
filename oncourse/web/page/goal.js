// The goal: its criteria as they stand, its text, and what each version changed.

import { h } from "./dom.js";
import { paged } from "./paging.js";
import { card, definitions, facts, pill } from "./parts.js";
import { count, moment, number } from "./words.js";

const VERSIONS = 5;
const NOTES = 10;
const CONTEXT = 2;
const LINES = { added: "ins", removed: "del", same: "span" };

export function criteriaCard({ criteria }) {
  const criterion = ({ text, met, why, findings, neglected_for: idle }) => {
    const [state, label] = { true: ["done", "met"], false: ["failed", "unmet"] }[met] ?? [];
    return h("li", { class: `is-${state ?? "open"}` }, [
      h("p", { dir: "auto" }, text),
      facts(state ? pill(state, label) : "not assessed yet", count(findings, "finding"), why),
      idle > 0 && h("p.warning", null, `No accepted work in the last ${number(idle)} attempts.`),
    ]);
  };
  return card("Done when", null, h("ol.criteria", null, criteria.map(criterion)));
}

export function goalTab(run) {
  const { goal, waiting_edit: waiting } = run;
  const text = (value) => h("p.message", { dir: "auto" }, value);
  const plain = (items) => h("ul.plain", null, items.map((each) => h("li", null, each)));
  const listed = (title, values) => values.length > 0 && card(title, null, plain(values.map(text)));
  const hasNotes = run.notes.length > 0 || run.inbox.some(({ kind }) => kind === "noted");
  const notes = { size: NOTES, name: "notes", follows: true };
  const note = (each) => [text(each.text), each.waits && facts("waits for the planner")];
  const versions = (all) =>
    all.toReversed().map((each) => change(`Version ${each.version}`, each, each.version === 1));
  return h("div.columns.even", null, [
    h("div.column", null, [
      card("Objective", null, text(goal.objective), goal.background && text(goal.background)),
      criteriaCard(run),
      listed("Constraints", goal.constraints),
      listed("Out of scope", goal.out_of_scope),
      hasNotes && card("Notes", null, paged(run, "notes", notes, (all) => plain(all.map(note)))),
      card("Roles", null, definitions(Object.entries(run.roles))),
    ]),
    h("div.column", null, [
      waiting && card("Waiting edit", null, change("Not yet taken in by the planner", waiting)),
      card("Versions", null, paged(run, "goals", { size: VERSIONS, follows: true }, versions)),
    ]),
  ]);
}

function change(title, { at, why, lines }, isWhole = false) {
  const isNear = (index) =>
    lines.slice(Math.max(index - CONTEXT, 0), index + CONTEXT + 1).some(([is]) => is !== "same");
  const line = ([is, text], index) => {
    if (isWhole || isNear(index)) return h(LINES[is], { dir: "auto" }, text || " ");
    return (index === 0 || isNear(index - 1)) && h("span.skipped", null, "⋯");
  };
  return h("article.version", { key: title, "aria-label": title }, [
    h("header", null, h("h3", null, title), facts(moment(at), why)),
    h("div.diff", null, lines.map(line)),
  ]);
}
