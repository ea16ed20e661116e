// What the server says. A view reads what it needs as it is drawn, and is drawn again on a reply.

import { redraw } from "./dom.js";
import { Stored } from "./stored.js";

const PATIENCE = 120_000;
// After this long with no reply the server is pinged, and it has as long again to answer.
const SILENCE = 2_500;
const KEPT_UNUSED = 60_000;
// After a slow reply, that one rests for this many times as long, so watching never hogs a core.
const REST = 3;
const FILTERS = ["offset", "search", "status", "kind", "sort", "descending"];

const replies = new Map();
const lastShown = new Map();
// The key of each action that has had no reply. Sent again with it, the action has one effect.
const unconfirmed = new Stored("unconfirmed", sessionStorage);
let beat = 0;
let nextPing = performance.now() + SILENCE;

export const connection = { trouble: null };

takeToken();

/** Out of the address, where a screenshot or a copied link would give it away. */
function takeToken() {
  const given = new URLSearchParams(location.search).get("token");
  if (!given) return;
  localStorage.setItem("token", given);
  history.replaceState(history.state, "", `/${location.hash}`);
}

/** An error is `unanswered` if the request may or may not have had its effect. */
export async function request(path, { headers, patience = PATIENCE, isFile = false, ...options } = {}) {
  let response, said;
  try {
    response = await fetch(`/api/${path}`, {
      ...options,
      headers: { authorization: `Bearer ${localStorage.getItem("token") ?? ""}`, ...headers },
      signal: AbortSignal.timeout(patience),
    });
    said = await (isFile && response.ok ? response.blob() : response.text());
  } catch {
    connection.trouble = "The server does not answer. This is how things last stood.";
    const error = new Error("The server does not answer. Is `oncourse serve` running?");
    throw Object.assign(error, { unanswered: true });
  }
  const isJson = response.headers.get("content-type")?.includes("json");
  const value = isFile && response.ok ? said : isJson ? JSON.parse(said) : {};
  nextPing = performance.now() + SILENCE;
  connection.trouble = response.status === 401 ? value.error : null;
  if (response.ok) return value;
  const why = value.error ?? `The server failed (${response.status}). Its log says why.`;
  throw Object.assign(new Error(why), { gone: response.status === 404 });
}

/** Tells a server that is slow at one request from one that has stopped. */
async function ping() {
  nextPing = performance.now() + 2 * SILENCE;
  // `connection` has the outcome.
  await Promise.allSettled([request("ping", { patience: SILENCE })]);
  redraw();
}

/** `{data, error}` as last heard. It is asked for again whenever `version` has changed. */
function read(path, version) {
  if (!replies.has(path)) replies.set(path, { due: 0 });
  const reply = replies.get(path);
  reply.used = performance.now();
  const stale = reply.error ? reply.beat !== beat : reply.version !== version;
  if (stale && reply.used >= reply.due) refresh(path, reply, version);
  return reply;
}

async function refresh(path, reply, version) {
  const began = performance.now();
  Object.assign(reply, { due: Infinity, beat });
  try {
    Object.assign(reply, { data: await request(path), error: null, version });
  } catch (error) {
    reply.error = error.message;
    // A deleted run must not stay on show.
    if (error.gone) reply.data = undefined;
  }
  reply.due = performance.now() + Math.min(REST * (performance.now() - began), 10_000);
  redraw();
}

export function tick() {
  beat += 1;
  if (performance.now() >= nextPing && !document.hidden) ping();
  for (const [path, { used }] of replies) {
    if (performance.now() - used > KEPT_UNUSED && !document.hidden) replies.delete(path);
  }
  redraw();
}

function address(id, part, params = {}) {
  const given = Object.entries(params).filter(([, value]) => value != null && value !== "");
  const path = ["runs", id && encodeURIComponent(id), part].filter(Boolean).join("/");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** What is at this path under /api, kept fresh, or read once. */
export const polled = (path) => read(path, beat);
export const once = (path) => read(path, 0);

export const runs = (params) => read(address(null, null, params), beat);
export const overview = (id) => read(address(id), beat);

/** A part of a run that changes as it goes on. */
export const live = (run, part, params) => read(address(run.id, part, params), run.position);

/** A part that is read once. */
export const fixed = (run, part, params) => read(address(run.id, part, params), 0);

/** A window of a list. While another loads, the last one stays, so the page does not jump. */
export function windowOf(run, list, params) {
  const unfiltered = { ...params, ...Object.fromEntries(FILTERS.map((name) => [name, null])) };
  const slot = address(run.id, list, unfiltered);
  const { data, error } = live(run, list, params);
  if (data || error) lastShown.set(slot, data);
  return { data: lastShown.get(slot), error };
}

/** Save a part of a run as a file. A plain link could carry no token but in the open. */
export async function download(run, part, params, name) {
  const href = URL.createObjectURL(await request(address(run.id, part, params), { isFile: true }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_UNUSED);
}

/** Send an action. If no reply comes, the same action can be sent again, and has one effect. */
export async function post(path, value = {}) {
  const body = JSON.stringify(value);
  const action = `${path} ${body}`;
  const key = unconfirmed.get(action) ?? crypto.randomUUID();
  unconfirmed.set(action, key);
  const headers = { "content-type": "application/json", "idempotency-key": key };
  try {
    const reply = await request(path, { method: "POST", headers, body });
    unconfirmed.delete(action);
    return reply;
  } catch (error) {
    if (!error.unanswered) unconfirmed.delete(action);
    throw error;
  }
}

/** Do something to a run. Returns the run that results, which for a fork is the new one. */
export async function act(run, verb, body) {
  const data = await post(address(run.id, verb), body);
  // A new entry, so that an older reply still on its way cannot replace it.
  replies.set(address(data.id), { data, version: beat, due: 0, used: performance.now() });
  return data;
}
