// Every request to the service. A failure becomes an error whose message is a sentence.

import { withQuery } from "./addresses.js";
import { h } from "./dom.js";
import { askForKey, currentKey } from "./key.js";

export class ApiError extends Error {
  /** `status` is 0 if no reply came. */
  constructor(status, message) {
    super(message);
    this.status = status;
    this.isTransient = status === 0 || status === 429 || status >= 500;
  }
}

function unreachable(error) {
  if (error.name === "AbortError") throw error;
  throw new ApiError(0, "The connection to the service failed. Check that it is running.");
}

/** To fetch, a file that it cannot read is the same as a lost connection. */
async function checkReadable(file) {
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(
        `${file.name} is a folder, or has changed since you chose it. Choose it again.`,
      );
    });
}

export async function request(address, { query, json, headers, ...options } = {}) {
  const sent = options.body instanceof FormData ? [...options.body.values()] : [options.body];
  await Promise.all(sent.filter((part) => part instanceof File).map(checkReadable));
  for (;;) {
    const key = currentKey();
    const reply = await fetch(withQuery(address, query), {
      ...options,
      ...(json && { body: JSON.stringify(json) }),
      headers: { ...headers, ...(key && { Authorization: `Bearer ${key}` }) },
    }).catch(unreachable);
    if (reply.ok) return reply;
    // A proxy's error page is not a problem document.
    const problem = await reply.json().catch(() => ({}));
    const detail = problem.detail ?? `The service answered ${reply.status} ${reply.statusText}.`;
    const hasNewKey = reply.status === 401 && (key !== currentKey() || (await askForKey(detail)));
    if (!hasNewKey) throw new ApiError(reply.status, detail);
  }
}

// A label such as a 19-digit code would be rounded as a number, so it stays as it was written.
const keepLongIntegers = (_, value, context) =>
  Math.abs(typeof value === "number" && value) > Number.MAX_SAFE_INTEGER &&
  /^-?\d+$/.test(context?.source)
    ? context.source
    : value;

async function read(reply) {
  return JSON.parse(await reply.text().catch(unreachable), keepLongIntegers);
}

export const get = (address, query) => request(address, { query }).then(read);

/** Null if there is no such thing, as after a deletion. */
export const getIfFound = (address, query) =>
  get(address, query).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

export const post = (address, options) =>
  request(address, { method: "POST", ...options }).then(read);

export const put = (address, json) => request(address, { method: "PUT", json }).then(read);

export const remove = (address) => request(address, { method: "DELETE" });

/** The first `count` items of a list, and whether it has more. */
export async function getPage(address, query, count) {
  const items = [];
  let cursor = null;
  do {
    const limit = Math.min(1000, count - items.length);
    const page = await get(address, { ...query, cursor, limit });
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor && items.length < count);
  return { items, hasMore: Boolean(cursor) };
}

export const getAll = async (address) => (await getPage(address, {}, Infinity)).items;

/** Waits between two requests, and tells whether the page is still shown. */
export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  return !signal.aborted;
}

/** Saves a reply as a file. A plain link could not carry the key. */
export async function save(reply, name) {
  const file = await reply.blob().catch(unreachable);
  const href = URL.createObjectURL(file);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return file;
}
