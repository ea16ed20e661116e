// Picks folders as sources, from those that the server was given and the folders in them.

import { once } from "./api.js";
import { h, redraw } from "./dom.js";
import { loaded } from "./parts.js";
import { number } from "./words.js";

const SIZE = 50;

// For each folder that is open, how many of the folders in it are on show.
const opened = new Map();

export function folderPicker(form) {
  const shown = new Set();
  const tree = inside(null, form, shown);
  // One that was picked stays in sight when its parent is closed, or is no longer on offer.
  const others = form.values.folders.filter((path) => !shown.has(path));
  return h("fieldset.folders", null, [
    h("legend", null, "Or pick folders on the server"),
    tree,
    others.length > 0 && h("ul", null, others.map((path) => folder({ path, name: path }, form))),
  ]);
}

function inside(parent, form, shown) {
  const wanted = opened.get(parent) ?? SIZE;
  const windows = Array.from({ length: wanted / SIZE }, (_, n) => {
    const query = new URLSearchParams({ ...(parent && { id: parent }), offset: n * SIZE });
    return once(`folders?${query}&limit=${SIZE}`);
  });
  return loaded(windows[0], ({ total }) => {
    const items = windows.flatMap(({ data }) => data?.items ?? []);
    const onclick = () => open(parent, wanted + SIZE);
    const more = h("button.quiet", { type: "button", onclick }, `${number(total - wanted)} more`);
    return h("ul", null, [
      items.map((each) => folder(each, form, shown)),
      total > wanted && h("li", { key: "more" }, more),
    ]);
  });
}

function open(path, wanted) {
  if (wanted) opened.set(path, wanted);
  else opened.delete(path);
  redraw();
}

function folder({ path, name, opens }, form, shown) {
  shown?.add(path);
  const { folders } = form.values;
  const onchange = ({ target }) => {
    const rest = folders.filter((each) => each !== path);
    form.set({ folders: target.checked ? [...rest, path] : rest });
  };
  const isOpen = opens && opened.has(path);
  const toggle = {
    type: "button",
    "aria-label": `Folders in ${name}`,
    "aria-expanded": `${isOpen}`,
    onclick: () => open(path, !isOpen && SIZE),
  };
  const box = h("input", { type: "checkbox", checked: folders.includes(path), onchange });
  return h("li", { key: path }, [
    h("div", null, [
      opens ? h("button.step", toggle, "›") : h("span.step"),
      h("label.check", { title: path }, box, h("bdi", null, name || path)),
    ]),
    isOpen && inside(path, form, shown),
  ]);
}
