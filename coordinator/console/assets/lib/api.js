// The client of the public API. See docs/reference/topics/api.md.
import { sentence } from './text.js';

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

// Every port of a host gets its cookies, but only this origin can read its storage. So a session takes both.
export const SESSION_KEY = 'trimus.session';
const PATIENCE_MS = 30_000;
const TOLERATED_SKEW_MS = 3000;
let skew = 0;

/** Has the event `unauthenticated` when the coordinator refuses the session. */
export const session = new EventTarget();

/** The coordinator's time, by which it wrote every timestamp. */
export const now = () => Date.now() + skew;

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no answer.
   * @param {string} code
   * @param {string} message
   */
  constructor(status, code, message) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** @param {unknown} error */
export function describe(error) {
  return sentence(error instanceof Error ? error.message : String(error));
}

const unreachable = () =>
  new ApiError(0, 'unreachable', 'the coordinator does not answer. Check that it is running, and your connection to it');

/**
 * @param {string} method
 * @param {string} path
 * @param {{query?: Query, body?: unknown, signal?: AbortSignal}} options
 * @returns {Promise<Response>} A successful one, with its body unread.
 */
export async function request(method, path, { query, body, signal }) {
  const url = new URL(path, location.origin);
  for (const [name, value] of Object.entries(query ?? {}))
    if (value !== null && value !== undefined && value !== '') url.searchParams.set(name, `${value}`);
  const key = localStorage.getItem(SESSION_KEY);
  const headers = new Headers(key ? { 'X-Trimus-Session-Key': key } : {});
  if (body !== undefined) headers.set('Content-Type', 'application/json');

  const response = await fetch(url, { method, headers, signal, body: JSON.stringify(body), cache: 'no-store' })
    .catch((error) => Promise.reject(signal?.aborted ? error : unreachable()));
  const offset = Date.parse(response.headers.get('Date') ?? '') - Date.now();
  skew = Math.abs(offset) > TOLERATED_SKEW_MS ? offset : 0;
  if (response.ok) return response;

  // A proxy's error is not JSON.
  const error = (await response.json().catch(() => null))?.error;
  if (response.status === 401 && key === localStorage.getItem(SESSION_KEY))
    session.dispatchEvent(new Event('unauthenticated'));
  throw new ApiError(response.status, error?.code ?? 'unknown',
    error?.message ?? `the coordinator answered ${response.status}. Try again, and see its log if this goes on`);
}

/**
 * @param {string} path
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 * @param {(text: string) => unknown} [parse]
 * @returns {Promise<any>}
 */
export async function get(path, query, signal, parse = JSON.parse) {
  signal?.throwIfAborted();
  // A connection that died in silence would otherwise stop a page's updates for good.
  const attempt = new AbortController();
  const giveUp = () => attempt.abort();
  const timer = setTimeout(giveUp, PATIENCE_MS);
  signal?.addEventListener('abort', giveUp);
  try {
    return parse(await (await request('GET', path, { query, signal: attempt.signal })).text());
  } catch (error) {
    throw error instanceof ApiError || signal?.aborted ? error : unreachable();
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', giveUp);
  }
}

/**
 * The items of every page of a list.
 * @param {string} path
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any[]>}
 */
export async function all(path, query, signal) {
  const items = [];
  let cursor = null;
  do {
    /** @type {{items: unknown[], next_cursor: string | null}} */
    const page = await get(path, { limit: 1000, ...query, cursor }, signal);
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

/**
 * @param {string} path
 * @param {unknown} [body]
 * @returns {Promise<any>}
 */
export async function post(path, body = {}) {
  return (await request('POST', path, { body })).json();
}

/**
 * @param {string} path
 * @param {Query} [query]
 * @returns {Promise<any>}
 */
export async function del(path, query) {
  return (await request('DELETE', path, { query })).json();
}

/** For a write that must not happen twice if its answer is lost and the user tries again. */
export const newIdempotencyKey = () => `console-${crypto.getRandomValues(new Uint32Array(4)).join('-')}`;
