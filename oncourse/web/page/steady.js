// Keeps a refresh from turning one action into another.
//
// An element of class `holds-height` never shrinks, so what is below it stays put. An action's
// button that moves all the same ignores the pointer for a moment. Focus never falls to the body.

import { redraw } from "./dom.js";

const SETTLE = 1_000;

const settling = new Map();
let pointer = null;

/** Whether the button with this `data-action` has moved too lately for a click to be meant. */
export const hasJustMoved = (action) => settling.has(action);

export function steadily(draw) {
  holdHeights();
  const [before, wasUnder, focused] = [spots(), underPointer(), lineage(document.activeElement)];
  draw();
  for (const [action, spot] of spots()) {
    if (before.has(action) && before.get(action) !== spot) settle(action);
  }
  const under = underPointer();
  if (under && under !== wasUnder) settle(under);
  if (focused.length && !focused[0].isConnected && document.activeElement === document.body) {
    const nearest = focused.find((node) => node.isConnected && node.matches("[tabindex]"));
    nearest?.focus({ preventScroll: true });
  }
}

const holders = () => [...document.querySelectorAll(".holds-height")];
const lineage = (node) => (node ? [node, ...lineage(node.parentElement)] : []);

function holdHeights() {
  const heights = holders().map((node) => [node, node.getBoundingClientRect().height]);
  for (const [node, height] of heights) node.style.minHeight = `${height}px`;
}

function spots() {
  const spot = (button) => {
    const { x, y } = button.getBoundingClientRect();
    return [button.dataset.action, `${Math.round(x)} ${Math.round(y)}`];
  };
  return new Map([...document.querySelectorAll("[data-action]")].map(spot));
}

function underPointer() {
  return pointer && document.elementFromPoint(...pointer)?.closest("[data-action]")?.dataset.action;
}

function settle(action) {
  const settled = () => {
    settling.delete(action);
    redraw();
  };
  clearTimeout(settling.get(action));
  settling.set(action, setTimeout(settled, SETTLE));
  redraw();
}

for (const kind of ["pointermove", "pointerdown"]) {
  addEventListener(kind, (event) => (pointer = [event.clientX, event.clientY]), true);
}
addEventListener("resize", () => holders().forEach((node) => (node.style.minHeight = "")));
