// Turns a log's bytes into lines, and lines into elements.
import { h } from '../../../lib/dom.js';
import { paint } from './ansi.js';

/** @typedef {'log' | 'transcript' | 'events'} Mode */
/** @typedef {{kind: string, pieces: [classes: string, text: string][]}} Line */
/** @typedef {{decoder: TextDecoder, rest: string, pen: import('./ansi.js').Pen}} Stream */

const LONGEST_LINE = 16_384;
// Past this many in one stretch, text is drawn plain.
const MOST_ELEMENTS = 4000;

/**
 * A progress bar redraws its line after a carriage return, and only the last drawing counts.
 * @param {string} line
 */
const lastDrawing = (line) => line.split('\r').filter(Boolean).pop() ?? '';

export class LineReader {
  // Each is decoded by itself, since a character may be split by another's chunk.
  /** @type {Map<string, Stream>} */
  #streams = new Map();
  #mode;
  #inTool = false;

  /** @param {Mode} mode */
  constructor(mode) {
    this.#mode = mode;
  }

  /**
   * @param {import('./source.js').Chunk[]} chunks
   * @returns {Line[]} Those that they finish.
   */
  read(chunks) {
    const lines = [];
    for (const { stream: name, bytes } of chunks) {
      const stream = this.#streams.get(name) ?? { decoder: new TextDecoder(), rest: '', pen: { colour: null, bold: false } };
      this.#streams.set(name, stream);
      const texts = (stream.rest + stream.decoder.decode(bytes, { stream: true })).split('\n');
      stream.rest = texts.pop() ?? '';
      if (stream.rest.length > LONGEST_LINE) {
        texts.push(stream.rest);
        stream.rest = '';
      }
      for (const text of texts) lines.push({ kind: this.#kindOf(name, text), pieces: paint(lastDrawing(text), stream.pen) });
    }
    return lines;
  }

  /** @returns {Line[]} */
  unfinished() {
    const open = [...this.#streams].filter(([, { rest }]) => rest);
    return open.map(([kind, { rest, pen }]) => ({ kind, pieces: paint(lastDrawing(rest), { ...pen }) }));
  }

  /**
   * A transcript has each tool call after `>`, and its output indented below.
   * @param {string} stream
   * @param {string} text
   */
  #kindOf(stream, text) {
    if (this.#mode !== 'transcript' || stream !== 'stdout') return stream;
    const isCall = /^> (\S+:|  )/.test(text);
    this.#inTool = isCall || (this.#inTool && text.startsWith('  '));
    return isCall ? 'tool-call' : this.#inTool ? 'tool-output' : 'speech';
  }
}

/**
 * Neighbours of a kind share an element, so a stretch of short lines is cheap.
 * @param {Line[]} lines
 */
export function drawLines(lines) {
  /** @type {Line[]} */
  const groups = [];
  let elements = 0;
  for (const { kind, pieces } of lines) {
    const isPlain = elements > MOST_ELEMENTS;
    const wanted = isPlain ? 'stdout' : kind;
    if (groups.at(-1)?.kind !== wanted) {
      groups.push({ kind: wanted, pieces: [['', '']] });
      ++elements;
    }
    const drawn = groups[groups.length - 1].pieces;
    for (const [classes, text] of [...pieces, ['', '\n']]) {
      const last = drawn[drawn.length - 1];
      if (last[0] === classes || elements > MOST_ELEMENTS) {
        last[1] += text;
      } else {
        drawn.push([classes, text]);
        ++elements;
      }
    }
  }
  return groups.map(({ kind, pieces }) =>
    h('div', { class: `log-${kind}` }, pieces.map(([classes, text]) => (classes ? h('span', { class: classes }, text) : text))));
}
