// A run's patch, in colour, a page at a time.
import { h, update } from '../../../lib/dom.js';
import { download } from '../../../lib/download.js';
import { bytes, count } from '../../../lib/format.js';
import { badge } from '../../../ui/badge.js';
import { button } from '../../../ui/controls.js';
import { empty } from '../../../ui/layout.js';
import { START } from './parse.js';
import { readPart } from './source.js';

/** @type {Record<string, Tone>} */
const TONES = { Added: 'good', Deleted: 'bad' };

/** @param {import('./parse.js').Row} row */
function drawRow(row) {
  // The numbers and the sign are drawn by the style sheet, which keeps them out of a selection.
  const tag = row.kind === 'add' ? 'ins' : row.kind === 'remove' ? 'del' : 'span';
  return h('div', { class: `diff-row diff-${row.kind}`, 'data-old': row.old, 'data-new': row.new }, h(tag, null, row.text.replace(/\r$/, '')));
}

/** @param {import('./parse.js').FileDiff} file */
function drawFile({ path, status, rows }) {
  /** @type {(kind: string, sign: string) => HTMLElement | false} */
  const tally = (kind, sign) => {
    const lines = rows.filter((row) => row.kind === kind).length;
    return lines > 0 && h('span', { class: `mono diff-tally-${kind}` }, sign, count(lines));
  };
  return h('details', { class: 'diff-file', open: true },
    h('summary', null, h('code', null, path), status && badge(status, TONES[status]), tally('add', '+'), tally('remove', '−')),
    rows.map(drawRow));
}

/**
 * @param {import('../output.js').Panel} panel
 * @param {import('../output.js').Source} source
 * @param {import('../model.js').RunFile} patch
 */
export async function diffView({ body, tools }, source, { size }) {
  if (size === 0) return update(body, empty({ title: 'No changes', text: 'The run left its workspace as it found it.' }));
  const save = () => download(`${source.path}/patch`, { attempt: source.attempt }, `${source.name}.patch`);
  update(tools, button('Download patch', save, { small: true, icon: 'download' }));
  const files = h('div', { class: 'diff', role: 'region', 'aria-label': 'Changes', tabindex: -1 });
  const pager = h('nav', { class: 'pager', 'aria-label': 'Pages of changes', hidden: true });
  body.append(files, pager);

  /** @param {import('./source.js').Bookmark[]} trail Where this page and those before it start. */
  async function show(trail) {
    const part = await readPart(source, trail[trail.length - 1]);
    files.replaceChildren(...part.files.map(drawFile));
    const isLast = part.next.offset >= size;
    pager.hidden = isLast && trail.length === 1;
    /** @param {import('./source.js').Bookmark[]} to */
    async function turn(to) {
      await show(to);
      body.parentElement?.scrollIntoView();
      files.focus({ preventScroll: true });
    }
    update(pager,
      button('Previous', () => turn(trail.slice(0, -1)), { small: true, disabled: trail.length === 1 }),
      h('span', { class: 'muted small' }, `Page ${trail.length}, to ${bytes(part.next.offset)} of ${bytes(size)}`),
      button('Next', () => turn([...trail, part.next]), { small: true, disabled: isLast }));
  }
  await show([{ offset: 0, position: START }]);
}
