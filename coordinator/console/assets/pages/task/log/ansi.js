// Of a terminal's escape sequences, only the basic colours and bold are honoured. Nothing can hide text or make a link.

/** @typedef {{colour: number | null, bold: boolean}} Pen */

// Colours, erasing the line, showing the cursor, and the reset of `tput sgr0`. Any other is left to be spelled out.
const SEQUENCE = /\x1b(?:\[([\d;:]{0,64})m|\[[0-2]?K|\[\?25[hl]|\(B)/g;

/**
 * @param {Pen} pen
 * @param {string} parameters
 */
function apply(pen, parameters) {
  const codes = parameters.split(';').map(Number);
  for (let index = 0; index < codes.length; ++index) {
    const code = codes[index];
    if (code === 0 || code === 39 || code === 38) pen.colour = null;
    if (code === 0 || code === 22 || code === 1) pen.bold = code === 1;
    if ((code >= 30 && code <= 37) || (code >= 90 && code <= 97)) pen.colour = code % 10;
    if (code === 38 || code === 48) index += codes[index + 1] === 2 ? 4 : 2;
  }
}

/**
 * Splits a line where its colour changes.
 * @param {string} line
 * @param {Pen} pen Left as the line leaves it.
 * @returns {[classes: string, text: string][]}
 */
export function paint(line, pen) {
  /** @type {[string, string][]} */
  const pieces = [];
  const add = (/** @type {string} */ text) =>
    text && pieces.push([`${pen.colour === null ? '' : `ansi-${pen.colour}`}${pen.bold ? ' bold' : ''}`, text]);
  let from = 0;
  for (const { 0: whole, 1: parameters, index = 0 } of line.matchAll(SEQUENCE)) {
    add(line.slice(from, index));
    from = index + whole.length;
    if (parameters !== undefined) apply(pen, parameters);
  }
  add(line.slice(from));
  return pieces;
}
