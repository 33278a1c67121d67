// Reads stretches of a run's log. See "Logs" in docs/reference/topics/api.md.
import { get } from '../../../lib/api.js';

/** @typedef {{offset: number, stream: string, bytes: Uint8Array}} Chunk */
/** @typedef {{chunks: Chunk[], end: number, size: number, complete: boolean}} Stretch */

const LONGEST_REPLY = 1 << 20;

/** @param {string} base64 */
function decode(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; ++index) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

/**
 * @param {import('../output.js').Source} source
 * @param {number | null} offset `null` for the last bytes.
 * @param {number} length
 * @returns {Promise<Stretch>} That many bytes, or as many as there are.
 */
export async function readLog({ path, attempt, signal }, offset, length) {
  /** @type {Chunk[]} */
  const chunks = [];
  for (let left = length; ; ) {
    const where = offset === null ? { tail: length } : { offset };
    const reply = await get(`${path}/log`, { attempt, ...where, max_bytes: Math.min(left, LONGEST_REPLY) }, signal);
    for (const { data, ...place } of reply.chunks) {
      const bytes = decode(data);
      chunks.push({ ...place, bytes });
      left -= bytes.length;
    }
    offset = reply.next_offset;
    if (left <= 0 || reply.chunks.length === 0 || reply.next_offset >= reply.size)
      return { chunks, end: reply.next_offset, size: reply.size, complete: reply.complete };
  }
}

/**
 * The log as it is now. Its parts are blobs, which a browser can keep on disk.
 * @param {import('../output.js').Source} source
 * @param {(chunk: Chunk) => boolean} wanted
 * @param {(share: number) => void} onprogress
 */
export async function readWholeLog(source, wanted, onprogress) {
  const parts = [];
  for (let offset = 0, size = Infinity; offset < size; ) {
    const stretch = await readLog(source, offset, LONGEST_REPLY);
    if (stretch.chunks.length === 0) break;
    parts.push(new Blob(stretch.chunks.filter(wanted).map(({ bytes }) => bytes)));
    size = Math.min(size, stretch.size);
    offset = stretch.end;
    onprogress(Math.min(offset / size, 1));
  }
  return parts;
}
