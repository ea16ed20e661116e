// Sends a draft's files to the server, one at a time, and keeps what became of those that failed.

import { request } from "./api.js";
import { redraw } from "./dom.js";
import { bytes } from "./words.js";

const HOUR = 3_600_000;

const drafts = new Map();

/** `waiting` has the files yet to be sent, and `notes` what to say of them by name. */
export function uploadsOf(draft) {
  if (!drafts.has(draft)) {
    drafts.set(draft, { waiting: [], notes: new Map(), busy: 0, version: crypto.randomUUID() });
  }
  return drafts.get(draft);
}

/** Send no more of its files. */
export function forgetUploads(draft) {
  uploadsOf(draft).waiting.length = 0;
  drafts.delete(draft);
}

/** Say that the draft's files have changed, so that they are read again. */
export function changed(draft) {
  uploadsOf(draft).version = crypto.randomUUID();
  redraw();
}

/** `found` is a promise of `[name, file]` pairs, since a dropped folder takes time to list. */
export async function upload(draft, found, limits) {
  const state = uploadsOf(draft);
  state.busy += 1;
  redraw();
  try {
    const files = await found;
    const isIdle = !state.waiting.length;
    state.waiting.push(...files);
    while (isIdle && state.waiting.length) {
      const [name, file] = state.waiting[0];
      await send(draft, name, file, limits, state.notes);
      state.waiting.shift();
      redraw();
    }
  } catch (error) {
    state.notes.set("What you dropped", `was not added. ${error.message}`);
  }
  state.busy -= 1;
  changed(draft);
}

async function send(draft, name, file, limits, notes) {
  notes.delete(name);
  try {
    if (file.size > limits.file) throw new Error(`It is over ${bytes(limits.file)}.`);
    const path = `drafts/${draft}/files?${new URLSearchParams({ name })}`;
    const { replaced } = await request(path, { method: "PUT", body: file, patience: HOUR });
    if (replaced) notes.set(name, "has replaced the file of that name.");
  } catch (error) {
    notes.set(name, `was not added. ${error.message}`);
  }
}

/** The files of a drop, and those in its folders. Call it during the event. */
export async function dropped({ items }, limits) {
  const given = [...items].filter((item) => item.kind === "file");
  const pending = given.map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  const files = [];
  for (const entry of pending) {
    if (entry instanceof File) files.push([entry.name, entry]);
    else if (entry.isFile) files.push([entry.fullPath.slice(1), await called(entry, "file")]);
    else pending.push(...(await visibleIn(entry)));
    if (files.length > limits.files) throw new Error(`It has over ${limits.files} files.`);
  }
  return files;
}

async function visibleIn(folder) {
  const [reader, entries] = [folder.createReader(), []];
  // A browser lists a folder in batches.
  for (let batch; (batch = await called(reader, "readEntries")).length; ) entries.push(...batch);
  return entries.filter((entry) => !entry.name.startsWith("."));
}

const called = (object, method) => new Promise((done, failed) => object[method](done, failed));

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some((each) => each.busy)) event.preventDefault();
});
