// Numbers at a glance.
import { h } from '../../lib/dom.js';
import { count } from '../../lib/format.js';

/** @typedef {{label: string, value: string, of?: string, note: string, href?: string}} Stat */

/** @param {(Stat | false)[]} figures */
export function stats(figures) {
  /** @param {Stat} figure */
  const tile = ({ label, value, of, note, href }) =>
    h('div', { class: 'card', key: label },
      h('dt', null, href ? h('a', { href }, label) : label),
      h('dd', { class: 'stat-value' }, value, of && h('small', null, ` of ${of}`)),
      h('dd', { class: 'stat-note truncate' }, note));
  return h('dl', { class: 'stats' }, figures.map((figure) => figure && tile(figure)));
}

/**
 * @param {number} used
 * @param {number} all
 */
export function meter(used, all) {
  const width = `${all > 0 ? Math.min(100, (100 * used) / all) : 0}%`;
  return h('span', { class: 'meter' },
    h('span', { class: 'meter-track' }, h('span', { style: { width } })), `${count(used)} of ${count(all)}`);
}

/**
 * @template Item
 * @param {ReadonlyArray<Item>} items
 * @param {(item: Item) => number} measure
 */
export const total = (items, measure) => items.reduce((sum, item) => sum + measure(item), 0);
