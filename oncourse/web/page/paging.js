// A list of any length, a window at a time. The window and its filters are in the address.

import { windowOf } from "./api.js";
import { h } from "./dom.js";
import { empty, loaded } from "./parts.js";
import { adjust, here } from "./place.js";
import { STATES, number } from "./words.js";

/**
 * One of a run's lists: a pager, then `view` of the window's items, or else `none`.
 *
 * `name` is the window's key in the address, and `start` is where it is without one. A list that
 * `follows` its end starts there. The other options are filters, and go to the server.
 */
export function paged(run, list, options, view) {
  const { size, name = "offset", follows = false, start, none, ...filters } = options;
  const offset = here()[name] ?? start ?? (follows ? -size : null);
  const shown = (found) => [
    pager(found, size, name, follows),
    found.items.length ? view(found.items, found) : !found.total && none && empty(none),
  ];
  return loaded(windowOf(run, list, { ...filters, offset, limit: size }), shown);
}

/** Moves `name` in the address. It goes above its list, so that a shorter page does not move it. */
export function pager({ offset, total }, size, name = "offset", follows = false) {
  if (total <= size && !offset) return null;
  const last = follows ? Math.max(total - size, 0) : Math.floor((total - 1) / size) * size;
  const step = (label, sign, target, possible) => {
    const at = Math.max(Math.min(target, last), 0);
    const onclick = ({ currentTarget }) => {
      if (!possible) return;
      const list = currentTarget.closest(".pager").parentElement;
      if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
      adjust({ [name]: follows && at === last ? null : at });
    };
    // Not `disabled`, which would drop the keyboard's focus at the end of the list.
    const about = { "aria-label": label, title: label, "aria-disabled": `${!possible}` };
    return h("button.step", { type: "button", ...about, onclick }, sign);
  };
  const [earlier, later] = [offset > 0, offset + size < total];
  const end = Math.min(offset + size, total);
  const first = size > 1 ? `${number(offset + 1)}–` : "";
  const range = offset < end ? `${first}${number(end)}` : "none";
  return h("div.pager", { role: "group", "aria-label": "Pages" }, [
    step("First", "«", 0, earlier),
    step("Previous", "‹", offset - size, earlier),
    h("span", null, `${range} of ${number(total)}`),
    step("Next", "›", offset + size, later),
    step("Last", "»", last, later),
  ]);
}

/** A chip for each `[value, label, tone]`. It sets `filter` in the address, and clears `page`. */
export function filterChips(choices, filter, page = "offset") {
  const chosen = here()[filter];
  const chip = ([value, label, tone]) => {
    const onclick = () => adjust({ [filter]: value === chosen ? null : value, [page]: null });
    const props = { key: value, class: `is-${tone}`, "aria-pressed": `${value === chosen}` };
    return h("button.chip", { ...props, onclick }, label);
  };
  return h("div.chips", null, choices.map(chip));
}

export function stateChips(counts, filter, page) {
  const states = STATES.filter((each) => counts[each] || each === here()[filter]);
  const choice = (state) => [state, `${number(counts[state] ?? 0)} ${state}`, state];
  return filterChips(states.map(choice), filter, page);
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
