import { request } from './api.js';
import { h } from './dom.js';

const KEPT_MS = 60_000;

/**
 * Has the browser save bytes. Their type is one that it never displays, whatever they or their name are.
 * @param {BlobPart[]} parts
 * @param {string} name
 */
export function save(parts, name) {
  const url = URL.createObjectURL(new Blob(parts, { type: 'application/octet-stream' }));
  h('a', { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), KEPT_MS);
}

/**
 * A plain link would not carry the session's key.
 * @param {string} path
 * @param {import('./api.js').Query} query
 * @param {string} name
 */
export async function download(path, query, name) {
  save([await (await request('GET', path, { query })).blob()], name);
}
