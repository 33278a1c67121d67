// The part of a log that is in the document. It grows at its end, and sheds its start.
import { h, update } from '../../../lib/dom.js';
import { drawLines, LineReader } from './lines.js';

/** @typedef {import('./source.js').Stretch} Stretch */

const MOST_BYTES = 256 << 10;
const MOST_BLOCKS = 600;
const NEWLINE = 10;

/**
 * @param {import('./lines.js').Mode} mode
 * @returns {(chunk: import('./source.js').Chunk) => boolean}
 */
export const shownIn = (mode) => ({ stream }) => (stream === 'event') === (mode === 'events');

export class LogWindow {
  element = h('div');
  #unfinished = this.element.appendChild(h('div'));
  /** @type {{element: HTMLElement, end: number, bytes: number}[]} */
  #blocks = [];
  #reader;
  #isShown;

  /**
   * @param {import('./lines.js').Mode} mode
   * @param {Stretch} stretch
   */
  constructor(mode, stretch) {
    this.#reader = new LineReader(mode);
    this.#isShown = shownIn(mode);
    const [first] = stretch.chunks;
    this.start = first?.offset ?? stretch.end;
    if (this.start > 0 && first) {
      // The line that was cut belongs to the stretch before.
      const cut = first.bytes.subarray(0, -1).indexOf(NEWLINE) + 1;
      first.bytes = first.bytes.subarray(cut);
      this.start += cut;
    }
    this.end = stretch.end;
    this.append(stretch);
  }

  /** @param {Stretch} stretch The next. */
  append({ chunks, end }) {
    this.end = end;
    const shown = chunks.filter(this.#isShown);
    if (shown.length === 0) return;
    const element = h('div', null, drawLines(this.#reader.read(shown)));
    this.#unfinished.before(element);
    this.#blocks.push({ element, end, bytes: shown.reduce((sum, { bytes }) => sum + bytes.length, 0) });
    update(this.#unfinished, drawLines(this.#reader.unfinished()));
  }

  get isBlank() {
    return this.#blocks.length === 0;
  }

  get isFull() {
    return this.#blocks.length > MOST_BLOCKS || this.#blocks.reduce((sum, { bytes }) => sum + bytes, 0) > MOST_BYTES;
  }

  shed() {
    while (this.isFull && this.#blocks.length > 1) {
      const [oldest] = this.#blocks.splice(0, 1);
      oldest.element.remove();
      this.start = oldest.end;
    }
  }
}
