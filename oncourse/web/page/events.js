// The ledger's events: the whole log, one attempt's prompts and calls, and one event in full.

import { fixed, windowOf } from "./api.js";
import { h, redraw } from "./dom.js";
import { card, empty, facts, loaded, pager, subgoalLink } from "./parts.js";
import { adjust, here, toSheet } from "./place.js";
import { moment } from "./words.js";

const SIZE = 50;

const unfolded = new Set();

export function logTab(run) {
  const reply = windowOf(run, "events", { offset: here().offset ?? -SIZE, limit: SIZE });
  // Or the event that a person is reading would slide out of the window as the run goes on.
  const hold = () => here().offset ?? adjust({ offset: reply.data.offset });
  const rows = ({ items }) => items.toReversed().map((event) => row(run, event, hold));
  return card("Log", reply.data && pager(reply.data, SIZE, "offset", true), loaded(reply, rows));
}

export function attemptSheet(run, { id, n, from }) {
  const reply = windowOf(run, "events", { subgoal: id, attempt: n, offset: from, limit: SIZE });
  const rows = (found) => [
    found.total ? found.items.map((event) => row(run, event)) : empty("There is no such attempt."),
    pager(found, SIZE, "from"),
  ];
  return {
    title: [subgoalLink(id), `, attempt ${n}`],
    body: [facts("Open a line for its prompt, its result or its verdict."), loaded(reply, rows)],
  };
}

export function eventSheet(run, { id }) {
  return { title: `Event ${id}`, body: whole(run, id) };
}

/** In the log, which gives `hold`, a row names its subgoal too. */
function row(run, { id, at, kind, subgoal, headline, checkpoint }, hold) {
  const key = `${run.id} ${id}`;
  const ontoggle = ({ target }) => {
    if (target.open === unfolded.has(key)) return;
    unfolded[target.open ? "add" : "delete"](key);
    if (target.open) hold?.();
    redraw();
  };
  const fork = h("a.button", { href: toSheet("fork", null, checkpoint) }, "Fork from here");
  return h("details.event", { key, class: kind, open: unfolded.has(key), ontoggle }, [
    h("summary", null, [
      h("time", null, moment(at)),
      h("b", null, kind.replaceAll("_", " ")),
      h("span", null, hold && subgoal && [h("span.id", null, subgoal), " "], headline),
    ]),
    unfolded.has(key) && (checkpoint == null ? whole(run, id) : h("div.parts", null, fork)),
  ]);
}

function whole(run, id) {
  const part = ([title, text]) => [h("h4", null, title), h("pre", { tabindex: 0 }, text)];
  const view = ({ parts, cut }) => [
    Object.entries(parts).map(part),
    !Object.keys(parts).length && facts("It holds nothing more."),
    cut && h("p.warning", null, `This is cut. \`oncourse show ${run.id} ${id}\` prints all of it.`),
  ];
  return h("div.parts", null, loaded(fixed(run, `events/${encodeURIComponent(id)}`), view));
}
