// The report, or the accepted work so far. It arrives as a tree, never as markup.

import { live } from "./api.js";
import { h } from "./dom.js";
import { facts, loaded } from "./parts.js";
import { toSheet } from "./place.js";

const TAGS = /^(?:p|ul|ol|li|em|strong|code|pre|blockquote|hr|br|table|thead|tbody|tr|th|td)$/;

export function reportTab(run) {
  const view = ({ nodes, quotes, cut }) => [
    !run.ended && facts("The run has not ended. This is its accepted work so far."),
    nodes.map((each) => node(each, quotes)),
    cut && h("p.warning", null, `This is the start. \`oncourse report ${run.id}\` has the rest.`),
  ];
  return h("article.card.report", { "aria-label": "Report" }, loaded(live(run, "report"), view));
}

function node(given, quotes) {
  if (typeof given === "string") return given;
  if (typeof given === "number") {
    const about = { "aria-label": `Citation ${given}`, title: quotes[given].text };
    return h("a.cite", { href: toSheet("citation", given), ...about }, given);
  }
  const [tag, ...children] = given;
  const inside = children.map((each) => node(each, quotes));
  if (/^h\d$/.test(tag)) return h({ h1: "h2", h2: "h3" }[tag] ?? "h4", null, inside);
  if (tag === "table") return h("div.scroll", { tabindex: 0 }, h(tag, null, inside));
  return h(TAGS.test(tag) ? tag : "span", null, inside);
}
