// Reads as much of a patch as fits on a page, and leaves the rest unfetched.
import { request } from '../../../lib/api.js';
import { bytes } from '../../../lib/format.js';
import { DiffParser } from './parse.js';

/** @typedef {{offset: number, position: import('./parse.js').Position}} Bookmark */

const MOST_ROWS = 1500;
const LONGEST_LINE = 4096;
const NEWLINE = 10;

/**
 * @param {import('../output.js').Source} source
 * @param {Bookmark} from
 * @returns {Promise<{files: import('./parse.js').FileDiff[], next: Bookmark}>}
 */
export async function readPart({ path, attempt, signal }, from) {
  const response = await request('GET', `${path}/patch`, { query: { attempt, offset: from.offset }, signal });
  const reader = /** @type {ReadableStream<Uint8Array>} */ (response.body).getReader();
  const parser = new DiffParser(from.position);
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  const line = new Uint8Array(LONGEST_LINE);
  let length = 0;
  let offset = from.offset;

  function endLine() {
    const text = decoder.decode(line.subarray(0, length));
    parser.take(length > LONGEST_LINE ? `${text} … [${bytes(length - LONGEST_LINE)} more in the download]` : text);
    length = 0;
  }
  while (parser.weight < MOST_ROWS) {
    const { value } = await reader.read();
    if (!value) break;
    for (let index = 0; index < value.length && parser.weight < MOST_ROWS; ++index, ++offset) {
      if (value[index] === NEWLINE) endLine();
      else if (++length <= LONGEST_LINE) line[length - 1] = value[index];
    }
  }
  if (length > 0) endLine();
  await reader.cancel();
  return { files: parser.files, next: { offset, position: parser.position } };
}
