// The goal: its criteria as they stand, its text, and what each version changed.

import { windowOf } from "./api.js";
import { h } from "./dom.js";
import { card, definitions, facts, loaded, pager, pill } from "./parts.js";
import { here } from "./place.js";
import { count, moment, number } from "./words.js";

const VERSIONS = 5;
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
  const { goal, notes } = run;
  const text = (value) => h("p.message", { dir: "auto" }, value);
  const items = (values) => h("ul.plain", null, values.map((each) => h("li", null, text(each))));
  const listed = (title, values) => values.length > 0 && card(title, null, items(values));
  const reply = windowOf(run, "goals", { offset: here().offset ?? -VERSIONS, limit: VERSIONS });
  const versions = (found) => [
    found.items.toReversed().map(version),
    pager(found, VERSIONS, "offset", true),
  ];
  return h("div.columns.even", null, [
    h("div.column", null, [
      card("Objective", null, text(goal.objective), goal.background && text(goal.background)),
      criteriaCard(run),
      listed("Constraints", goal.constraints),
      listed("Out of scope", goal.out_of_scope),
      listed("Notes", notes),
      card("Roles", null, definitions(Object.entries(run.roles))),
    ]),
    h("div.column", null, card("Versions", null, loaded(reply, versions))),
  ]);
}

function version({ version: n, at, why, lines }) {
  const isNear = (index) =>
    lines.slice(Math.max(index - CONTEXT, 0), index + CONTEXT + 1).some(([is]) => is !== "same");
  const line = ([is, text], index) => {
    if (n === 1 || isNear(index)) return h(LINES[is], { dir: "auto" }, text || " ");
    return (index === 0 || isNear(index - 1)) && h("span.skipped", null, "⋯");
  };
  return h("article.version", { key: n, "aria-label": `Version ${n}` }, [
    h("header", null, h("h3", null, `Version ${n}`), facts(moment(at), why)),
    h("div.diff", null, lines.map(line)),
  ]);
}
