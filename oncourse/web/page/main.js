// Draws the place in the address, and keeps it fresh.

import { connection, overview, tick } from "./api.js";
import { eventSheet, attemptSheet } from "./events.js";
import { citationSheet, findingSheet } from "./claims.js";
import { h, patch } from "./dom.js";
import { loaded } from "./parts.js";
import { NO_SHEET, go, here, to } from "./place.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { amendSheet, forkSheet, noteSheet } from "./steering.js";
import { subgoalSheet } from "./subgoal.js";

const BEAT = 1_000;
const BEAT_WHEN_HIDDEN = 20_000;
const THEMES = ["auto", "light", "dark"];
const SHEETS = new Map(
  Object.entries({
    subgoal: subgoalSheet,
    attempt: attemptSheet,
    event: eventSheet,
    finding: findingSheet,
    citation: citationSheet,
    note: noteSheet,
    amend: amendSheet,
    fork: forkSheet,
  }),
);

const [top, main, dialog] = ["#top", "main", "dialog"].map((each) => document.querySelector(each));
const drawn = { run: here().run, sheet: null, beat: 0 };

function draw() {
  const place = here();
  const reply = place.run && overview(place.run);
  patch(top, topBar(place));
  patch(main, reply ? loaded(reply, runPage) : runsPage());
  if (place.run !== drawn.run) {
    drawn.run = place.run;
    main.focus();
    scrollTo(0, 0);
  }
  const sheet = reply?.data && SHEETS.get(place.show)?.(reply.data, place);
  drawSheet(sheet, sheet && JSON.stringify([place.run, place.show, place.id]));
}

function drawSheet(sheet, key) {
  if (!sheet) dialog.close();
  else if (!dialog.open) dialog.showModal();
  const close = h("button.step", { "aria-label": "Close", onclick: closeSheet }, "×");
  const head = sheet && h("header", null, h("h2", { id: "sheet-title" }, sheet.title), close);
  patch(dialog, sheet && [head, h("div.sheet", { key, tabindex: -1 }, sheet.body)]);
  if (sheet && key !== drawn.sheet) {
    (dialog.querySelector("[autofocus]") ?? dialog.lastChild).focus({ preventScroll: true });
  }
  drawn.sheet = key;
}

function closeSheet() {
  go(to({ ...here(), ...NO_SHEET }));
}

function topBar(place) {
  const theme = localStorage.getItem("theme") ?? "auto";
  document.documentElement.dataset.theme = theme;
  const onclick = () => {
    localStorage.setItem("theme", THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length]);
    draw();
  };
  const { trouble } = connection;
  return [
    h("nav", { "aria-label": "Site" }, [
      h("a.brand", { href: "#" }, h("img", { src: "/page/icon.svg", alt: "" }), "oncourse"),
      place.run && [h("a.crumb", { href: "#" }, "Runs"), h("span.crumb.id", null, place.run)],
      h("span.link", { class: trouble ? "is-failed" : "is-done" }, trouble ? "Offline" : "Live"),
      h("button.quiet", { onclick }, `Theme: ${theme}`),
    ]),
    trouble && h("p.offline", { role: "alert" }, trouble),
  ];
}

function beat() {
  if (document.hidden && Date.now() - drawn.beat < BEAT_WHEN_HIDDEN) return;
  drawn.beat = Date.now();
  tick();
}

let queued = false;
addEventListener("redraw", () => {
  if (queued) return;
  queued = true;
  queueMicrotask(() => {
    queued = false;
    draw();
  });
});
addEventListener("hashchange", draw);
document.addEventListener("visibilitychange", beat);
dialog.addEventListener("cancel", closeSheet);
// On the press, not the click: a selection that is dragged out of the sheet must not close it.
dialog.addEventListener("pointerdown", (event) => event.target === dialog && closeSheet());
setInterval(beat, BEAT);
draw();
