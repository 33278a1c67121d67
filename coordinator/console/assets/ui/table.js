import { h } from '../lib/dom.js';

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [class] Any of `num`, `grow`, `nowrap`, `actions`, and `optional`, which phones leave out.
 */

/**
 * On a phone each row becomes a card. A link of the class `row-link` stands for its whole row.
 * @template Row
 * @param {{label: string, columns: Column<Row>[], rows: ReadonlyArray<Row>, key: (row: Row) => string}} options
 */
export function table({ label, columns, rows, key }) {
  /** @param {Column<Row>} column */
  const heading = (column) =>
    h('th', { scope: 'col', class: column.class },
      column.class?.includes('actions') ? h('span', { class: 'visually-hidden' }, column.title || 'Actions') : column.title);
  /** @param {Row} row */
  const line = (row) =>
    h('tr', { key: key(row) },
      columns.map((column) => h('td', { class: column.class, 'data-label': column.title }, column.cell(row))));
  return h('div', { class: 'table-box' },
    h('table', { class: 'table', 'aria-label': label, onclick: followRow },
      h('thead', null, h('tr', null, columns.map(heading))),
      h('tbody', null, rows.map(line))));
}

/** @param {MouseEvent & {target: Element}} event */
function followRow(event) {
  if (event.target.closest('a, button, input, select, label, summary') || getSelection()?.toString()) return;
  const link = event.target.closest('tr')?.querySelector('a.row-link');
  link?.dispatchEvent(new MouseEvent('click', event));
}
