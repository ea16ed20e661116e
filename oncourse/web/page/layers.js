// Lays a dependency graph out in columns, each node to the right of all that it needs.

export const NODE = { width: 176, height: 68 };
const GAP = { x: 40, y: 10 };
// An edge that skips a column takes a thin slot in it, so that it passes between the nodes.
const LANE = 2;

/** `{spots, edges, width, height}` for `nodes`. What they need and is not among them is left out. */
export function layOut(nodes) {
  const slots = new Map(nodes.map((node) => [node.id, { node, height: NODE.height }]));
  const columns = [];
  const put = (slot, column) => (columns[(slot.column = column)] ??= []).push(slot);
  const reach = (slot, column) => {
    if (slot.column === column) return slot;
    if (!slot.lane) put((slot.lane = { height: LANE, needs: [slot] }), slot.column + 1);
    return reach(slot.lane, column);
  };
  const place = (slot) => {
    if (slot.needs) return slot;
    const needed = [...new Set(slot.node.after)].filter((id) => slots.has(id));
    const before = needed.map((id) => place(slots.get(id)));
    put(slot, Math.max(-1, ...before.map(({ column }) => column)) + 1);
    slot.needs = before.map((each) => reach(each, slot.column - 1));
    return slot;
  };
  slots.forEach(place);
  columns.forEach(settle);
  const all = columns.flat();
  return {
    spots: all.filter(({ node }) => node),
    edges: all.flatMap((slot) => slot.needs.map((from) => edge(from, slot))),
    width: columns.length * (NODE.width + GAP.x) - GAP.x,
    height: Math.max(...all.map(({ y, height }) => y + height)),
  };
}

const middle = (slot) => slot.y + slot.height / 2;
const mean = (values) => values.reduce((a, b) => a + b, 0) / values.length;

/** Put each slot level with what it needs, as nearly as its neighbours allow. */
function settle(column, index) {
  for (const slot of column) {
    slot.x = index * (NODE.width + GAP.x);
    slot.level = index ? mean(slot.needs.map(middle)) : 0;
  }
  let bottom = 0;
  for (const slot of column.sort((a, b) => a.level - b.level)) {
    slot.y = Math.max(slot.level - slot.height / 2, bottom);
    bottom = slot.y + slot.height + GAP.y;
  }
  const lift = Math.min(mean(column.map((slot) => middle(slot) - slot.level)), column[0].y);
  for (const slot of column) slot.y -= lift;
}

function edge(from, to) {
  const [x, y, half] = [from.x + NODE.width, middle(to), to.x - GAP.x / 2];
  const end = to.node ? "m-5 -3.5l5 3.5l-5 3.5" : `h${NODE.width}`;
  return `M${x} ${middle(from)}C${half} ${middle(from)} ${half - 6} ${y} ${to.x - 6} ${y}h6${end}`;
}
