// Where the person is. It is all in the address, so Back, reload and a new tab work.

import { redraw } from "./dom.js";

/** With this, a link closes the sheet that is open over the page. */
export const NO_SHEET = { show: null, id: null, n: null, from: null, state: null };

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
  redraw();
}

/** A filter or a page number, which Back should not step through. */
export function adjust(changes) {
  history.replaceState(null, "", to({ ...here(), ...changes }));
  redraw();
}
