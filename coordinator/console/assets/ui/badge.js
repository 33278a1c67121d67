import { h } from '../lib/dom.js';
import { words } from '../lib/format.js';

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

/** @param {ReadonlyArray<string>} names */
export function tags(names) {
  return h('span', { class: 'tags' }, names.map((name) => h('span', { class: 'tag' }, name)));
}
