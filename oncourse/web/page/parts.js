// The small pieces that several views are made of.

import { h } from "./dom.js";
import { adjust, here, toSheet } from "./place.js";
import { STATES, number, sum } from "./words.js";

export const pill = (state, label = state) => h("span.pill", { class: `is-${state}` }, label);
export const empty = (text) => h("p.empty", null, text);
export const problem = (text) => text && h("p.problem", { role: "alert" }, text);
export const subgoalLink = (id) => h("a.id", { href: toSheet("subgoal", id) }, id);

export function card(title, aside, ...body) {
  const head = h("header", null, h("h2", null, title), aside);
  return h("section.card", { key: title, "aria-label": title }, head, body);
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

/** A chip for each state, which sets `filter` in the address and starts at the first page. */
export function stateChips(counts, filter, pageName) {
  const chosen = here()[filter];
  const chip = (state) => {
    const onclick = () => adjust({ [filter]: state === chosen ? null : state, [pageName]: null });
    const props = { key: state, class: `is-${state}`, "aria-pressed": `${state === chosen}` };
    return h("button.chip", { ...props, onclick }, `${number(counts[state] ?? 0)} ${state}`);
  };
  return h("div.chips", null, STATES.filter((each) => counts[each] || each === chosen).map(chip));
}

export function searchBox(label) {
  return h("input.search", {
    type: "search",
    maxlength: 200,
    placeholder: label,
    "aria-label": label,
    value: here().search ?? "",
    oninput: (event) => adjust({ search: event.target.value, offset: null }),
  });
}

/** Moves `name` in the address. A list that `follows` its end shows that end by default. */
export function pager({ items, offset, total }, size, name = "offset", follows = false) {
  if (total <= size && !offset) return null;
  const last = follows ? Math.max(total - size, 0) : Math.floor((total - 1) / size) * size;
  const step = (label, sign, target, possible) => {
    const at = Math.max(Math.min(target, last), 0);
    const onclick = () => possible && adjust({ [name]: follows && at === last ? null : at });
    // Not `disabled`, which would drop the keyboard's focus at the end of the list.
    const about = { "aria-label": label, title: label, "aria-disabled": `${!possible}` };
    return h("button.step", { type: "button", ...about, onclick }, sign);
  };
  const [earlier, later] = [offset > 0, offset + size < total];
  const range = items.length ? `${number(offset + 1)}–${number(offset + items.length)}` : "none";
  return h("nav.pager", { "aria-label": "Pages" }, [
    step("First", "«", 0, earlier),
    step("Previous", "‹", offset - size, earlier),
    h("span", null, `${range} of ${number(total)}`),
    step("Next", "›", offset + size, later),
    step("Last", "»", last, later),
  ]);
}
