import { h } from '../lib/dom.js';
import { icon } from './icon.js';

/**
 * A panel that drops from a button. Escape, a link in it, or going elsewhere closes it.
 * @param {{label: string, summary: Child, class: string}} options
 * @param {Child[]} children
 */
export function menu(options, ...children) {
  /** @param {KeyboardEvent & {currentTarget: HTMLDetailsElement}} event */
  function onkeydown({ key, currentTarget: details }) {
    if (key !== 'Escape') return;
    details.open = false;
    details.querySelector('summary')?.focus();
  }
  return h('details', { class: `menu ${options.class}`, key: options.class, onkeydown },
    h('summary', { 'aria-label': options.label }, options.summary, icon('down')),
    h('div', { class: 'menu-panel' }, children));
}

/** @param {Event} event */
function closeMenus({ type, target }) {
  if (!(target instanceof Element)) return;
  for (const open of document.querySelectorAll('details.menu[open]'))
    if (!open.contains(target) || (type === 'click' && target.closest('a'))) open.removeAttribute('open');
}

document.addEventListener('click', closeMenus);
document.addEventListener('focusin', closeMenus);
