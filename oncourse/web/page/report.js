// The report as an article, with its outline beside it. Until the run ends, it is the work so far.

import { download, windowOf } from "./api.js";
import { h, redraw } from "./dom.js";
import { followUps } from "./ending.js";
import { Form } from "./forms.js";
import { mark, prose } from "./markup.js";
import { paged, pager } from "./paging.js";
import { facts, loaded } from "./parts.js";
import { adjust, here } from "./place.js";
import { outputValues, tableCard } from "./table.js";
import { count } from "./words.js";

const SOURCES = 200;
const SOURCES_OF_TABLE = 10;
const FORMATS = { md: "Markdown", html: "HTML", docx: "Word", bib: "BibTeX" };

// The ids of the heading that is being read, and of one to go to as soon as it is drawn.
let [current, due] = [null, null];

export function reportTab(run) {
  const view = (report) => {
    const more = [
      report.output && ["result", "Typed result", outputValues(run)],
      report.sources > 0 && ["sources", "Sources", sources(run, report.rows ? SOURCES_OF_TABLE : SOURCES)],
      run.ended && run.findings > 0 && ["follow-ups", "Ask a follow-up", followUps(run)],
    ].filter(Boolean);
    const part = ([id, title, body]) =>
      h("section", { key: id, class: id, "aria-labelledby": id }, anchor("h3", id, title), body);
    return h("div.reading", { class: report.rows > 0 && "has-table" }, [
      h("div.margin", null, outline(report, more), downloads(run, report)),
      article(run, report),
      report.rows > 0 && tableCard(run),
      h("div.after", null, more.map(part)),
    ]);
  };
  return loaded(windowOf(run, "report", { offset: here().part }), view);
}

function article(run, report) {
  let number = 0;
  const heading = (level, inside) => {
    // The run's own heading, which is above it, is not printed.
    if (level === 1) return h("h2", { class: inside.join("") === run.objective && "printed" }, inside);
    if (level > 3) return h("h5", null, inside);
    return anchor(`h${level + 1}`, `heading-${report.offset}-${number++}`, inside);
  };
  const hasAnalysis = JSON.stringify(report.nodes).includes('["analysis",');
  const key = h("p.facts.key-to-text", null, [
    "Text with a ",
    h("span.analysis", null, "dotted line"),
    " is the writer's analysis. Facts cite a source.",
  ]);
  return h("article.report", { "aria-label": "Report" }, [
    !run.ended && facts("The run has not ended. This is its accepted work so far."),
    pager(report, 1, "part"),
    h("div.prose", { key: report.offset, dir: "auto" }, prose(report.nodes, report.quotes, heading)),
    hasAnalysis && key,
  ]);
}

function anchor(tag, id, inside) {
  return h(tag, { key: id, id, tabindex: -1, "data-outlined": true, mounted: reach }, inside);
}

function reach() {
  const heading = due && document.getElementById(due);
  if (!heading) return;
  due = null;
  requestAnimationFrame(() => {
    heading.focus({ preventScroll: true });
    heading.scrollIntoView();
  });
}

function outline(report, more) {
  const entry = (id, label, level, part = report.offset) => {
    const onclick = () => {
      due = id;
      adjust({ part: part || null });
      reach();
    };
    const props = { onclick, dir: "auto", "aria-current": id === current && "location" };
    return h("li", { key: id, class: `level-${level}` }, h("button", props, label));
  };
  const written = ({ heading, level, part, number }) =>
    entry(`heading-${part}-${number}`, heading, level, part);
  const planned = ({ heading, state }) =>
    h("li.planned", { key: heading, dir: "auto" }, heading, h("small", null, state));
  return h("nav.outline", { "aria-label": "Outline" }, [
    h("h2", null, "Outline"),
    h("ol", null, [
      report.outline.map(written),
      report.planned.map(planned),
      more.map(([id, title]) => entry(id, title, 2)),
    ]),
  ]);
}

function downloads(run, report) {
  const form = new Form(run, "download");
  const button = ([format, label]) =>
    form.button(label, () => download(run, "export", { format }, `${run.id}.${format}`));
  return h("section.downloads", { "aria-label": "Download" }, [
    h("h2", null, "Download"),
    h("div.buttons", null, Object.entries(FORMATS).map(button), h("button", { onclick: () => print() }, "Print")),
    (report.cut || report.rows > 0) && facts("Print has only the part on show. To print it all, download it."),
    form.error,
  ]);
}

function sources(run, size) {
  const source = ({ number, copy_of: original, marks, more }) => {
    const { uri, title, link, call } = marks[0];
    const target = link || uri;
    const outside = { href: target, target: "_blank", rel: "noreferrer" };
    const name = /^https?:\/\//i.test(target) ? h("a", outside, uri) : uri;
    return h("li", { key: uri, "data-number": number }, [
      h("b", { dir: "auto" }, call ? "Queries and other calls" : title || name),
      !call && facts(title && title !== uri && name, original && `a copy of ${original}`),
      h("p.marks", null, marks.map(mark), more > 0 && h("small", null, `and ${count(more, "more mark")} above`)),
    ]);
  };
  return paged(run, "sources", { size, name: "sources" }, (all) => h("ul", null, all.map(source)));
}

addEventListener("scroll", () => {
  const headings = [...document.querySelectorAll("[data-outlined]")];
  const passed = headings.findLast((each) => each.getBoundingClientRect().top < innerHeight / 3);
  if (passed?.id === current) return;
  current = passed?.id;
  redraw();
});
