// The ledger's events: the whole log, one attempt's prompts and calls, and one event in full.

import { fixed } from "./api.js";
import { h, redraw } from "./dom.js";
import { filterChips, paged, searchBox } from "./paging.js";
import { card, facts, loaded, subgoalLink } from "./parts.js";
import { adjust, here, toSheet } from "./place.js";
import { moment } from "./words.js";

const SIZE = 50;
const KINDS = [
  ["errors", "Errors", "failed"],
  ["models", "Model calls", "running"],
  ["tools", "Tool calls", "running"],
  ["people", "Pauses and steering", "paused"],
];

const unfolded = new Set();

export function logTab(run) {
  const { kind, search } = here();
  const rows = (events, { offset }) => {
    // Or the event that a person is reading would slide out of the window as the run goes on.
    const hold = () => here().offset ?? adjust({ offset });
    return eventRows(run, events.toReversed(), hold);
  };
  return card("Log", searchBox("Search the log"), [
    filterChips(KINDS, "kind"),
    paged(run, "events", { size: SIZE, follows: true, none: "Nothing matches.", kind, search }, rows),
  ]);
}

export function attemptSheet(run, { id, n }) {
  const none = "There is no such attempt.";
  const options = { size: SIZE, name: "from", none, subgoal: id, attempt: n };
  return {
    title: [subgoalLink(id), `, attempt ${n}`],
    body: [
      facts("Open a line for its brief, its prompt, its result or its verdict."),
      paged(run, "events", options, (events) => eventRows(run, events)),
    ],
  };
}

export function eventSheet(run, { id }) {
  return { title: `Event ${id}`, body: whole(run, id) };
}

/** In the log, which gives `hold`, a row names its subgoal too. */
export function eventRows(run, events, hold) {
  return h("div", null, events.map((event) => row(run, event, hold)));
}

function row(run, { id, at, kind, subgoal, headline, checkpoint, is_error: isError }, hold) {
  const key = `${run.id} ${id}`;
  const ontoggle = ({ target }) => {
    if (target.open === unfolded.has(key)) return;
    unfolded[target.open ? "add" : "delete"](key);
    if (target.open) hold?.();
    redraw();
  };
  const fork = h("a.button", { href: toSheet("fork", null, checkpoint) }, "Fork from here");
  const classes = isError ? `${kind} error` : kind;
  return h("details.event", { key, class: classes, open: unfolded.has(key), ontoggle }, [
    h("summary", null, [
      h("time", null, moment(at)),
      h("b", null, kind.replaceAll("_", " ")),
      h("span", null, hold && subgoal && [h("span.id", null, subgoal), " "], headline),
    ]),
    unfolded.has(key) && (checkpoint == null ? whole(run, id) : h("div.parts", null, fork)),
  ]);
}

function whole(run, id) {
  const part = ([title, text]) => [h("h3", null, title), h("pre", { tabindex: 0 }, text)];
  const view = ({ parts, cut }) => [
    Object.entries(parts).map(part),
    !Object.keys(parts).length && facts("It holds nothing more."),
    cut && h("p.warning", null, `This is cut. \`oncourse show ${run.id} ${id}\` prints all of it.`),
  ];
  return h("div.parts", null, loaded(fixed(run, `events/${encodeURIComponent(id)}`), view));
}
