// One pause: what it asks and the way to answer it, and afterwards what came of it.

import { act } from "./api.js";
import { h } from "./dom.js";
import { Form } from "./forms.js";
import { definitions, dismissButton, facts, subgoalLink } from "./parts.js";
import { toSheet } from "./place.js";
import { ago, moment } from "./words.js";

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
const OUTCOMES = {
  "call true": "Approved. The call will be made.",
  "call false": "Refused. The call will not be made.",
  "plan true": "Approved. The plan will be carried out.",
  "plan false": "Refused. The planner will offer another plan.",
  "call done": "It happened, so it will not be called again.",
  "call retry": "It will be called again.",
};

// The keys of the forms whose answers the server has taken.
const answeredHere = new Set();

export const pauseForm = (run, id) => new Form(run, `pause ${id}`);

export function isTouched(run, id) {
  const form = pauseForm(run, id);
  return answeredHere.has(form.key) || form.hasDraft || Boolean(form.failure);
}

export function pauseCard(run, pause, dismiss) {
  const [title, form] = [TITLES[pause.kind], pauseForm(run, pause.id)];
  const whole = h("a", { href: toSheet("event", pause.event) }, "Read all of it first");
  const tone = pause.until || !pause.open ? "is-open" : "is-paused";
  const props = { key: pause.id, "aria-label": title, class: tone, tabindex: -1 };
  return h("section.ask.holds-height", props, [
    h("header", null, [
      h("h2", null, title),
      facts(pause.subgoal && subgoalLink(pause.subgoal), ago(pause.at)),
      !pause.open && dismissButton(dismiss),
    ]),
    h("p.message", { dir: "auto" }, pause.message),
    pause.tool && h("div.call", null, h("b.id", null, pause.tool), definitions(pause.call)),
    pause.cut && h("p", null, "This is too long to show here. ", whole, "."),
    pause.open ? answering(run, pause, form) : ended(pause, form),
  ]);
}

function field(pause, form) {
  if (pause.kind === "budget") return form.field("input", "text", "New total", { required: true });
  return form.field("textarea", "text", "Your answer", { required: true, rows: 2 });
}

function answering(run, pause, form) {
  const answer = async (value) => {
    await act(run, "answer", { pause: pause.id, value });
    answeredHere.add(form.key);
  };
  const advice = facts(pause.until ? `It ends by itself at ${moment(pause.until)}.` : hint(pause));
  if (pause.kind === "user") return null;
  if (pause.kind in CHOICES) {
    const choice = ([label, value, kind]) => form.button(label, () => answer(value), kind);
    return [h("div.buttons", null, CHOICES[pause.kind].map(choice), advice), form.error];
  }
  return form.view(field(pause, form), "Answer", ({ text }) => answer(text), advice);
}

function hint({ kind, tool, advice }) {
  if (kind === "uncertain") return "Look before you answer.";
  if (kind !== "approval") return advice;
  return tool ? "It will make exactly this call." : "If you refuse, a note tells the planner why.";
}

function ended(pause, form) {
  const wasRefused = form.failure && !form.failure.unanswered;
  const isElsewhere = pause.answer?.by === "person" && !answeredHere.has(form.key) && !form.failure;
  const said = h("p.outcome", { role: "status", class: wasRefused && "warning" }, [
    wasRefused && "Your answer was not taken: this had been settled elsewhere. ",
    isElsewhere && "This was settled elsewhere. ",
    h("b", { dir: "auto" }, outcome(pause)),
    form.hasDraft && " What you typed is kept until you dismiss this.",
  ]);
  return form.hasDraft ? form.around([field(pause, form), said]) : said;
}

function outcome({ kind, tool, until, answer }) {
  if (!answer) return "It needs no answer now: the run has moved on.";
  if (answer.by === "budget") return "The budget was changed.";
  if (until || answer.by !== "person") return "The wait is over.";
  if (kind in CHOICES) return OUTCOMES[`${tool ? "call" : "plan"} ${answer.text}`];
  return `The answer: ${answer.text}`;
}
