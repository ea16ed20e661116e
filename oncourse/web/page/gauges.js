// Spend against the budget, and drift over time.

import { h } from "./dom.js";
import { card, empty, facts, stack } from "./parts.js";
import { REASONS, count, duration, moment, money, number, sum } from "./words.js";

const NEARLY_SPENT = 0.8;
const UNITS = [
  ["dollars", "Dollars", money],
  ["tokens", "Tokens", number],
  ["calls", "Model calls", number],
  ["time", "Working time", duration],
];
const VERDICTS = { kept: "kept", ...REASONS };

export function spendCard({ usage, budget, budget_is_default: isDefault }) {
  const gauge = ([unit, label, say]) => {
    const [spent, limit] = [usage[unit], budget[unit]];
    const share = Math.min(spent / limit, 1);
    const tone = share < NEARLY_SPENT ? "is-running" : "is-paused";
    const meter = { role: "meter", "aria-label": label, "aria-valuenow": Math.round(100 * share) };
    return h("div.gauge", { key: unit }, [
      h("span", null, label),
      h("span", null, h("b", null, say(spent)), limit && ` of ${say(limit)}`),
      limit && h("span.stack", meter, h("i", { class: tone, style: { width: `${100 * share}%` } })),
    ]);
  };
  const { unpriced_calls: unpriced, lost_calls: lost } = usage;
  return card("Spend", isDefault && facts("default budget"), [
    UNITS.map(gauge),
    unpriced > 0 && facts(`Dollars leave out ${count(unpriced, "call")} with no known price.`),
    lost > 0 && facts(`It counts ${count(lost, "call")} with no reply at the worst case.`),
  ]);
}

export function driftCard({ drift, streak }) {
  const periods = drift.map((each) => ({ ...each, counts: { kept: each.kept, ...each.refused } }));
  const most = Math.max(1, ...periods.map(({ counts }) => sum(counts)));
  const seen = Object.keys(VERDICTS).filter((name) => periods.some(({ counts }) => counts[name]));
  const row = ({ first, last, start, counts, refused }) => {
    const attempts = first === last ? number(first) : `${number(first)}–${number(last)}`;
    const share = `${Math.round((100 * sum(refused)) / (sum(counts) || 1))}%`;
    return h("tr", { key: first }, [
      h("th", { scope: "row" }, attempts, h("small", null, moment(start))),
      h("td", null, stack(counts, seen, most)),
      h("td", null, share),
    ]);
  };
  const heads = ["Attempts", "At the gate", "Refused"].map((text) => h("th", null, text));
  const key = (name) => h("span.key", { key: name, class: `is-${name}` }, VERDICTS[name]);
  if (!periods.length) return card("Drift", null, empty("The gate has judged nothing yet."));
  return card("Drift", null, [
    streak && h("p.problem", null, streak),
    h("table.drift", null, [
      h("thead", null, h("tr", null, heads)),
      h("tbody", null, periods.map(row)),
    ]),
    h("div.legend", null, seen.map(key)),
  ]);
}
