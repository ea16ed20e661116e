// What a run is waiting for. A card keeps its place when it is answered, until it is dismissed.

import { act, live } from "./api.js";
import { h, redraw } from "./dom.js";
import { Form } from "./forms.js";
import { pager } from "./paging.js";
import { facts } from "./parts.js";
import { isTouched, pauseCard, pauseForm } from "./pause_card.js";
import { here } from "./place.js";
import { count, moment } from "./words.js";

const SIZE = 5;

// By id, in the order that they came: each pause on show, as last heard of.
let cards = new Map();
let cardsAreOf = null;
let hasHeading = false;

export function pauseCards(run) {
  const offset = Math.max(Number.parseInt(here().pauses) || 0, 0);
  const pauses = onShow(run, offset);
  const dismiss = (...ended) => {
    for (const { id } of ended) {
      cards.delete(id);
      pauseForm(run, id).discard();
    }
    redraw();
  };
  const read = pauses.filter((each) => !each.open && !pauseForm(run, each.id).hasDraft);
  // Once there, it stays: the cards would move up without it.
  hasHeading = (hasHeading && pauses.length > 0) || run.open_pauses > 1 || offset > 0;
  const heading = h("header", null, [
    facts(`${count(run.open_pauses, "pause")} open`),
    read.length > 0 && h("button.quiet", { onclick: () => dismiss(...read) }, "Dismiss the ended"),
    pager({ offset, total: run.open_pauses }, SIZE, "pauses"),
  ]);
  const refused = run.goal_file_error;
  return h("div.asks", { tabindex: -1 }, [
    hasHeading && heading,
    pauses.map((pause) => pauseCard(run, pause, () => dismiss(pause))),
    run.trouble && troubleCard(run),
    refused && failure("The edit to goal.md was not taken", refused),
    run.inbox.length > 0 && h("ul.inbox", { "aria-label": "Inbox" }, run.inbox.map(untaken)),
  ]);
}

function onShow(run, offset) {
  if (cardsAreOf !== `${run.id} ${run.started} ${offset}`) {
    cardsAreOf = `${run.id} ${run.started} ${offset}`;
    cards = new Map(Form.unfinished(run, "pause ").map((id) => [id, null]));
    hasHeading = false;
  }
  const open = offset
    ? (live(run, "pauses", { offset, limit: SIZE }).data?.items ?? [])
    : run.pauses.slice(0, SIZE);
  for (const pause of open) cards.set(pause.id, pause);
  for (const [id, pause] of cards) {
    if (open.includes(pause) || pause?.answer) continue;
    // Timers come and go by themselves for days, and their cards would pile up.
    if ((pause?.until || pause?.kind === "user") && !isTouched(run, id)) cards.delete(id);
    else cards.set(id, live(run, "pauses", { id }).data?.items[0] ?? pause);
  }
  return [...cards.values()].filter(Boolean);
}

function failure(title, text, ...more) {
  const message = h("p.message", { dir: "auto" }, text);
  return h("section.ask.is-failed", { key: title }, h("h2", null, title), message, more);
}

function untaken({ kind, text }) {
  const what = kind === "noted" ? "Your note" : "Your goal edit";
  return h("li", null, h("b", null, `${what} waits for the planner: `), text);
}

function troubleCard(run) {
  const form = new Form(run, "trouble");
  const buttons = h("div.buttons", null, [
    form.button("Try again", () => act(run, "resume"), "primary"),
    facts(`It tries again by itself at ${moment(run.trouble.retry)}.`),
  ]);
  return failure("It cannot go on", run.trouble.message, buttons, form.error);
}
