// Forms. What is typed is kept until it is sent or discarded, and so is the reason for a failure.

import { connection } from "./api.js";
import { h, redraw } from "./dom.js";
import { announce } from "./notices.js";
import { dismissButton, problem } from "./parts.js";
import { hasJustMoved } from "./steady.js";
import { Stored } from "./stored.js";

const NO_REPLY = "No reply came, so this may not have been taken. It is safe to send it again.";

const sending = new Set();
// A tab has its own draft. The browser's copy is for the tab that follows a closed one.
const drafts = new Stored("draft", sessionStorage, localStorage);
const failures = new Stored("failure", sessionStorage);

export class Form {
  /**
   * `initial` has each field's value until something is typed; from then on they are all kept.
   * `run` is null for a form that is about no run.
   */
  constructor(run, name, initial = {}) {
    this.run = run?.id;
    this.key = `${this.run ?? ""} ${name}`;
    this.initial = initial;
  }

  /** The rest of the names that start so, of a run's forms that have a draft or a failure. */
  static unfinished(run, start) {
    return [drafts, failures].flatMap((stored) => stored.keysAfter(`${run.id} ${start}`));
  }

  get values() {
    return drafts.get(this.key) ?? this.initial;
  }

  get isSending() {
    return sending.has(this.key);
  }

  get hasDraft() {
    return drafts.get(this.key) !== null;
  }

  /** `{message, unanswered}`, if the last sending failed. */
  get failure() {
    return failures.get(this.key);
  }

  get error() {
    if (!this.failure) return null;
    const { message, unanswered } = this.failure;
    const dismiss = () => {
      failures.delete(this.key);
      redraw();
    };
    const said = problem(unanswered && !connection.trouble ? NO_REPLY : message);
    return h("div.failure", null, said, dismissButton(dismiss, "Dismiss the error"));
  }

  set(changes) {
    drafts.set(this.key, { ...this.values, ...changes });
    redraw();
  }

  discard() {
    drafts.delete(this.key);
    failures.delete(this.key);
    redraw();
  }

  field(tag, name, label, props = {}) {
    const oninput = (event) => this.set({ [name]: event.target.value });
    const input = h(tag, { ...props, dir: "auto", value: this.values[name] ?? "", oninput });
    return h("label.field", { key: name }, h("span", null, label), input);
  }

  /** Run `work` unless it is under way. If it fails, say why and keep what was typed. */
  async send(work) {
    if (sending.has(this.key)) return;
    sending.add(this.key);
    failures.delete(this.key);
    redraw();
    const sent = this.values;
    try {
      await work(sent);
      // What was typed meanwhile has not been sent.
      if (JSON.stringify(this.values) === JSON.stringify(sent)) this.discard();
    } catch ({ message, unanswered }) {
      failures.set(this.key, { message, unanswered });
      if (!document.querySelector(`[data-action^="${CSS.escape(`${this.key}:`)}"]`)) {
        announce(this.run, unanswered ? NO_REPLY : message, { failed: true });
      }
    }
    sending.delete(this.key);
    redraw();
  }

  /** A button for an action. With no `work`, it submits its form. */
  button(label, work, kind = "") {
    const action = `${this.key}: ${label}`;
    const onclick = (event) => {
      // `detail` counts the pointer's clicks, and is 0 for a key.
      if (event.detail > 1 || (event.detail && hasJustMoved(action))) event.preventDefault();
      else if (work) this.send(work);
    };
    const props = {
      key: label,
      type: work ? "button" : "submit",
      class: `${kind} ${sending.has(this.key) ? "" : "idle"}`.trim(),
      "data-action": action,
      "aria-disabled": `${sending.has(this.key) || hasJustMoved(action)}`,
    };
    return h("button", { ...props, onclick }, label);
  }

  /** `fields`, with a button that sends them to `work`. Ctrl-Enter does too. */
  view(fields, label, work, ...others) {
    const buttons = h("div.buttons", null, this.button(label, null, "primary"), others);
    return this.around([fields, buttons, this.error], work);
  }

  /** The form's element. With no `work` it sends nothing, but its fields keep their focus. */
  around(children, work) {
    const onsubmit = (event) => {
      event.preventDefault();
      if (work) this.send(work);
    };
    const onkeydown = (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      event.currentTarget.requestSubmit();
    };
    return h("form", { key: this.key, onsubmit, onkeydown }, children);
  }
}
