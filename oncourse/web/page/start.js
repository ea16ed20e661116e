// A new question: its box, its sources, how it is researched, and the button that starts it.

import { polled, post } from "./api.js";
import { h } from "./dom.js";
import { Form } from "./forms.js";
import { announce } from "./notices.js";
import { loaded } from "./parts.js";
import { adjust, go, here, to } from "./place.js";
import { sources, unreadyBecause } from "./start_sources.js";
import { forgetUploads } from "./uploads.js";

const DEPTHS = [["quick", "Quick"], ["normal", "Normal"], ["deep", "Deep"]];
const CLAUDE = [
  ["default", "Claude Opus and Sonnet"],
  ["anthropic:claude-sonnet-5-6", "Claude Sonnet"],
  ["anthropic:claude-haiku-5-5", "Claude Haiku"],
];

const blank = () => ({ draft: crypto.randomUUID(), folders: [], depth: "normal", budget: "$5" });
let initial = blank();

export function startPage() {
  document.title = "New question · oncourse";
  const form = new Form(null, "start", initial);
  // An empty home shows this too. A run that appears there must not take the form away.
  if (form.hasDraft && !here().new) adjust({ new: 1 });
  const reply = polled("choices");
  const question = h("textarea.question", {
    "aria-labelledby": "start-title",
    dir: "auto",
    rows: 3,
    required: true,
    placeholder: "Which coatings last longest above 45 °C?",
    value: form.values.question ?? "",
    oninput: (event) => form.set({ question: event.target.value }),
    mounted: (box) => queueMicrotask(() => box.focus()),
  });
  const rest = loaded(reply, (choices) => [
    sources(form, choices),
    settings(form, choices),
    h("div.buttons", null, form.button("Start", null, "primary"), form.hasDraft && clear(form)),
    form.error,
  ]);
  return h("div.start", null, [
    h("h1", { id: "start-title" }, "What do you want to find out?"),
    form.around([question, rest], reply.data && ((values) => start(values, reply.data))),
  ]);
}

/** The model that was chosen, if it is still on offer, and otherwise the best that is. */
function modelOf(values, choices) {
  const offered = models(choices).filter(([, , disabled]) => !disabled).map(([value]) => value);
  return offered.includes(values.model) ? values.model : offered[0];
}

function models({ agent, has_key: hasKey }) {
  return [
    ...(agent ? [["agent", `Your agent, ${agent}`]] : []),
    ...CLAUDE.map(([value, label]) => [value, hasKey ? label : `${label} (needs a key)`, !hasKey]),
    ["offline", "Offline, with no model"],
    ["other", "Another model…"],
  ];
}

const searchesWeb = (values, choices) =>
  Boolean(values.web) && modelOf(values, choices) !== "offline" && !choices.web_problem;

async function start(values, choices) {
  const model = modelOf(values, choices);
  const web = searchesWeb(values, choices);
  const unready = unreadyBecause(values, web);
  if (unready) throw new Error(unready);
  const { draft, question, folders, depth, budget } = values;
  const { id } = await post("runs", {
    ...{ draft, question, folders, web, model: model === "other" ? values.other : model },
    ...(model !== "offline" && { depth, budget }),
  });
  initial = blank();
  forgetUploads(draft);
  if (here().run) announce(here().run, `Your question has started, as run ${id}.`);
  else go(to({ run: id, tab: "report" }));
}

function clear(form) {
  const clearing = new Form(null, "clear");
  const work = async () => {
    const { draft } = form.values;
    forgetUploads(draft);
    await post(`drafts/${draft}/discard`);
    initial = blank();
    form.discard();
    adjust({ files: null });
    document.querySelector(".question")?.focus();
  };
  return [clearing.button("Clear", work), clearing.error];
}

function settings(form, choices) {
  const model = modelOf(form.values, choices);
  const disabled = model === "offline";
  const web = h("input", {
    type: "checkbox",
    checked: searchesWeb(form.values, choices),
    disabled: disabled || Boolean(choices.web_problem),
    onchange: (event) => form.set({ web: event.target.checked }),
  });
  const other = { required: true, placeholder: "provider:name, such as ollama:qwen3" };
  return h("section.settings", { "aria-label": "Settings" }, [
    h("div.choices", null, [
      select(form, "model", "Model", models(choices), model),
      select(form, "depth", "Depth", DEPTHS, form.values.depth, disabled),
      form.field("input", "budget", "Budget", { disabled, placeholder: "No limit" }),
    ]),
    model === "other" && form.field("input", "other", "The model's name", other),
    h("label.check", null, web, "Search the web"),
    h("p.facts", null, disabled ? OFFLINE : [BUDGET, " ", choices.web_problem]),
    !choices.has_key && !choices.agent && keyAdvice(),
  ]);
}

const OFFLINE =
  "Offline it quotes the passages of your files that match the question's words, at no cost. " +
  "Writing an answer and searching the web take a model.";
const BUDGET = "At its budget the run waits for you. It can also be 2M tokens, 500 calls or 8h.";

function select(form, name, label, options, chosen, disabled = false) {
  const option = ([value, text, off]) =>
    h("option", { key: value, value, disabled: off, selected: value === chosen }, text);
  const props = { disabled, onchange: (event) => form.set({ [name]: event.target.value }) };
  // A new one for each draft, since a browser ignores `selected` once a person has chosen.
  const input = h("select", { ...props, key: form.values.draft }, options.map(option));
  return h("label.field", { key: name }, h("span", null, label), input);
}

function keyAdvice() {
  return h("div.advice.is-paused", null, [
    h("p", null, [
      h("b", null, "The server has no key for Claude. "),
      "You can start offline now. Or make a key at console.anthropic.com, stop the server, and " +
        "start it again with the key, as below. Your question and files will be kept.",
    ]),
    h("code", null, "ANTHROPIC_API_KEY=your-key oncourse serve"),
  ]);
}
