// Single keys that move around. None of them changes anything.
import { h } from '../lib/dom.js';
import { dialog } from '../ui/dialog.js';
import { SECTIONS } from './sections.js';

const CHORD_MS = 1500;

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector));

/** @param {number} step */
function moveAmongRows(step) {
  const links = /** @type {HTMLElement[]} */ ([...document.querySelectorAll('a.row-link')]);
  const current = links.findIndex((link) => link.closest('tr')?.contains(document.activeElement));
  links[current < 0 ? 0 : current + step]?.focus();
}

/** @type {Record<string, {does: string, run: () => unknown}>} */
const KEYS = {
  j: { does: 'Next row', run: () => moveAmongRows(1) },
  k: { does: 'Previous row', run: () => moveAmongRows(-1) },
  '/': { does: 'Search the list', run: () => find('main input[type=search]')?.focus() },
  n: { does: 'New task, from the list', run: () => find('main a[href$="/tasks/new"]')?.click() },
  '?': { does: 'These shortcuts', run: showShortcuts },
};

export function showShortcuts() {
  /** @type {[string, string[]][]} */
  const rows = SECTIONS.map(({ title, letter }) => [title, ['g', letter]]);
  for (const [key, { does }] of Object.entries(KEYS)) rows.push([does, [key]]);
  rows.push(['Submit a form', ['Ctrl', 'Enter']]);
  dialog({
    title: 'Keyboard shortcuts',
    body: h('dl', { class: 'shortcuts' },
      rows.map(([does, keys]) => [h('dt', null, does), h('dd', null, keys.map((key) => h('kbd', null, key)))])),
  });
}

/** @param {AbortSignal} signal */
export function listenForShortcuts(signal) {
  let chordUntil = 0;
  document.addEventListener('keydown', (event) => {
    const typing = event.target instanceof Element && event.target.closest('input, textarea, select, dialog');
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const inChord = event.timeStamp < chordUntil;
    chordUntil = event.key === 'g' ? event.timeStamp + CHORD_MS : 0;
    if (inChord) {
      find(`nav [data-go="${CSS.escape(event.key)}"]`)?.click();
    } else if (Object.hasOwn(KEYS, event.key)) {
      event.preventDefault();
      KEYS[event.key].run();
    }
  }, { signal });
}
