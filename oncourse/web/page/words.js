// Numbers, times and codes as a person reads them.

const format = (options) => new Intl.DateTimeFormat(undefined, options).format;
const DAY = { month: "short", day: "numeric" };
const MINUTE = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const dated = format({ ...DAY, ...MINUTE });
const ofAnotherYear = format({ ...DAY, ...MINUTE, year: "numeric" });
const timed = format({ ...MINUTE, second: "2-digit" });
const UNITS = [["d", 86_400], ["h", 3_600], ["min", 60], ["s", 1]];
const ID_SHOWN = 14;
const ID_CONTEXT = 4;

export const STATES = ["done", "running", "paused", "open", "failed", "cancelled"];

export const REASONS = {
  no_evidence: "no evidence",
  unsupported: "unsupported",
  off_goal: "off goal",
  constraint: "breaks a constraint",
  not_done: "not done",
};

export const number = (value) => value.toLocaleString("en-US");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const sum = (counts) => Object.values(counts).reduce((a, b) => a + b, 0);

export function placeOf({ uri, page, line, call }) {
  if (call) return `The result of a call of ${call.split("(")[0]}`;
  return page ? `${uri}, page ${page}` : line ? `${uri}, line ${line}` : uri;
}

export const bytes = (size) => (size < 1e9 ? `${size / 1e6} MB` : `${size / 1e9} GB`);

export function money(dollars) {
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: dollars < 0.01 ? 4 : 2 };
  return `$${dollars.toLocaleString("en-US", digits)}`;
}

export function duration(seconds) {
  if (seconds < 10) return `${Number(seconds.toFixed(seconds < 1 ? 2 : 1))} s`;
  const first = UNITS.findIndex(([, length]) => seconds >= length);
  const [[unit, length], [smaller, part] = []] = UNITS.slice(first);
  const rest = part && Math.floor((seconds % length) / part);
  return `${Math.floor(seconds / length)} ${unit}${rest ? ` ${rest} ${smaller}` : ""}`;
}

/** The time of day if it is today, and otherwise the date too. */
export function moment(at) {
  const [date, now] = [new Date(at), new Date()];
  if (date.toDateString() === now.toDateString()) return timed(date);
  return (date.getFullYear() === now.getFullYear() ? dated : ofAnotherYear)(date);
}

export function ago(at) {
  const seconds = (Date.now() - new Date(at)) / 1000;
  const [unit, length] = UNITS.find(([, each]) => seconds >= each) ?? ["s"];
  return unit === "s" ? "just now" : `${Math.floor(seconds / length)} ${unit} ago`;
}

/** By id, a label for a narrow place. A long id loses the stretches that tell it from no other. */
export function shortIds(ids) {
  const label = (id) => {
    const partings = ids.filter((other) => other !== id).map((other) => sharedStart(id, other));
    if (id.length <= ID_SHOWN || partings.every((at) => at < ID_SHOWN / 2)) return id;
    // From the start of each word in which it parts from another id, and all that follows the last.
    const starts = [...new Set(partings)].sort((a, b) => a - b);
    let [text, end] = ["", 0];
    for (const at of starts) {
      const start = Math.max(id.slice(0, at).search(/[\p{L}\p{N}]*$/u), at - ID_CONTEXT, end);
      const stop = at === starts.at(-1) ? id.length : at + ID_CONTEXT;
      text += `${start > end ? "…" : ""}${id.slice(start, stop)}`;
      end = stop;
    }
    return text;
  };
  return new Map(ids.map((id) => [id, label(id)]));
}

/** How many characters the two have in common, short of the whole of `id`. */
function sharedStart(id, other) {
  let length = 0;
  while (length < id.length - 1 && id[length] === other[length]) length += 1;
  return length;
}
