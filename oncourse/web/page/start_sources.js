// A new question's sources: files that are dropped or chosen, folders, and how each file was read.

import { polled, post } from "./api.js";
import { h, redraw } from "./dom.js";
import { folderPicker } from "./folders.js";
import { Form } from "./forms.js";
import { pager } from "./paging.js";
import { dismissButton, facts, pill, problem } from "./parts.js";
import { here } from "./place.js";
import { changed, dropped, upload, uploadsOf } from "./uploads.js";
import { bytes, count, number } from "./words.js";

const SIZE = 8;
const TONES = { read: "done", "partly read": "incomplete", skipped: "failed" };

// What takes a drop. Anywhere on the page will do, since a miss would open the file in its place.
let take = null;
let isOver = false;
// The last list stays while the next is read, so that the form does not jump.
let last = {};

export function sources(form, { limits, has_folders: hasFolders, kept_in: keptIn }) {
  const add = (found) => {
    form.set({}); // From now on the draft's id is kept.
    upload(form.values.draft, found, limits);
  };
  take = (transfer) => add(dropped(transfer, limits));
  const onchange = ({ target }) => {
    add([...target.files].map((file) => [file.name, file]));
    target.value = "";
  };
  const onclick = ({ target }) => target.nextSibling.click();
  return h("section.start-sources", { "aria-label": "Sources" }, [
    h("div.drop", { class: isOver && "is-over" }, [
      h("p", null, [
        "Drop files or a folder here, or ",
        h("button", { type: "button", onclick }, "Choose files"),
        h("input", { type: "file", multiple: true, hidden: true, onchange }),
      ]),
      facts(
        "PDF, Office, HTML, CSV and text",
        `up to ${bytes(limits.file)} each, ${number(limits.files)} files and ${bytes(limits.total)}`,
      ),
      keptIn && facts(`They are kept in ${keptIn}. A worker on another machine needs that folder.`),
    ]),
    hasFolders && folderPicker(form),
    uploadNotes(uploadsOf(form.values.draft)),
    files(form.values),
  ]);
}

/** Why a run should not start on these sources yet. */
export function unreadyBecause(values, web) {
  if (uploadsOf(values.draft).busy) return "Files are still being added. Start when they are in.";
  const { data } = survey(values);
  const allSkipped = data?.total > 0 && data.counts.skipped === data.total;
  return allSkipped && !web && "None of these files can be read. Add others.";
}

function survey({ draft, folders }) {
  const { version } = uploadsOf(draft);
  const query = new URLSearchParams({ version, offset: here().files ?? 0, limit: SIZE });
  for (const folder of folders) query.append("folder", folder);
  return polled(`drafts/${draft}/files?${query}`);
}

function uploadNotes({ notes }) {
  if (!notes.size) return null;
  const dismiss = () => {
    notes.clear();
    redraw();
  };
  const lines = [...notes].map(([name, note]) => h("p", null, h("bdi", null, name), ` ${note}`));
  const about = { role: "alert", tabindex: 0, "aria-label": "About your files" };
  return h("div.failure", null, h("div.advice.is-paused", about, lines), dismissButton(dismiss));
}

function files(values) {
  const { draft } = values;
  const { busy, waiting } = uploadsOf(draft);
  const { data, error } = busy ? {} : survey(values);
  if (data?.items || last.draft !== draft) last = { draft, found: data?.items && data };
  const { found } = last;
  const said = busy ? `Adding ${count(waiting.length || 1, "file")}…` : !error && summary(data);
  return h("div.files", { tabindex: -1 }, [
    h("p.tally", { role: "status" }, said),
    problem(error ?? data?.error),
    found && !error && [
      pager(found, SIZE, "files"),
      found.total > 0 && h("ul", { "aria-label": "Files" }, found.items.map((f) => row(draft, f))),
    ],
  ]);
}

function summary(data) {
  if (!data) return last.found?.total > 0 && "Reading…";
  const { reading, total, counts } = data;
  if (reading?.total > 1) return `Reading: ${number(reading.done)} of ${number(reading.total)}…`;
  if (reading) return "Reading…";
  const parts = Object.keys(TONES).filter((status) => counts[status]);
  const tally = parts.map((status) => `${number(counts[status])} ${status}`).join(", ");
  return total > 0 && `${count(total, "file")}: ${tally}.`;
}

function row(draft, { uri, status, notes, characters, upload: name }) {
  const form = new Form(null, `remove ${draft} ${name}`);
  const button = form.button("Remove", async () => {
    await post(`drafts/${draft}/remove`, { name });
    changed(draft);
  }, "quiet");
  button.props["aria-label"] = `Remove ${name}`;
  return h("li", { key: uri }, [
    h("div", null, [
      h("bdi", null, uri),
      facts(characters > 0 && count(characters, "character"), ...notes),
      form.error,
    ]),
    pill(TONES[status], status),
    name && button,
  ]);
}

function follow(event) {
  if (!document.querySelector(".drop") || !event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  if (event.type === "drop") take(event.dataTransfer);
  const was = isOver;
  isOver = event.type === "dragover" || (event.type === "dragleave" && !!event.relatedTarget);
  if (isOver !== was) redraw();
}

for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, follow);
