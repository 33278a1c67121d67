import { h } from '../lib/dom.js';
import { count, words } from '../lib/format.js';

/** @typedef {'good' | 'bad' | 'warn' | 'busy' | 'neutral'} Tone */

/** @type {Record<string, Tone>} */
const TONES = { running: 'busy', succeeded: 'good', failed: 'bad', timed_out: 'warn', lost: 'warn' };

/**
 * @param {string} text
 * @param {Tone} [tone]
 */
export function badge(text, tone = 'neutral') {
  return h('span', { class: `badge ${tone}` }, text);
}

/** @param {string} state A task's or a run's. */
export function stateBadge(state) {
  return h('span', { class: `badge ${TONES[state] ?? 'neutral'}`, 'data-state': state }, words(state));
}

/**
 * @param {ReadonlyArray<string>} names
 * @param {number} [most] The rest are counted.
 * @returns {Child} Nothing if there are none.
 */
export function tags(names, most = Infinity) {
  const rest = names.slice(most);
  return names.length > 0 && [
    h('span', { class: 'tags' }, names.slice(0, most).map((name) => h('span', { class: 'tag' }, name))),
    rest.length > 0 && h('span', { class: 'muted small nowrap', title: rest.join(' ') }, ` +${count(rest.length)}`),
  ];
}
