// The subgoal graph, coloured by state. The items of an `each` are one node.

import { h } from "./dom.js";
import { NODE, layOut } from "./layers.js";
import { paged, searchBox, stateChips } from "./paging.js";
import { card, facts, stack } from "./parts.js";
import { here, toSheet } from "./place.js";
import { count, number, shortIds, sum } from "./words.js";

const SIZE = 60;

export function graphCard(run) {
  const { status, search } = here();
  const none = sum(run.subgoals) ? "No subgoal matches." : "Nothing is planned yet.";
  return card("Subgoals", searchBox("Find a subgoal"), [
    stateChips(run.subgoals, "status", "offset"),
    paged(run, "subgoals", { size: SIZE, none, status, search }, graph),
  ]);
}

function graph(subgoals) {
  const nodes = labelled(subgoals);
  const ids = new Set(nodes.map(({ id }) => id));
  const needed = new Set(nodes.flatMap(({ after }) => after));
  const isJoined = ({ id, after }) => needed.has(id) || after.some((each) => ids.has(each));
  const [joined, alone] = [nodes.filter(isJoined), nodes.filter((each) => !isJoined(each))];
  const elsewhere = needed.difference(ids).size;
  return [
    h("div.graph", null, joined.length > 0 && drawing(joined), alone.length > 0 && tiles(alone)),
    elsewhere > 0 && facts(`These also depend on ${count(elsewhere, "subgoal")} not shown.`),
  ];
}

function drawing(nodes) {
  const { spots, edges, width, height } = layOut(nodes);
  // Across, all is in shares of the width, so the drawing can squeeze to fit its card.
  const across = (length) => `${(100 * length) / width}%`;
  const spot = ({ node: subgoal, x, y }) =>
    node(subgoal, { left: across(x), top: `${y}px`, width: across(NODE.width) });
  const box = { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none" };
  return h("div.drawing", { style: { "--width": `${width}px`, height: `${height}px` } }, [
    h("svg", { ...box, "aria-hidden": "true" }, h("path", { d: edges.join("") })),
    spots.map(spot),
  ]);
}

function labelled(subgoals) {
  const labels = shortIds(subgoals.map(({ id }) => id));
  return subgoals.map((each) => ({ ...each, label: labels.get(each.id) }));
}

const tiles = (nodes) => h("div.tiles", null, nodes.map((each) => node(each)));
export const itemTiles = (subgoals) => tiles(labelled(subgoals));

function node({ id, label, task, item, status, attempts, items }, position) {
  const size = sum(items);
  const props = { key: id, href: toSheet("subgoal", id), class: `is-${status}`, title: task };
  const progress = `${number(items.done ?? 0)} of ${number(size)} done`;
  const tries = attempts > 1 && ` · ${attempts} tries`;
  return h("a.node", { ...props, style: { height: `${NODE.height}px`, ...position } }, [
    h("b", { title: id }, label),
    size ? stack(items) : h("span", { dir: "auto" }, item ?? task),
    h("small", null, size ? progress : [status, tries]),
  ]);
}
