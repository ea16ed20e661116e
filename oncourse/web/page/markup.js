// A writer's text, which arrives as a tree and never as markup, and the marks that cite in it.

import { h, patch } from "./dom.js";
import { here, toSheet } from "./place.js";
import { placeOf } from "./words.js";

const TAGS = /^(?:p|ul|ol|li|em|strong|code|pre|blockquote|hr|br|table|thead|tbody|tr|th|td)$/;
const ANALYSIS = "Analysis: the writer's own words, which cite no source";
const GAP = 8;

const tip = Object.assign(document.createElement("div"), { id: "tip", role: "tooltip", hidden: true });
document.body.append(tip);

/** `heading` makes each heading, from its level and its children. */
export function prose(nodes, quotes, heading = (_, inside) => h("h4", null, inside)) {
  const node = (given, index, all) => {
    const isMark = (at) => typeof all[at] === "number";
    // A line may break between two marks, but not between a word and its mark.
    if (isMark(index)) return [isMark(index - 1) && h("wbr"), mark(quotes[given])];
    if (typeof given === "string") return isMark(index + 1) ? given.replace(/ $/, "\u202f") : given;
    const [tag, ...children] = given;
    const props = children[0]?.start ? children[0] : null;
    const inside = children.slice(props ? 1 : 0).map(node);
    if (/^h\d$/.test(tag)) return heading(Number(tag[1]), inside);
    if (tag === "analysis") return h("span.analysis", { title: ANALYSIS }, inside);
    if (tag === "table") return h("div.scroll", { tabindex: 0 }, h(tag, null, inside));
    if (tag === "pre") return h(tag, { tabindex: 0 }, inside);
    return h(TAGS.test(tag) ? tag : "span", props, inside);
  };
  return nodes.map(node);
}

/** A link to a mark's quotes, which shows their words on hover and on focus. */
export function mark(quote) {
  const show = ({ currentTarget }) => showTip(currentTarget, quote);
  const props = {
    key: quote.address,
    href: toSheet("citation", quote.address),
    "aria-label": `Citation ${quote.label}`,
    "aria-current": here().show === "citation" && here().id === quote.address && "true",
    onpointerenter: (event) => event.pointerType === "mouse" && show(event),
    onfocus: (event) => event.currentTarget.matches(":focus-visible") && show(event),
    onpointerleave: hideTip,
    onblur: hideTip,
    onclick: hideTip,
  };
  return h("a.cite", props, quote.label);
}

let described = null;

function showTip(link, quote) {
  hideTip();
  patch(tip, [
    h("blockquote", { dir: "auto" }, quote.text),
    h("p.facts", null, placeOf(quote), quote.ocr && " · read by OCR"),
  ]);
  described = link;
  link.setAttribute("aria-describedby", tip.id);
  tip.hidden = false;
  const [at, { width, height }] = [link.getBoundingClientRect(), tip.getBoundingClientRect()];
  const left = Math.min(at.x + (at.width - width) / 2, document.body.clientWidth - width - GAP);
  const top = at.bottom + GAP + height < innerHeight ? at.bottom + GAP : at.top - GAP - height;
  tip.style.translate = `${Math.max(left, GAP) + scrollX}px ${top + scrollY}px`;
}

function hideTip() {
  described?.removeAttribute("aria-describedby");
  tip.hidden = true;
}

addEventListener("keydown", ({ key }) => key === "Escape" && hideTip());
addEventListener("popstate", hideTip);
