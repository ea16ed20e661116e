// What a person does as a run ends, and after: close, ask, rewrite, retry and delete.

import { act, post } from "./api.js";
import { h } from "./dom.js";
import { Form } from "./forms.js";
import { prose } from "./markup.js";
import { announce } from "./notices.js";
import { paged } from "./paging.js";
import { facts } from "./parts.js";
import { adjust, here, to } from "./place.js";
import { discard, leave } from "./steering.js";
import { count, moment, money } from "./words.js";

const ANSWERS = 5;

export function followUps(run) {
  const form = new Form(run, "ask");
  const send = async ({ text }) => {
    await act(run, "ask", { text });
    if (here().run === run.id) adjust({ answers: null });
  };
  const answer = ({ id, question, at, usage, nodes, quotes }) =>
    h("article.answer", { key: id }, [
      h("h4", { dir: "auto" }, question),
      h("div.prose", { dir: "auto" }, prose(nodes, quotes)),
      facts(moment(at), usage.dollars > 0 && money(usage.dollars)),
    ]);
  const field = form.field("textarea", "text", "Question", { rows: 2, required: true });
  const waiting = h("span.facts", { role: "status" }, form.isSending && "Writing and checking the answer…");
  // An answer is no event, so the list is read again when their number changes.
  const answers = { id: run.id, position: run.answers };
  return [
    facts("It is answered from this run's evidence, with no new research."),
    form.view(field, "Ask", send, waiting),
    h("div", { "aria-live": "polite" }, [
      paged(answers, "answers", { size: ANSWERS, name: "answers" }, (all) => all.map(answer)),
    ]),
  ];
}

/** Sends an action that makes a new run, and goes to that. */
const forking = (run, verb, said) => async (values) => {
  const made = await act(run, verb, values);
  announce(run.id, `${said} as ${made.id}.`);
  leave(run, verb, to({ run: made.id, tab: "report" }));
};

export function rewriteSheet(run) {
  const form = new Form(run, "rewrite");
  const props = { rows: 4, required: true, autofocus: true, placeholder: "As a one-page memo" };
  const send = forking(run, "rewrite", "This report was rewritten");
  return {
    title: "Rewrite the report",
    body: [
      facts("A new run writes it again from the same evidence. This one stays as it is."),
      form.view(form.field("textarea", "text", "How", props), "Rewrite", send, discard(form)),
    ],
  };
}

export function retrySheet(run) {
  const form = new Form(run, "retry");
  const send = forking(run, "retry", "This run was retried");
  const said = `A new run keeps the accepted work, and tries the ${count(run.failures, "failed subgoal")} again.`;
  return {
    title: "Retry what failed",
    body: form.view(h("p", null, said, " This one stays as it is."), "Retry", send),
  };
}

export function closeRunSheet(run) {
  const form = new Form(run, "close", { text: "" });
  const send = async (values) => {
    await act(run, "close", values);
    announce(run.id, "This run is closed.");
    leave(run, "close");
  };
  const fields = [
    h("p", null, "It ends for good, with no report. Its findings stay, and it can be forked."),
    form.field("input", "text", "Why (optional)", { autofocus: true }),
  ];
  return { title: "Close this run", body: form.view(fields, "Close the run", send, discard(form)) };
}

export function deleteSheet(run) {
  const form = new Form(run, "delete");
  const send = async () => {
    try {
      await post(`runs/${encodeURIComponent(run.id)}/delete`, { started: run.started });
    } catch (error) {
      if (!error.gone) throw error;
    }
    announce(null, `Run ${run.id} was deleted.`);
    leave(run, "delete", to({}));
  };
  const said = h("p", null, [
    "This removes ",
    h("b.id", null, run.id),
    " for good, with its report, findings and record, and any files that were uploaded for it alone. ",
    "Your own source files and its forks stay.",
  ]);
  return {
    title: "Delete this run",
    body: form.around([said, h("div.buttons", null, form.button("Delete for good", null, "danger")), form.error], send),
  };
}
