// Steering a run: pause, resume, a note, a new goal, a fork.

import { act, live } from "./api.js";
import { h } from "./dom.js";
import { Form } from "./forms.js";
import { announce } from "./notices.js";
import { paged } from "./paging.js";
import { facts } from "./parts.js";
import { adjust, closeSheet, here, to, toSheet } from "./place.js";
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
  // An ended run takes neither, but what was typed for it can still be read.
  const unsent = (name) => !run.ended || new Form(run, name).hasDraft;
  const buttons = [
    !run.ended && toggle,
    unsent("note") && opens("Note", "note"),
    unsent("amend") && opens("Edit goal", "amend"),
    run.failures > 0 && opens("Retry", "retry"),
    run.can_rewrite && opens("Rewrite", "rewrite"),
    opens("Fork", "fork", null, run.checkpoint),
    run.ended ? opens("Delete", "delete") : opens("Close run", "close"),
  ];
  return h("div", null, h("div.buttons", null, buttons), form.error);
}

/** Close the sheet that sent an action, unless the person has gone elsewhere meanwhile. */
export function leave(run, sheet, next) {
  if (here().run === run.id && here().show === sheet) closeSheet(next);
}

export function discard(form) {
  const onclick = () => {
    form.discard();
    closeSheet();
  };
  return h("button", { type: "button", onclick }, "Discard");
}

const relativeSources = (run) => facts(`A relative source is looked for in ${run.directory}.`);

export function noteSheet(run) {
  const form = new Form(run, "note");
  const send = async ({ text }) => {
    await act(run, "note", { text });
    announce(run.id, "Your note was sent.");
    leave(run, "note");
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
    announce(run.id, "Your edit of the goal was saved.");
    leave(run, "amend", to({ run: run.id, tab: "goal" }));
  };
  const fields = [
    form.field("textarea", "goal", "Goal document", { ...EDITOR, autofocus: true }),
    relativeSources(run),
    form.field("input", "why", "Why (optional)"),
  ];
  const broken = "goal.md has an edit that was not taken. Once it is mended, it joins this one.";
  return {
    title: "Edit the goal",
    body: [
      facts("This makes a new version. Findings that no longer serve it are withdrawn."),
      form.view(fields, "Save goal", send, discard(form)),
      run.goal_file_error && h("p.warning", null, broken),
      form.values.edit !== run.edit && changedMeanwhile(run, form),
    ],
  };
}

function changedMeanwhile(run, form) {
  const onclick = () => form.set({ edit: run.edit });
  return h("section.parts", { "aria-label": "The new version" }, [
    h("p.warning", null, "The goal has changed since you began. It now reads:"),
    h("pre", { dir: "auto" }, run.document),
    h("button", { onclick }, "Let my text replace it"),
  ]);
}

/** `place.n` is the chosen checkpoint. The list stays where it is while the run goes on. */
export function forkSheet(run, place) {
  const form = new Form(run, "fork", { goal: run.document, regoal: false, id: "" });
  const checkpoint = place.n ?? String(run.checkpoint);
  if (!place.n) adjust({ n: checkpoint });
  const send = async ({ id, regoal, goal }) => {
    const body = { checkpoint, id: id.trim() || null, goal: regoal ? goal : null };
    const fork = await act(run, "fork", body);
    announce(run.id, `This run was forked as ${fork.id}.`);
    leave(run, "fork", to({ run: fork.id }));
  };
  const choices = (cuts, { offset }) =>
    cuts.map(({ id, at, summary }) => {
      const onchange = () => adjust({ n: id, from: offset });
      const radio = { type: "radio", name: "checkpoint", checked: id === checkpoint, onchange };
      const about = [h("b", null, id), h("span", null, summary), h("time", null, moment(at))];
      return h("label.choice", { key: id }, h("input", radio), about);
    });
  const start = Math.max(checkpoint - CHECKPOINTS + 1, 0);
  const { regoal } = form.values;
  const box = { type: "checkbox", checked: regoal, onchange: () => form.set({ regoal: !regoal }) };
  const fields = [
    h("fieldset", null, [
      h("legend", null, "Checkpoint"),
      paged(run, "checkpoints", { size: CHECKPOINTS, name: "from", start }, choices),
    ]),
    form.field("input", "id", "Id of the new run (optional)"),
    h("label.check", null, h("input", box), "Give it another goal"),
    regoal
      ? [form.field("textarea", "goal", "Goal document", { ...EDITOR, rows: 12 }), relativeSources(run)]
      : goalAt(run, checkpoint),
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

function goalAt(run, checkpoint) {
  const cut = live(run, "checkpoints", { id: checkpoint }).data?.items[0];
  const later = "The goal was edited after that. For the edited one, tick “Give it another goal”.";
  return h("div.holds-height", null, [
    cut && h("p", null, "The fork gets the goal as it was then: ", h("b", null, cut.objective)),
    cut && !cut.has_latest_goal && h("p.warning", null, later),
  ]);
}
