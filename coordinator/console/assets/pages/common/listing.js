// A list that the browser holds whole and shows a page at a time, so that its length does not slow the page.
import { h, keep, update } from '../../lib/dom.js';
import { count } from '../../lib/format.js';
import { button } from '../../ui/controls.js';
import { empty } from '../../ui/layout.js';

/**
 * @template Row
 * @typedef {object} ListingOptions
 * @property {string} noun In the plural.
 * @property {number} pageSize
 * @property {(row: Row) => string} key
 * @property {(row: Row) => string} text What the filter looks in.
 * @property {(rows: Row[]) => Child} draw
 * @property {() => Child} whenEmpty
 */

/**
 * While the pointer is on it, an update leaves each row in its place: a new one goes last, and one that is gone stays.
 * @template Row
 * @param {ListingOptions<Row>} options
 */
export function listing({ noun, pageSize, key, text, draw, whenEmpty }) {
  /** @type {Row[]} */
  let latest = [];
  /** @type {Row[]} */
  let shown = [];
  let offset = 0;
  const element = keep(h('div'));
  const search = keep(h('input', { type: 'search', placeholder: 'Filter', 'aria-label': `Filter the ${noun}` }));

  function redraw() {
    const wanted = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = shown.filter((row) => wanted.every((word) => text(row).toLowerCase().includes(word)));
    offset = Math.min(offset, Math.max(0, Math.ceil(matches.length / pageSize) - 1) * pageSize);
    search.hidden = shown.length === 0;
    if (shown.length === 0) return update(element, whenEmpty());
    if (matches.length === 0)
      return update(element, empty({ title: `No ${noun} match`, text: 'Change or clear the filter.' }));
    update(element, draw(matches.slice(offset, offset + pageSize)), matches.length > pageSize && pager(matches.length));
  }

  /** @param {number} length */
  function pager(length) {
    const end = Math.min(offset + pageSize, length);
    /** @param {number} pages */
    const turn = (pages) => () => {
      offset += pages * pageSize;
      redraw();
    };
    return h('div', { class: 'pager', key: 'pager' },
      h('span', { class: 'muted small' }, `${count(offset + 1)}–${count(end)} of ${count(length)}`),
      h('div', { class: 'row' },
        button('', turn(-1), { small: true, icon: 'left', label: `Previous ${noun}`, disabled: offset === 0 }),
        button('', turn(1), { small: true, icon: 'right', label: `Next ${noun}`, disabled: end === length })));
  }

  /** Shows the rows as they now are, as after the user's own change. */
  function settle() {
    shown = latest;
    redraw();
  }

  /** @param {Row[]} rows */
  function show(rows) {
    latest = rows;
    if (shown.length === 0 || !element.matches(':hover')) return settle();
    shown = [...new Map([...shown, ...rows].map((row) => [key(row), row])).values()];
    redraw();
  }

  search.addEventListener('input', () => {
    offset = 0;
    settle();
  });
  // A finger leaves before its click arrives.
  element.addEventListener('pointerleave', (event) => event.pointerType === 'touch' || shown === latest || settle());
  return { element, search, show, settle };
}
