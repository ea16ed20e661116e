// Findings with their quotes in the source, and what the gate refused.

import { fixed, live, windowOf } from "./api.js";
import { h } from "./dom.js";
import {
  card, definitions, empty, facts, loaded, pager, pill, searchBox, subgoalLink,
} from "./parts.js";
import { here, toSheet } from "./place.js";
import { REASONS, count, moment } from "./words.js";

const SIZE = 30;

export const findingsTab = (run) => tab(run, "findings", "Findings", finding);
export const refusedTab = (run) => tab(run, "rejected", "Refused", refusal);

function tab(run, list, title, view) {
  const { offset, search, of } = here();
  const none = empty(search ? "Nothing matches." : "None so far.");
  const claims = (found) => [found.total ? found.items.map(view) : none, pager(found, SIZE)];
  const reply = windowOf(run, list, { offset, search, subgoal: of, limit: SIZE });
  return card(of ? `${title} of ${of}` : title, searchBox("Search"), loaded(reply, claims));
}

function placeOf({ uri, page, line }) {
  return page ? `${uri}, page ${page}` : line ? `${uri}, line ${line}` : uri;
}

const cells = ({ fields }) => Object.keys(fields).length > 0 && definitions(Object.entries(fields));
const restsOn = (id) => h("a.cite", { href: toSheet("finding", id) }, `rests on ${id}`);
const unshown = ({ more_evidence: more }) => more > 0 && `${count(more, "more quote")} not shown`;

function evidenceLinks({ id, evidence }, chosen) {
  return evidence.map((each, n) => {
    if (typeof each === "string") return restsOn(each);
    const props = { href: toSheet("finding", id, n), "aria-current": n === chosen && "true" };
    return h("a.cite", { ...props, title: each.text }, placeOf(each));
  });
}

export function finding(claim) {
  return h("article.claim", { key: claim.id }, [
    h("a.said", { href: toSheet("finding", claim.id), dir: "auto" }, claim.claim),
    cells(claim),
    h("footer", null, evidenceLinks(claim), facts(subgoalLink(claim.subgoal), unshown(claim))),
  ]);
}

export function refusal(claim) {
  const offered = (each) =>
    typeof each === "string"
      ? h("p", null, restsOn(each))
      : h("blockquote", { dir: "auto" }, each.text, h("cite", null, each.uri));
  return h("article.claim", null, [
    h("p.said", { dir: "auto" }, claim.claim),
    h("p.status", null, pill(claim.reason, REASONS[claim.reason]), h("span", null, claim.why)),
    claim.evidence.map(offered),
    facts(claim.kind, h("span.id", null, claim.subgoal), unshown(claim)),
  ]);
}

export function findingSheet(run, { id, n }) {
  const view = ({ items }) => {
    const claim = items.find((each) => each.id === id);
    if (!claim) return empty("This is not an accepted finding. If it was withdrawn, see Refused.");
    const chosen = n ? Number(n) : claim.evidence.findIndex((each) => each.stored);
    const quote = claim.evidence[chosen];
    return [
      h("div.claim", null, [
        h("p.said", { dir: "auto" }, claim.claim),
        cells(claim),
        h("footer", null, evidenceLinks(claim, chosen), facts(subgoalLink(claim.subgoal))),
      ]),
      quote?.stored && inSource(run, quote),
    ];
  };
  return { title: `Finding ${id}`, body: loaded(live(run, "findings", { id }), view) };
}

export function citationSheet(run, { id }) {
  const view = ({ quotes }) =>
    Object.hasOwn(quotes, id) ? inSource(run, quotes[id]) : empty("The report does not cite this.");
  return { title: `Citation ${id}`, body: loaded(live(run, "report"), view) };
}

function inSource(run, quote) {
  const { stored, start, length, title, fetched } = quote;
  const target = quote.link || quote.uri;
  const outside = { href: target, target: "_blank", rel: "noreferrer" };
  const mounted = (mark) => requestAnimationFrame(() => mark.scrollIntoView({ block: "center" }));
  const text = ({ before, quote: words, after }) =>
    h("div.passage", { dir: "auto", tabindex: 0 }, before, h("mark", { mounted }, words), after);
  return h("figure.source", { key: `${stored} ${start}` }, [
    h("figcaption", null, [
      h("b", null, placeOf(quote)),
      facts(
        title,
        fetched ? `as fetched ${moment(fetched)}` : "as the run read it",
        quote.ocr && "read by OCR, so check it against the page",
        /^https?:\/\//i.test(target) && h("a", outside, "Open the original"),
      ),
    ]),
    loaded(fixed(run, `sources/${stored}`, { start, length }), text),
  ]);
}
