// The list of runs, with those that need a person first, and the schedules.

import { runs } from "./api.js";
import { h } from "./dom.js";
import { pager } from "./paging.js";
import { facts, loaded, pill, problem, stack } from "./parts.js";
import { here, to } from "./place.js";
import { startPage } from "./start.js";
import { ago, count, moment, money, number, sum } from "./words.js";

const SIZE = 50;

export function runsPage() {
  const reply = runs({ offset: here().offset, schedules: here().schedules, limit: SIZE });
  if (here().new || reply.data?.total === 0) return startPage();
  const ask = h("a.button.primary", { href: to({ new: 1 }) }, "New question");
  const head = h("div.buttons.spread", null, h("h1", null, "Runs"), ask);
  return loaded(reply, (found) => [head, list(found)]);
}

function list(found) {
  const needs = found.items.filter((run) => run.needs_person).length;
  document.title = `${needs ? `(${needs}) ` : ""}Runs · oncourse`;
  const groups = Map.groupBy(found.items, (run) => {
    if (run.needs_person) return "Needs you";
    return run.ended ? "Ended" : "Under way";
  });
  return [
    problem(found.schedule_error && `A scheduled run cannot start. ${found.schedule_error}`),
    pager(found, SIZE),
    [...groups].map(([title, members]) => group(title, members.map(row))),
    found.schedule_window.total > 0 &&
      group("Schedules", found.schedules.map(schedule), pager(found.schedule_window, SIZE, "schedules")),
  ];
}

function group(title, rows, pages) {
  const about = { key: title, "aria-label": title };
  return h("section.group", about, h("h2", null, title), pages, h("div.rows", null, rows));
}

function row(run) {
  const props = { key: run.id, href: to({ run: run.id }), class: run.needs_person && "needs" };
  const { subgoals, usage } = run;
  return h("a.row", props, [
    h("div", null, [
      h("h3", { dir: "auto" }, run.objective ?? run.id),
      h("p.why", null, run.why ?? run.trouble.message),
      usage &&
        facts(
          h("span.id", null, run.id),
          count(run.findings, "finding"),
          run.rejected > 0 && `${number(run.rejected)} refused`,
          usage.dollars > 0 && money(usage.dollars),
          ago(run.updated),
        ),
    ]),
    h("div.standing", null, [
      pill(run.label ?? run.status),
      subgoals && stack(subgoals),
      subgoals && facts(`${number(subgoals.done ?? 0)} of ${count(sum(subgoals), "subgoal")} done`),
    ]),
  ]);
}

function schedule({ series, schedule: cron, next, run, waits_for: waits }) {
  return h("a.row", { key: series, href: to({ run }) }, [
    h("div", null, h("h3", null, series), facts(h("span.id", null, cron))),
    h("div.standing", null, facts(`Next: ${moment(next)}`, waits && `after ${waits} ends`)),
  ]);
}
