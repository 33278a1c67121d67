// Reads a git patch a line at a time, and can go on from any line. Whatever it does not know, it shows as it is.

/** @typedef {{kind: 'add' | 'remove' | 'same' | 'hunk' | 'note', old?: number, new?: number, text: string}} Row */
/** @typedef {{path: string, status: string, rows: Row[]}} FileDiff */
/** @typedef {{path: string, part: 'header' | 'hunks' | 'binary', old: number, new: number}} Position */

/** @type {Readonly<Position>} */
export const START = { path: '', part: 'header', old: 0, new: 0 };

/**
 * Git quotes an unusual name, and writes its bytes past ASCII in octal.
 * @param {string} name
 */
function unquote(name) {
  if (!name.startsWith('"')) return name;
  const decode = (/** @type {string} */ run) =>
    new TextDecoder().decode(Uint8Array.from(run.split('\\').slice(1), (digits) => parseInt(digits, 8)));
  return name.slice(1, -1).replace(/\\(["\\])|(?:\\[0-7]{3})+/g, (run, literal) => literal ?? decode(run));
}

/**
 * The two names of `diff --git` are the same, unless the file was renamed, and then a later line has the new one.
 * @param {string} names
 */
function pathIn(names) {
  const second = names.slice(Math.ceil(names.length / 2));
  return /^"?b\//.test(second) ? unquote(second).slice(2) : names;
}

export class DiffParser {
  /** @type {FileDiff[]} */
  files = [];
  /** How much there is to draw, in rows. */
  weight = 0;

  /** @param {Position} position */
  constructor(position) {
    this.position = { ...position };
  }

  /** @param {string} line */
  take(line) {
    const at = this.position;
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line);
    if (line.startsWith('diff --git ')) {
      this.position = { ...START, path: pathIn(line.slice('diff --git '.length)) };
      this.files.push({ path: this.position.path, status: '', rows: [] });
      this.weight += 4;
    } else if (hunk) {
      Object.assign(at, { part: 'hunks', old: Number(hunk[1]), new: Number(hunk[2]) });
      this.#add({ kind: 'hunk', text: line });
    } else if (at.part === 'header') {
      this.#header(line);
    } else if (at.part === 'hunks') {
      const text = line.slice(1);
      if (line.startsWith('+')) this.#add({ kind: 'add', new: at.new++, text });
      else if (line.startsWith('-')) this.#add({ kind: 'remove', old: at.old++, text });
      else if (line.startsWith(' ')) this.#add({ kind: 'same', old: at.old++, new: at.new++, text });
      else this.#add({ kind: 'note', text: line });
    } else if (!/^([\x21-\x7e]*|(literal|delta) \d+)$/.test(line)) {
      // This is no binary data, and git would apply what follows.
      at.part = 'header';
      this.#add({ kind: 'note', text: line });
    }
  }

  /** @param {string} line */
  #header(line) {
    const file = this.#file();
    const named = /^(?:--- |\+\+\+ )(.*?)\t?$/.exec(line)?.[1];
    if (named && (named === '/dev/null' || unquote(named).slice(2) === file.path)) return;
    if (/^(index|similarity index) /.test(line)) return;
    if (line.startsWith('new file mode')) file.status = 'Added';
    if (line.startsWith('deleted file mode')) file.status = 'Deleted';
    if (line.startsWith('rename to ')) {
      file.status = 'Renamed';
      file.path = this.position.path = unquote(line.slice('rename to '.length));
    } else if (line === 'GIT binary patch') {
      this.position.part = 'binary';
      this.#add({ kind: 'note', text: 'Binary file' });
    } else if (!line.endsWith(' file mode 100644')) {
      this.#add({ kind: 'note', text: line.replace(/mode 120000$/, '$& (symbolic link)').replace(/mode 100755$/, '$& (executable)') });
    }
  }

  #file() {
    if (this.files.length === 0) this.files.push({ path: this.position.path, status: 'Continued', rows: [] });
    return this.files[this.files.length - 1];
  }

  /** @param {Row} row */
  #add(row) {
    this.#file().rows.push(row);
    this.weight += 1 + Math.floor(row.text.length / 200);
  }
}
