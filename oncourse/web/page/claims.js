// Findings with their quotes in the source, and what was refused.

import { live } from "./api.js";
import { inSource } from "./citation.js";
import { h } from "./dom.js";
import { eventRows } from "./events.js";
import { paged, searchBox } from "./paging.js";
import { card, definitions, empty, facts, loaded, pill, section, subgoalLink } from "./parts.js";
import { here, toSheet } from "./place.js";
import { count, placeOf } from "./words.js";

const SIZE = 30;

export const findingsTab = (run) => tab(run, "findings", "Findings", finding);
export const refusedTab = (run) => tab(run, "rejected", "Refused", refusal);

function tab(run, list, title, view) {
  const { search, of } = here();
  const none = search ? "Nothing matches." : "None so far.";
  const claims = paged(run, list, { size: SIZE, none, search, subgoal: of }, (all) => all.map(view));
  return card(of ? `${title} of ${of}` : title, searchBox("Search"), claims);
}

const cells = ({ fields }) => Object.keys(fields).length > 0 && definitions(Object.entries(fields));
const restsOn = (id) => h("a.cite", { href: toSheet("finding", id) }, `rests on ${id}`);

/** A link to the sheet that has the evidence for which a list has no room. */
function moreEvidence({ id, more_evidence: more, more_findings: findings }, sheet) {
  const counts = [[more - findings, "more quote"], [findings, "more finding"]].filter(([n]) => n);
  const words = counts.map((each) => count(...each)).join(" and ");
  return more > 0 && h("a", { href: toSheet(sheet, id) }, words);
}

function evidenceLinks(id, evidence, first = 0, chosen = null) {
  return evidence.map((each, index) => {
    if (typeof each === "string") return restsOn(each);
    const n = first + index;
    const props = { href: toSheet("finding", id, n), "aria-current": n === chosen && "true" };
    return h("a.cite", { ...props, title: each.text }, placeOf(each));
  });
}

export function finding(claim) {
  const about = facts(moreEvidence(claim, "finding"), subgoalLink(claim.subgoal));
  return h("article.claim", { key: claim.id }, [
    h("a.said", { href: toSheet("finding", claim.id), dir: "auto" }, claim.claim),
    cells(claim),
    h("footer", null, evidenceLinks(claim.id, claim.evidence), about),
  ]);
}

export function findingSheet(run, { id, n }) {
  const view = ({ items: [claim] }) => {
    if (!claim) return refusalBody(run, id, "This run has no such finding.");
    const chosen = n ? Number(n) : claim.evidence.findIndex((each) => each.stored);
    const start = Math.max(chosen - (chosen % SIZE), 0) || 0;
    const links = (evidence, { offset }) =>
      h("footer", null, evidenceLinks(id, evidence, offset, chosen));
    const quote = live(run, "evidence", { id, offset: Math.max(chosen, 0), limit: 1 }).data?.items[0];
    return [
      h("div.claim", null, [
        h("p.said", { dir: "auto" }, claim.claim),
        cells(claim),
        facts(subgoalLink(claim.subgoal)),
        paged(run, "evidence", { id, size: SIZE, name: "from", start }, links),
      ]),
      quote?.stored && inSource(run, quote),
    ];
  };
  return { title: `Finding ${id}`, body: loaded(live(run, "findings", { id }), view) };
}

function offered(piece) {
  if (typeof piece === "string") return h("p", null, restsOn(piece));
  return h("blockquote", { dir: "auto" }, piece.text, h("cite", null, piece.uri));
}

function verdict({ reason, label, why }) {
  return h("p.status", null, pill(reason, label), h("span", null, why));
}

function origin({ subgoal, attempt, event }) {
  if (!subgoal || !attempt) return h("a", { href: toSheet("event", event) }, `event ${event}`);
  const link = h("a", { href: toSheet("attempt", subgoal, attempt) }, `attempt ${attempt}`);
  return [subgoalLink(subgoal), ", ", link];
}

export function refusal(claim) {
  return h("article.claim", { key: claim.id }, [
    h("a.said", { href: toSheet("refusal", claim.id), dir: "auto" }, claim.claim),
    verdict(claim),
    claim.evidence.map(offered),
    facts(claim.kind, origin(claim), moreEvidence(claim, "refusal")),
  ]);
}

export function refusalSheet(run, { id }) {
  return { title: "Refused", body: refusalBody(run, id, "This run has no such refusal.") };
}

/** `name` is a refusal's id, or that of a finding that has been withdrawn. */
function refusalBody(run, name, missing) {
  const view = ({ items: [claim] }) => {
    if (!claim) return empty(missing);
    const { id } = claim;
    const none = "No model was asked: code or a person refused it.";
    const rulings = { id, size: SIZE, name: "state", none };
    return [
      h("div.claim", null, [
        h("p.said", { dir: "auto" }, claim.claim),
        verdict(claim),
        facts(claim.kind, origin(claim)),
        paged(run, "evidence", { id, size: SIZE, name: "from" }, (all) => all.map(offered)),
      ]),
      section("The judge's prompt", paged(run, "rulings", rulings, (all) => eventRows(run, all))),
    ];
  };
  return loaded(live(run, "rejected", { id: name }), view);
}
