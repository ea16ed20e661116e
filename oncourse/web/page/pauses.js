// What a run is waiting for, and the way to answer each.

import { act } from "./api.js";
import { h } from "./dom.js";
import { Form } from "./forms.js";
import { definitions, facts, subgoalLink } from "./parts.js";
import { toSheet } from "./place.js";
import { ago, count, moment } from "./words.js";

const TIMERS_SHOWN = 3;
const TITLES = {
  approval: "Approval",
  question: "Question",
  result: "Waiting for a result",
  budget: "Budget reached",
  uncertain: "Did this happen?",
  user: "Paused",
  until: "Timer",
  cooldown: "Cooldown",
};
const CHOICES = {
  approval: [["Approve", true, "primary"], ["Refuse", false]],
  uncertain: [["It happened", "done"], ["Call it again", "retry"]],
  until: [["Wake it now", "woken on the page"]],
  cooldown: [["Try now", "woken on the page"]],
};

export function pauseCards(run) {
  const timers = run.pauses.filter((pause) => pause.until).slice(0, TIMERS_SHOWN);
  const shown = [...run.pauses.filter((pause) => !pause.until), ...timers];
  const more = run.open_pauses - shown.length;
  const refused = run.goal_file_error;
  return h("div.asks", null, [
    run.trouble && troubleCard(run),
    refused && notice("The edit to goal.md was not taken", "is-failed", message(refused)),
    shown.map((pause) => pauseCard(run, pause)),
    more > 0 && facts(`${count(more, "more pause")} will show here as these end.`),
    run.inbox.length > 0 && h("ul.inbox", { "aria-label": "Inbox" }, run.inbox.map(untaken)),
  ]);
}

const message = (text) => h("p.message", { dir: "auto" }, text);

function notice(title, tone, ...body) {
  return h("section.ask", { key: title, class: tone }, h("h2", null, title), body);
}

function untaken({ kind, text }) {
  const what = kind === "noted" ? "Your note" : "Your goal edit";
  return h("li", null, h("b", null, `${what} waits for the planner: `), text);
}

function troubleCard(run) {
  const form = new Form(run, "trouble");
  return notice("It cannot go on", "is-failed", [
    message(run.trouble.message),
    form.error,
    h("div.buttons", null, [
      form.button("Try again", () => act(run, "resume"), "primary"),
      facts(`It tries again by itself at ${moment(run.trouble.retry)}.`),
    ]),
  ]);
}

function pauseCard(run, pause) {
  const title = TITLES[pause.kind];
  const whole = h("a", { href: toSheet("event", pause.event) }, "Read all of it first");
  const props = { key: pause.id, "aria-label": title, class: pause.until ? "is-open" : "is-paused" };
  return h("section.ask", props, [
    h("header", null, [
      h("h2", null, title),
      facts(pause.subgoal && subgoalLink(pause.subgoal), ago(pause.at)),
    ]),
    message(pause.message),
    pause.tool && h("div.call", null, h("b.id", null, pause.tool), definitions(pause.call)),
    pause.cut && h("p", null, "This is too long to show here. ", whole, "."),
    answering(run, pause),
  ]);
}

function answering(run, pause) {
  const form = new Form(run, `pause ${pause.id}`);
  const answer = (value) => act(run, "answer", { pause: pause.id, value });
  const advice = facts(pause.until ? `It ends by itself at ${moment(pause.until)}.` : hint(pause));
  if (pause.kind === "user") return null;
  if (pause.kind in CHOICES) {
    const choice = ([label, value, kind]) => form.button(label, () => answer(value), kind);
    return [form.error, h("div.buttons", null, CHOICES[pause.kind].map(choice), advice)];
  }
  const field =
    pause.kind === "budget"
      ? form.field("input", "text", "New total", { required: true })
      : form.field("textarea", "text", "Your answer", { required: true, rows: 2 });
  return form.view(field, "Answer", ({ text }) => answer(text), advice);
}

function hint({ kind, tool, advice }) {
  if (kind === "uncertain") return "Look before you answer.";
  if (kind !== "approval") return advice;
  return tool ? "It will make exactly this call." : "If you refuse, a note tells the planner why.";
}
