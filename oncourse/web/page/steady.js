// Keeps a refresh from turning one action into another.
//
// An element of class `holds-height` never shrinks, so what is below it stays put. An action's
// button that moves all the same ignores the pointer for a moment. Focus never falls to the body.

import { redraw } from "./dom.js";

const SETTLE = 1_000;
const AIM = 1_500;

const settling = new Map();
let pointer = null;
let aimsUntil = 0;

/** Whether the button with this `data-action` has moved too lately for a click to be meant. */
export const hasJustMoved = (action) => settling.has(action);

/** Whether the pointer is on its way to a link or a row. News waits, or the list would shift. */
export const isAiming = () => performance.now() < aimsUntil;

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

function track({ type, target, clientX, clientY }) {
  pointer = [clientX, clientY];
  const aims = type !== "click" && target.closest("main :is(a, summary)");
  aimsUntil = aims ? performance.now() + AIM : 0;
}

addEventListener("pointermove", track, true);
addEventListener("pointerdown", track, true);
// A key makes a click too, with no place.
addEventListener("click", (event) => event.detail && track(event), true);
addEventListener("resize", () => holders().forEach((node) => (node.style.minHeight = "")));
