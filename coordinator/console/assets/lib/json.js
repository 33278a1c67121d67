// JSON.parse rounds a long number, and forgets how any was written.

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/**
 * One value of a JSON text, indented, with its numbers exactly as they stand there.
 * @param {string} text
 * @param {string[]} path The keys that lead to it.
 * @returns {string | undefined}
 */
export function exactJson(text, path) {
  // Each number passes through as a string. A first letter tells it from those that were strings before.
  const marked = JSON.parse(text.replace(STRING_OR_NUMBER, (token) => (token[0] === '"' ? `"s${token.slice(1)}` : `"n${token}"`)));
  const value = path.reduce((holder, key) => holder?.[`s${key}`], marked);
  return JSON.stringify(value, null, 2)?.replace(STRING_OR_NUMBER, (token) => (token[1] === 's' ? `"${token.slice(2)}` : token.slice(2, -1)));
}
