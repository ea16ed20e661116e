// Views are plain trees, laid over the document in place, so focus, selection and scroll outlast a
// refresh. A string only ever becomes a text node.

const SVG = new Set(["svg", "path"]);
const PROPERTIES = new Set(["value", "checked"]);
// These would be invisible, or reverse the text around them, in something a person approves.
const CONTROLS = /[\0-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

const shown = new WeakMap();

/** `name` is a tag and its classes, as "p.soft". `key` tells siblings apart between refreshes. */
export function h(name, props, ...children) {
  const [tag, ...classes] = name.split(".");
  const { key = "", ...rest } = props ?? {};
  return {
    tag,
    identity: `${name} ${key}`,
    props: { ...rest, class: [...classes, rest.class].filter(Boolean).join(" ") || null },
    children,
  };
}

export function patch(parent, children) {
  const wanted = [children].flat(Infinity).filter((each) => each || each === 0);
  const spare = Map.groupBy(parent.childNodes, (node) =>
    node.nodeType === Node.TEXT_NODE ? undefined : (shown.get(node)?.identity ?? null),
  );
  const nodes = wanted.map((child) => spare.get(child.identity)?.shift() ?? create(child));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next) next = node.nextSibling;
    else if (node.isConnected && parent.moveBefore) parent.moveBefore(node, next);
    else parent.insertBefore(node, next);
    update(node, wanted[index]);
  });
}

function create({ tag }) {
  if (!tag) return document.createTextNode("");
  if (SVG.has(tag)) return document.createElementNS("http://www.w3.org/2000/svg", tag);
  return document.createElement(tag);
}

function update(node, view) {
  if (!view.tag) {
    const text = String(view).replaceAll("\f", "\n").replace(CONTROLS, spelt);
    if (node.data !== text) node.data = text;
    return;
  }
  const before = shown.get(node);
  shown.set(node, view);
  for (const name of Object.keys({ ...before?.props, ...view.props })) {
    set(node, name, view.props[name], before?.props[name]);
  }
  patch(node, view.children);
  if (!before) view.props.mounted?.(node);
}

function set(node, name, value, old) {
  if (name === "mounted") return;
  if (name === "style") {
    // The page's policy forbids the attribute.
    for (const each of Object.keys({ ...old, ...value })) {
      node.style.setProperty(each, value?.[each] ?? "");
    }
  } else if (name.startsWith("on") || PROPERTIES.has(name)) {
    if (node[name] !== value) node[name] = value;
  } else if (value === old) return;
  else if (value === false || value == null) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}

function spelt(character) {
  return `[U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}]`;
}

/** Ask for the page to be drawn again. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}
