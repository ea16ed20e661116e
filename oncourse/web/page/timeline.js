// Attempts in time, a row for each subgoal. A long wait with nothing running is cut short.

import { h } from "./dom.js";
import { paged } from "./paging.js";
import { card, subgoalLink } from "./parts.js";
import { toSheet } from "./place.js";
import { duration, moment, number, shortIds } from "./words.js";

const SIZE = 20;
// Of the time worked, the share that a wait is cut to.
const WAIT = 0.08;
const LEAST_WAIT = 1_000;
const OUTCOMES = ["done", "running", "paused", "retry", "failed", "cancelled"];

export const outcomeOf = (outcome) => (outcome === "retry" ? "fell short" : outcome);

export function timelineCard(run) {
  const key = (each) => h("span.key", { key: each, class: `is-${each}` }, outcomeOf(each));
  const view = (legs) => {
    const seen = OUTCOMES.filter((each) => legs.some((leg) => leg.outcome === each));
    return [timeline(run, legs), h("div.legend", null, seen.map(key))];
  };
  const options = { size: SIZE, name: "attempts", follows: true, none: "No attempt has started." };
  return card("Attempts", null, paged(run, "attempts", options, view));
}

function timeline(run, legs) {
  const now = Math.max(run.status === "running" ? Date.now() : 0, Date.parse(run.updated));
  const spans = legs.map((leg) => {
    const [from, until] = [Date.parse(leg.start), leg.end ? Date.parse(leg.end) : now];
    return { ...leg, from, until: Math.max(from, until) };
  });
  const { share, waits, first, last } = scale(spans);
  const extent = ({ from, until }) => ({
    left: `${100 * share(from)}%`,
    width: `${100 * (share(until) - share(from))}%`,
  });
  const bar = (span) => {
    const { subgoal, attempt, outcome, kept, refused } = span;
    const took = duration((span.until - span.from) / 1000);
    const gate = kept + refused ? `, kept ${number(kept)}, refused ${number(refused)}` : "";
    const title = `${subgoal}, attempt ${attempt}: ${outcomeOf(outcome)}, ${took}${gate}`;
    const props = { key: span.start, href: toSheet("attempt", subgoal, attempt), title };
    return h("a.bar", { ...props, "aria-label": title, class: `is-${outcome}`, style: extent(span) });
  };
  const lanes = Map.groupBy(spans, ({ subgoal }) => subgoal);
  const labels = shortIds([...lanes.keys()]);
  const lane = ([id, own]) =>
    h("div.lane", { key: id }, subgoalLink(id, labels.get(id)), h("div.track", null, own.map(bar)));
  const waited = waits.reduce((total, { from, until }) => total + until - from, 0) / 1000;
  return h("div.timeline", null, [
    h("div.waits", null, waits.map((wait) => h("i", { style: extent(wait) }))),
    [...lanes].map(lane),
    h("div.axis", null, [
      h("span", null, moment(first)),
      waited > 0 && h("span", null, `hatched: ${duration(waited)} idle`),
      h("span", null, moment(last)),
    ]),
  ]);
}

/** `share` takes a time to its place, from 0 to 1. */
function scale(spans) {
  const sorted = spans.toSorted((a, b) => a.from - b.from);
  const first = sorted[0].from;
  const gaps = [];
  let last = first;
  for (const { from, until } of sorted) {
    if (from > last) gaps.push({ from: last, until: from });
    last = Math.max(last, until);
  }
  const length = ({ from, until }) => until - from;
  const worked = gaps.reduce((rest, gap) => rest - length(gap), last - first);
  const cut = Math.max(worked * WAIT, 1);
  const waits = gaps.filter((gap) => length(gap) > Math.max(2 * cut, LEAST_WAIT));
  const along = (time) =>
    waits.reduce((at, wait) => (wait.until <= time ? at - length(wait) + cut : at), time - first);
  return { share: (time) => along(time) / (along(last) || 1), waits, first, last };
}
