// Steering a run: pause, resume, a note, a new goal, a fork.

import { act, windowOf } from "./api.js";
import { h } from "./dom.js";
import { Form } from "./forms.js";
import { facts, loaded, pager } from "./parts.js";
import { NO_SHEET, adjust, go, here, to, toSheet } from "./place.js";
import { moment } from "./words.js";

const CHECKPOINTS = 12;
const EDITOR = {
  class: "document",
  rows: 22,
  required: true,
  spellcheck: "false",
  mounted: (editor) => editor.setSelectionRange(0, 0),
};

export function controls(run) {
  const form = new Form(run, "pausing");
  const opens = (label, ...sheet) => h("a.button", { key: label, href: toSheet(...sheet) }, label);
  const [label, verb, kind] = run.resumable ? ["Resume", "resume", "primary"] : ["Pause", "pause"];
  // One identity for both, so the keyboard's focus stays on it.
  const toggle = { ...form.button(label, () => act(run, verb), kind), identity: "toggle" };
  const steering = !run.ended && [toggle, opens("Note", "note"), opens("Edit goal", "amend")];
  const fork = opens("Fork", "fork", null, run.checkpoint);
  return h("div", null, h("div.buttons", null, steering, fork), form.error);
}

function leave(changes = {}) {
  go(to({ ...here(), ...NO_SHEET, ...changes }));
}

function discard(form) {
  const onclick = () => {
    form.discard();
    leave();
  };
  return h("button", { type: "button", onclick }, "Discard");
}

export function noteSheet(run) {
  const form = new Form(run, "note");
  const send = async ({ text }) => {
    await act(run, "note", { text });
    leave();
  };
  const props = { rows: 6, required: true, autofocus: true };
  return {
    title: "Leave a note",
    body: [
      facts("The planner plans again with your note in view. The goal stays as it is."),
      form.view(form.field("textarea", "text", "Note", props), "Send note", send, discard(form)),
    ],
  };
}

export function amendSheet(run) {
  // `edit` is kept with the text, so the server can tell if the goal has changed under it.
  const form = new Form(run, "amend", { goal: run.document, why: "", edit: run.edit });
  const send = async (values) => {
    await act(run, "amend", values);
    leave({ tab: "goal", offset: null, search: null });
  };
  const fields = [
    form.field("textarea", "goal", "Goal document", { ...EDITOR, autofocus: true }),
    form.field("input", "why", "Why (optional)"),
  ];
  return {
    title: "Edit the goal",
    body: [
      facts("This makes a new version. Findings that no longer serve it are withdrawn."),
      form.view(fields, "Save goal", send, discard(form)),
    ],
  };
}

/** `place.n` is the chosen checkpoint. The list stays where it is while the run goes on. */
export function forkSheet(run, place) {
  const form = new Form(run, "fork", { goal: run.document, regoal: false, id: "" });
  const checkpoint = place.n ?? String(run.checkpoint);
  const offset = place.from ?? Math.max(checkpoint - CHECKPOINTS + 1, 0);
  const reply = windowOf(run, "checkpoints", { offset, limit: CHECKPOINTS });
  const send = async ({ id, regoal, goal }) => {
    const body = { checkpoint, id: id.trim() || null, goal: regoal ? goal : null };
    go(to({ run: (await act(run, "fork", body)).id }));
  };
  const choice = ({ id, at, summary }) => {
    const onchange = () => adjust({ n: id, from: offset });
    const radio = { type: "radio", name: "checkpoint", checked: id === checkpoint, onchange };
    const about = [h("b", null, id), h("span", null, summary), h("time", null, moment(at))];
    return h("label.choice", { key: id }, h("input", radio), about);
  };
  const { regoal } = form.values;
  const box = { type: "checkbox", checked: regoal, onchange: () => form.set({ regoal: !regoal }) };
  const fields = [
    h("fieldset", null, [
      h("legend", null, "Checkpoint"),
      loaded(reply, (found) => [found.items.map(choice), pager(found, CHECKPOINTS, "from")]),
    ]),
    form.field("input", "id", "Id of the new run (optional)"),
    h("label.check", null, h("input", box), "Give it another goal"),
    regoal && form.field("textarea", "goal", "Goal document", { ...EDITOR, rows: 12 }),
  ];
  const both = !run.ended && " This one is not stopped, so pause it if both might send the same thing.";
  return {
    title: "Fork this run",
    body: [
      facts(["A new run takes this one's past up to a checkpoint, and goes on from there.", both]),
      form.view(fields, `Fork from checkpoint ${checkpoint}`, send, discard(form)),
    ],
  };
}
