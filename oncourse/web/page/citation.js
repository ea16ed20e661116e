// A quote in its whole document: a PDF's page, a text, or a query with its result.

import { windowOf } from "./api.js";
import { h } from "./dom.js";
import { paged, pager } from "./paging.js";
import { facts, loaded } from "./parts.js";
import { adjust, here, toSheet } from "./place.js";
import { moment, placeOf } from "./words.js";

const QUOTES = 20;
const PROSE = /\.(?:md|markdown|txt|rst)$/i;
// A long line of words, and after it one that starts no item and no field.
const WRAPPED = /^([^|\t\n# ][^|\t\n]{59,119})\n(?=[\p{L}\p{N}\p{Sc}(])(?!\d+[.)] |[\w-]+: )/gmu;

const centre = (node) => {
  // Not `scrollIntoView`, which would move the report beside it too.
  requestAnimationFrame(() => {
    const sheet = node.closest(".sheet");
    if (!sheet) return;
    const [at, frame] = [node.getBoundingClientRect(), sheet.getBoundingClientRect()];
    sheet.scrollBy(0, at.top - frame.top - Math.max((frame.height - at.height) / 2, frame.height / 4));
    node.closest(".source > div").scrollBy(at.left - frame.left - frame.width / 8, 0);
  });
};

/** `id` is a mark's address, and `n` is which of its quotes is on show. */
export function citationSheet(run, { id, n = 0, from }) {
  const view = (quotes, { offset, total }) => {
    const chosen = quotes[n - offset] ?? quotes[0];
    const link = (quote, index) => {
      const href = `${toSheet("citation", id, offset + index)}${from ? `&from=${offset}` : ""}`;
      const props = { href, "aria-current": quote === chosen && "true" };
      return h("a.cite", props, `${offset + index + 1}. ${placeOf(quote)}`);
    };
    const choice = total > 1 && h("nav.quotes", { "aria-label": "Quotes" }, quotes.map(link));
    return [choice, inSource(run, chosen)];
  };
  const options = { id, size: QUOTES, name: "from", none: "This run cites no such quote." };
  return { title: "Citation", body: paged(run, "cited", options, view) };
}

export function inSource(run, quote) {
  const { address, title, fetched, call } = quote;
  // With no position it is read once, and not again whenever the run moves on.
  const reply = windowOf({ id: run.id, position: 0 }, "document", { id: address, offset: here().page });
  const target = quote.link || quote.uri;
  const outside = { href: target, target: "_blank", rel: "noreferrer" };
  const { data } = reply;
  const toggleZoom = () => adjust({ zoom: here().zoom ? null : 1 });
  const back = () => adjust({ page: null });
  return h("figure.source", { key: address }, [
    h("figcaption", null, [
      h("b", null, placeOf(quote)),
      facts(
        !quote.uri.endsWith(title) && title,
        fetched && `as fetched ${moment(fetched)}`,
        /^https?:\/\//i.test(target) && h("a", outside, "Open the original"),
        data && data.offset !== data.own && h("button.quiet", { onclick: back }, "Back to the quote"),
        data?.page && h("button.quiet", { onclick: toggleZoom }, here().zoom ? "Fit the page" : "Enlarge"),
      ),
      quote.ocr && h("p.warning", null, "This was read by OCR, so check it against the page."),
      data?.notice && h("p.warning", null, data.notice),
      data && pager(data, 1, "page"),
    ]),
    call && h("pre.sql", { tabindex: 0 }, data?.sql ?? call),
    loaded(reply, (shown) => h("div", { key: shown.offset, tabindex: here().zoom && 0 }, body(shown, quote))),
  ]);
}

function body(shown, quote) {
  if (shown.result) return result(shown.result);
  if (!shown.page) return passage(PROSE.test(quote.uri) ? reflowed(shown.text) : shown.text);
  const isUnmarked = shown.offset === shown.own && shown.page.found < 1;
  return [isUnmarked && h("blockquote.passage", { dir: "auto" }, quote.text), picture(shown, quote)];
}

/** Without the breaks of a paragraph that was wrapped for another width. */
function reflowed([before, words, after]) {
  const whole = `${before}${words}${after}`.replace(WRAPPED, "$1 ");
  const [start, end] = [before.length, before.length + words.length];
  return [whole.slice(0, start), whole.slice(start, end), whole.slice(end)];
}

function passage([before, words, after]) {
  const marked = words && h("mark", { mounted: centre }, words);
  return h("div.passage", { dir: "auto" }, before, marked, after);
}

function picture({ page, offset, own }, quote) {
  const { width, height, boxes } = page;
  // On a canvas, since an image's address could carry no token but in the open.
  const mounted = async (canvas) => {
    const bytes = Uint8Array.from(atob(page.picture), (each) => each.charCodeAt(0));
    canvas.getContext("2d").drawImage(await createImageBitmap(new Blob([bytes])), 0, 0);
  };
  const box = ([left, top, right, bottom], index) => {
    const shares = Object.entries({ left, top, width: right - left, height: bottom - top });
    const style = Object.fromEntries(shares.map(([name, share]) => [name, `${100 * share}%`]));
    return h("mark", { key: here().zoom, style, mounted: index ? null : centre });
  };
  const label = `Page ${offset + 1}${offset === own ? `, with the quote: ${quote.text}` : ""}`;
  return h("div.page", { class: here().zoom && "enlarged", role: "img", "aria-label": label }, [
    h("canvas", { width, height, mounted }),
    boxes.map(box),
  ]);
}

function result({ notes, headings, rows }) {
  const row = ({ cells, quoted }) =>
    h("tr", { class: quoted && "quoted" }, cells.map((each) => h("td", { dir: "auto" }, each)));
  const head = h("thead", null, h("tr", null, headings.map((each) => h("th", null, each))));
  return h("div.result", null, [
    notes.map((each) => facts(each)),
    h("div.scroll", { tabindex: 0 }, h("table", null, head, h("tbody", null, rows.map(row)))),
  ]);
}
