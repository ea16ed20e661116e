// The outcome of an action whose form has gone. It lies over the page until it is dismissed.

import { h, redraw } from "./dom.js";
import { dismissButton } from "./parts.js";
import { Stored } from "./stored.js";

const stored = new Stored("notices", sessionStorage);

const all = () => stored.get("all") ?? [];

function keep(notices) {
  stored.set("all", notices);
  redraw();
}

/** It shows on the page of the run with this id, or with none, on the list of runs. */
export function announce(run, text, { failed = false } = {}) {
  // News of success gives way to later news of the same run. News of failure never does.
  const others = all().filter((each) => each.failed || each.run !== run);
  keep([...others, { id: crypto.randomUUID(), run, text, failed }]);
}

export function noticesOf(run) {
  const notice = ({ id, text, failed }) =>
    h("div.notice", { key: id, class: failed ? "is-failed" : "is-done" }, [
      h("p", null, text),
      dismissButton(() => keep(all().filter((each) => each.id !== id))),
    ]);
  return all().filter((each) => (each.run ?? null) === (run ?? null)).map(notice);
}
