import { h } from '../lib/dom.js';
import { icon } from './icon.js';

const SHOWN_MS = 4000;
const MOST = 3;
const region = document.body.appendChild(h('div', { class: 'toasts', role: 'status' }));

/**
 * Says how an action went. A failure stays until it is dismissed, since it holds a remedy to read.
 * @param {string} text
 * @param {Tone} [tone]
 */
export function toast(text, tone = 'good') {
  const onclick = () => element.remove();
  /** @type {HTMLElement} */
  const element = h('div', { class: `toast ${tone}` },
    icon(tone === 'good' ? 'check' : 'warning'),
    h('span', null, text),
    h('button', { type: 'button', class: 'button quiet small square', 'aria-label': 'Dismiss', onclick }, icon('close')));
  region.append(element);
  if (region.childElementCount > MOST) region.firstElementChild?.remove();
  if (tone !== 'bad') setTimeout(onclick, SHOWN_MS);
}
