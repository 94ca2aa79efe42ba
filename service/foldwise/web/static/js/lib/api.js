// Calls to the public API. Paths are relative, so the pages work under any prefix.

import { parse, parseOr } from "./json.js";
import { authorization, currentKey, setKey } from "./key.js";

const LARGEST_PAGE = 1000;
const UNREACHABLE = "The server did not answer. Check that Foldwise is running, then try again.";

let page = new AbortController();

/** A problem reply, or a fault in a form that is shown the same way. `errors` has each fault. */
export class ApiError extends Error {
  constructor({ detail, status, code, field, errors }) {
    super(detail);
    Object.assign(this, {
      status,
      code,
      field,
      errors: errors?.length ? errors : [{ field, detail }],
    });
  }
}

export const wasAborted = (error) => error.name === "AbortError";

/** Ends the requests of the page on show, and gives the signal that will end the next one's. */
export function leavePage() {
  page.abort();
  page = new AbortController();
  return page.signal;
}

/** The successful `Response`. The body is `json` or a `file`. It ends with the page, unless `outlivesPage`. */
export async function request(path, options = {}) {
  const { method, query, json, file, outlivesPage, key = currentKey() } = options;
  const headers = { ...authorization(key), ...options.headers };
  const signal = outlivesPage ? null : page.signal;
  if (json) headers["Content-Type"] = "application/json";
  if (file) headers["Content-Type"] = "application/octet-stream";
  const body = json ? JSON.stringify(json) : file;
  const reply = await send(address(path, query), { method, headers, body, signal });
  if (reply.ok) return reply;
  if (reply.status === 401 && key && key === currentKey()) setKey(null);
  const unexplained = { detail: `The server answered ${reply.status}. Try again.` };
  const problem = parseOr(await reply.text(), null);
  throw new ApiError({ ...unexplained, ...problem, status: reply.status });
}

export async function call(path, options) {
  const text = await (await request(path, options)).text();
  return text ? parse(text) : null;
}

export const get = (path, query) => call(path, { query });
export const post = (path, json, query) => call(path, { method: "POST", json, query });
export const remove = (path) => call(path, { method: "DELETE" });

/** Null in place of a 404, for what may have been deleted since it was named. */
export function find(path) {
  return get(path).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
}

/** Every item of a list. */
export async function everything(path, query) {
  const items = [];
  for (;;) {
    const slice = await get(path, { ...query, limit: LARGEST_PAGE, offset: items.length });
    items.push(...slice.items);
    if (items.length >= slice.total || !slice.items.length) return items;
  }
}

export function address(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, value]),
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

async function send(url, options) {
  try {
    return await fetch(url, options);
  } catch (error) {
    throw wasAborted(error) ? error : new ApiError({ detail: UNREACHABLE });
  }
}
