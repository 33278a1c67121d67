// Other people's text may hold characters that hide or reorder what is around them.

const DECEPTIVE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060\u2066-\u2069\ufeff]/g;

/**
 * Spells out control and direction characters, as the CLI does. Tabs and line ends stay.
 * @param {string} text
 */
export function visible(text) {
  return text.replaceAll('\r\n', '\n').replace(DECEPTIVE, (character) => {
    const code = character.charCodeAt(0);
    const digits = code.toString(16);
    return code < 0x80 ? `\\x${digits.padStart(2, '0')}` : `\\u${digits.padStart(4, '0')}`;
  });
}

/**
 * @param {string} text
 * @param {number} length
 */
export function clip(text, length) {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

/**
 * The API's messages start in lower case and have no full stop.
 * @param {string} message
 */
export function sentence(message) {
  const opened = /^[a-z]+[ ,]/.test(message) ? message[0].toUpperCase() + message.slice(1) : message;
  return /[\w)]$/.test(opened) ? `${opened}.` : opened;
}

/**
 * A command's arguments as one would type them in a shell.
 * @param {string[]} argv
 */
export function shellWords(argv) {
  return argv.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');
}
