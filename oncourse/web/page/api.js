// What the server says. A view reads what it needs as it is drawn, and is drawn again on a reply.

import { redraw } from "./dom.js";

const PATIENCE = 120_000;
const KEPT_UNUSED = 60_000;
// After a slow reply, that one rests for this many times as long, so watching never hogs a core.
const REST = 3;

const token = takeToken();
const replies = new Map();
const lastShown = new Map();
let beat = 0;

export const connection = { trouble: null };

/** Out of the address, where a screenshot or a copied link would give it away. */
function takeToken() {
  const given = new URLSearchParams(location.search).get("token");
  if (given) {
    localStorage.setItem("token", given);
    history.replaceState(null, "", `/${location.hash}`);
  }
  return localStorage.getItem("token") ?? "";
}

async function request(path, body) {
  let response, said;
  try {
    response = await fetch(`/api/${path}`, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(PATIENCE),
    });
    said = await response.text();
  } catch {
    connection.trouble = "The server does not answer. This is how things last stood.";
    throw new Error("The server does not answer. Is `oncourse serve` running?");
  }
  const isJson = response.headers.get("content-type")?.includes("json");
  const value = isJson ? JSON.parse(said) : {};
  connection.trouble = response.status === 401 ? value.error : null;
  if (response.ok) return value;
  const why = value.error ?? `The server failed (${response.status}). Its log says why.`;
  throw Object.assign(new Error(why), { gone: response.status === 404 });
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

export const runs = (params) => read(address(null, null, params), beat);
export const overview = (id) => read(address(id), beat);

/** A part of a run that changes as it goes on. */
export const live = (run, part, params) => read(address(run.id, part, params), run.position);

/** A part that is read once. */
export const fixed = (run, part, params) => read(address(run.id, part, params), 0);

/** A window of a list. While another loads, the last one stays, so the page does not jump. */
export function windowOf(run, list, params) {
  const slot = address(run.id, list, { ...params, offset: null, search: null, status: null });
  const { data, error } = live(run, list, params);
  if (data || error) lastShown.set(slot, data);
  return { data: lastShown.get(slot), error };
}

/** Do something to a run. Returns the run that results, which for a fork is the new one. */
export async function act(run, verb, body = {}) {
  const data = await request(address(run.id, verb), body);
  // A new entry, so that an older reply still on its way cannot replace it.
  replies.set(address(data.id), { data, version: beat, due: 0, used: performance.now() });
  return data;
}
