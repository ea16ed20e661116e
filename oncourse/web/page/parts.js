// The small pieces that several views are made of.

import { h } from "./dom.js";
import { toSheet } from "./place.js";
import { STATES, number, sum } from "./words.js";

export const pill = (state, label = state) => h("span.pill", { class: `is-${state}` }, label);
export const empty = (text) => h("p.empty", null, text);
export const problem = (text) => text && h("p.problem", { role: "alert" }, text);

export function subgoalLink(id, label = id) {
  return h("a.id", { href: toSheet("subgoal", id), title: label !== id && id }, label);
}

export function dismissButton(onclick, label = "Dismiss") {
  return h("button.step", { type: "button", "aria-label": label, title: label, onclick }, "×");
}

export function card(title, aside, ...body) {
  const head = h("header", null, h("h2", null, title), aside);
  return h("section.card", { key: title, "aria-label": title }, head, body);
}

export function section(title, ...body) {
  return h("section", { key: title, "aria-label": title }, h("h3", null, title), body);
}

/** `view` of a reply's data, once there is some. */
export function loaded({ data, error }, view) {
  if (data) return view(data);
  return error ? problem(error) : h("p.empty.loading", null, "Loading…");
}

/** The parts of `parts` that are there, with dots between. */
export function facts(...parts) {
  return h("p.facts", null, parts.filter(Boolean).map((part) => h("span", null, part)));
}

export function definitions(pairs) {
  const given = pairs.filter(([, value]) => value != null);
  const rows = given.map(([name, value]) => [h("dt", null, name), h("dd", { dir: "auto" }, value)]);
  return h("dl", null, rows);
}

/** One bar, split by `counts`, filling their share of `whole`. */
export function stack(counts, order = STATES, whole = sum(counts)) {
  const present = order.filter((name) => counts[name]);
  const label = present.map((name) => `${number(counts[name])} ${name.replace("_", " ")}`).join(", ");
  const part = (name) =>
    h("i", { key: name, class: `is-${name}`, style: { width: `${(100 * counts[name]) / whole}%` } });
  const about = { role: "img", "aria-label": label || "none", title: label };
  return h("span.stack", about, present.map(part));
}
