// Where the person is. It is all in the address, so Back, reload and a new tab work.
//
// An address names a thing by an id that never passes to another, and never by its place in a list
// that may change.

import { redraw } from "./dom.js";

/** With this, a link closes the sheet that is open over the page. */
export const NO_SHEET = { show: null, id: null, n: null, from: null, state: null, page: null, zoom: null };
// A browser keeps only so much history, and ignores a step back past its start.
const MOST_STEPS_BACK = 30;

let last = { page: null, sheets: 0 };
let closing = false;

export function here() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function to(place) {
  const given = Object.entries(place).filter(([, value]) => value != null && value !== "");
  return `#${new URLSearchParams(given)}`;
}

export const toSheet = (show, id, n) => to({ ...here(), ...NO_SHEET, show, id, n });

export function go(address) {
  history.pushState(null, "", address);
  arrive();
}

/** A filter or a page number, which Back should not step through. */
export function adjust(changes) {
  history.replaceState(history.state, "", to({ ...here(), ...changes }));
  arrive();
}

/** Step back over the sheets that were opened, so that Back reopens none. Then go to `next`. */
export function closeSheet(next) {
  if (closing) return;
  const finish = () => {
    closing = false;
    adjust(NO_SHEET);
    if (next && next !== location.hash) go(next);
  };
  if (!here().show || !last.sheets || last.sheets > MOST_STEPS_BACK) return finish();
  closing = true;
  addEventListener("popstate", finish, { once: true });
  history.go(-last.sheets);
}

/** Count, in the history's entry, how many sheets have been opened in a row over this page. */
function arrive() {
  const page = to({ ...here(), ...NO_SHEET });
  if (!history.state) {
    const sheets = here().show && page === last.page ? last.sheets + 1 : 0;
    history.replaceState({ sheets }, "");
  }
  last = { page, sheets: history.state.sheets };
  redraw();
}

addEventListener("popstate", arrive);
arrive();
