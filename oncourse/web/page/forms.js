// Forms. What is typed is kept until it is sent or discarded, through refreshes and reloads.

import { h, redraw } from "./dom.js";
import { problem } from "./parts.js";

const sending = new Set();
const errors = new Map();

export class Form {
  /** `initial` has each field's value until something is typed; from then on they are all kept. */
  constructor(run, name, initial = {}) {
    this.key = `${run.id} ${name}`;
    this.initial = initial;
  }

  get values() {
    return JSON.parse(sessionStorage.getItem(this.key)) ?? this.initial;
  }

  get error() {
    return problem(errors.get(this.key));
  }

  set(changes) {
    sessionStorage.setItem(this.key, JSON.stringify({ ...this.values, ...changes }));
    redraw();
  }

  discard() {
    sessionStorage.removeItem(this.key);
    errors.delete(this.key);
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
    errors.delete(this.key);
    redraw();
    try {
      await work(this.values);
      this.discard();
    } catch (error) {
      errors.set(this.key, error.message);
    }
    sending.delete(this.key);
    redraw();
  }

  button(label, work, kind = "") {
    // The second click of a double one would land on whatever took this button's place.
    const onclick = (event) => (event.detail > 1 ? event.preventDefault() : work && this.send(work));
    const props = { type: work ? "button" : "submit", "aria-disabled": `${sending.has(this.key)}` };
    return h("button", { ...props, key: label, class: kind, onclick }, label);
  }

  /** `fields`, with a button that sends them to `work`. Ctrl-Enter does too. */
  view(fields, label, work, ...others) {
    const onsubmit = (event) => {
      event.preventDefault();
      this.send(work);
    };
    const onkeydown = (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      event.currentTarget.requestSubmit();
    };
    const buttons = h("div.buttons", null, this.button(label, null, "primary"), others);
    return h("form", { key: this.key, onsubmit, onkeydown }, fields, this.error, buttons);
  }
}
