// Draws the place in the address, and keeps it fresh.

import { connection, overview, tick } from "./api.js";
import { eventSheet, attemptSheet } from "./events.js";
import { citationSheet } from "./citation.js";
import { findingSheet, refusalSheet } from "./claims.js";
import { h, patch, redraw } from "./dom.js";
import { closeRunSheet, deleteSheet, retrySheet, rewriteSheet } from "./ending.js";
import { noticesOf } from "./notices.js";
import { dismissButton, loaded } from "./parts.js";
import { closeSheet, here } from "./place.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { isAiming, steadily } from "./steady.js";
import { amendSheet, forkSheet, noteSheet } from "./steering.js";
import { subgoalSheet } from "./subgoal.js";

const BEAT = 1_000;
const BEAT_WHEN_HIDDEN = 20_000;
const THEMES = ["auto", "light", "dark"];
// Where there is room, these open beside the report, which can still be read and clicked.
const BESIDE = ["citation", "finding"];
const wide = matchMedia("(width > 62rem)");
const SHEETS = new Map(
  Object.entries({
    subgoal: subgoalSheet,
    attempt: attemptSheet,
    event: eventSheet,
    finding: findingSheet,
    refusal: refusalSheet,
    citation: citationSheet,
    note: noteSheet,
    amend: amendSheet,
    fork: forkSheet,
    rewrite: rewriteSheet,
    retry: retrySheet,
    close: closeRunSheet,
    delete: deleteSheet,
  }),
);

const find = (selector) => document.querySelector(selector);
const [top, main, notices, dialog] = ["#top", "main", "#notices", "dialog"].map(find);
const drawn = { run: here().run, sheet: null, opener: null, beat: 0 };

function draw() {
  const place = here();
  const reply = place.run && overview(place.run);
  patch(top, topBar(place));
  patch(main, reply ? loaded(reply, runPage) : runsPage());
  const { trouble } = connection;
  patch(notices, [noticesOf(place.run), trouble && h("p.offline", null, trouble)]);
  if (place.run !== drawn.run) {
    drawn.run = place.run;
    main.focus();
    scrollTo(0, 0);
  }
  const sheet = reply?.data && SHEETS.get(place.show)?.(reply.data, place);
  const isModal = !(wide.matches && place.tab === "report" && BESIDE.includes(place.show));
  drawSheet(sheet, sheet && JSON.stringify([place.run, place.show, place.id, isModal]), isModal);
}

function drawSheet(sheet, key, isModal) {
  const focused = document.activeElement;
  if (sheet && key !== drawn.sheet && !dialog.contains(focused)) drawn.opener = focused;
  if (dialog.open && (!sheet || isModal !== dialog.matches(":modal"))) {
    dialog.close();
    // The browser would go back to the link that opened the first of several citations.
    (dialog.contains(focused) ? drawn.opener : focused).focus({ preventScroll: true });
  }
  if (sheet && !dialog.open) dialog[isModal ? "showModal" : "show"]();
  const close = dismissButton(() => closeSheet(), "Close");
  const head = sheet && h("header", null, h("h2", { id: "sheet-title" }, sheet.title), close);
  patch(dialog, sheet && [head, h("div.sheet", { key, tabindex: 0 }, sheet.body)]);
  if (sheet && key !== drawn.sheet) {
    (dialog.querySelector("[autofocus]") ?? dialog.lastChild).focus({ preventScroll: true });
  }
  drawn.sheet = key;
}

function topBar(place) {
  const theme = localStorage.getItem("theme") ?? "auto";
  document.documentElement.dataset.theme = theme;
  const onclick = () => {
    localStorage.setItem("theme", THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length]);
    redraw();
  };
  const { trouble } = connection;
  return h("nav", { "aria-label": "Site" }, [
    h("a.brand", { href: "#" }, h("img", { src: "/page/icon.svg", alt: "" }), "oncourse"),
    place.run && [h("a.crumb", { href: "#" }, "Runs"), h("span.crumb.id", null, place.run)],
    h("span.link", { class: trouble ? "is-failed" : "is-done" }, trouble ? "Offline" : "Live"),
    h("button.quiet", { onclick }, `Theme: ${theme}`),
  ]);
}

function beat() {
  if (isAiming()) return;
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
    steadily(draw);
  });
});
document.addEventListener("visibilitychange", beat);
dialog.addEventListener("cancel", (event) => {
  event.preventDefault(); // It closes when the address has changed.
  closeSheet();
});
addEventListener("keydown", ({ key }) => key === "Escape" && dialog.matches("[open]:not(:modal)") && closeSheet());
wide.addEventListener("change", redraw);
// On the press, not the click: a selection that is dragged out of the sheet must not close it.
dialog.addEventListener("pointerdown", (event) => event.target === dialog && closeSheet());
setInterval(beat, BEAT);
redraw();
