// One run: its head, what it needs of a person, and its tabs.

import { findingsTab, refusedTab } from "./claims.js";
import { h } from "./dom.js";
import { logTab } from "./events.js";
import { driftCard, spendCard } from "./gauges.js";
import { criteriaCard, goalTab } from "./goal.js";
import { graphCard } from "./graph.js";
import { facts, pill } from "./parts.js";
import { pauseCards } from "./pauses.js";
import { adjust, here, to } from "./place.js";
import { reportTab } from "./report.js";
import { controls } from "./steering.js";
import { timelineCard } from "./timeline.js";
import { ago, moment, number } from "./words.js";

const TABS = [
  { name: "overview", label: "Overview", view: overviewTab },
  { name: "findings", label: "Findings", view: findingsTab, badge: (run) => number(run.findings) },
  { name: "refused", label: "Refused", view: refusedTab, badge: (run) => number(run.rejected) },
  { name: "goal", label: "Goal", view: goalTab, badge: (run) => `v${run.version}` },
  { name: "report", label: "Report", view: reportTab },
  { name: "log", label: "Log", view: logTab },
];

export function runPage(run) {
  document.title = `${run.needs_person ? "(!) " : ""}${run.objective} · oncourse`;
  // Put in the address, so that the view does not change when a run ends as it is watched.
  if (!here().tab) adjust({ tab: run.has_report ? "report" : "overview" });
  const current = TABS.find(({ name }) => name === here().tab) ?? TABS[0];
  const link = (tab) => {
    const props = { href: to({ run: run.id, tab: tab.name }) };
    const badge = tab.badge && h("small", null, tab.badge(run));
    return h("a", { ...props, "aria-current": tab === current && "page" }, tab.label, badge);
  };
  return h("div.run", { key: run.id }, [
    head(run),
    pauseCards(run),
    h("nav.tabs", { "aria-label": "Views" }, TABS.map(link)),
    h("div.tab", { key: current.label }, current.view(run)),
  ]);
}

function head(run) {
  const parent = run.fork && h("a.id", { href: to({ run: run.fork.parent }) }, run.fork.parent);
  return h("header.head.holds-height", { tabindex: -1 }, [
    h("div", null, [
      h("h1", { dir: "auto" }, run.objective),
      h("p.status", { role: "status" }, pill(run.label), !run.trouble && h("span", null, run.why)),
      facts(
        `Started ${moment(run.started)}`,
        `last change ${ago(run.updated)}`,
        parent && ["forked from ", parent, ` at checkpoint ${run.fork.checkpoint}`],
      ),
    ]),
    controls(run),
  ]);
}

function overviewTab(run) {
  return h("div.columns", null, [
    h("div.column", null, graphCard(run), timelineCard(run)),
    h("div.column", null, criteriaCard(run), spendCard(run), driftCard(run)),
  ]);
}
