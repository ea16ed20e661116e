// Numbers, times and codes as a person reads them.

const format = (options) => new Intl.DateTimeFormat(undefined, options).format;
const DAY = { month: "short", day: "numeric" };
const MINUTE = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const dated = format({ ...DAY, ...MINUTE });
const ofAnotherYear = format({ ...DAY, ...MINUTE, year: "numeric" });
const timed = format({ ...MINUTE, second: "2-digit" });
const UNITS = [["d", 86_400], ["h", 3_600], ["min", 60], ["s", 1]];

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
