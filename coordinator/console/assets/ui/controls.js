import { describe } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { icon } from './icon.js';
import { toast } from './toast.js';

/**
 * @typedef {object} ButtonOptions
 * @property {'primary' | 'danger' | 'quiet'} [kind]
 * @property {boolean} [small]
 * @property {import('./icon.js').IconName} [icon]
 * @property {string} [label] Its name, where the text does not say enough.
 * @property {boolean} [disabled]
 */

/**
 * @param {Child} text
 * @param {ButtonOptions} options
 */
function looks(text, { kind, small, label }) {
  const classes = ['button', kind, small && 'small', !text && 'square'];
  return { class: classes.filter(Boolean).join(' '), 'aria-label': label, title: text ? null : label };
}

/**
 * Runs `work` unless `control` is still busy with it. A disabled control would lose the focus.
 * @param {Element} control
 * @param {() => unknown} work
 */
export async function whileBusy(control, work) {
  if (control.hasAttribute('aria-busy')) return;
  control.setAttribute('aria-busy', 'true');
  try {
    await work();
  } finally {
    control.removeAttribute('aria-busy');
  }
}

/**
 * @param {Child} text
 * @param {(event: MouseEvent) => unknown} action May be slow, and may throw.
 * @param {ButtonOptions} [options]
 */
export function button(text, action, options = {}) {
  /** @param {MouseEvent & {currentTarget: Element}} event */
  const onclick = (event) =>
    options.disabled ||
    whileBusy(event.currentTarget, () => action(event)).catch((error) => {
      if (error?.name !== 'AbortError') toast(describe(error), 'bad');
    });
  // The key keeps a redraw from turning the focused button into one that does something else.
  const key = typeof text === 'string' ? text || options.label : null;
  return h('button', { type: 'button', key, ...looks(text, options), 'aria-disabled': options.disabled, onclick },
    options.icon && icon(options.icon), text);
}

/**
 * @param {Child} text
 * @param {string} href
 * @param {ButtonOptions} [options]
 */
export function linkButton(text, href, options = {}) {
  return h('a', { href, ...looks(text, options) }, options.icon && icon(options.icon), text);
}

let fields = 0;

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [hint]
 */
export function field(label, control, hint) {
  control.id ||= `field-${++fields}`;
  if (hint) control.setAttribute('aria-describedby', `${control.id}-hint`);
  return h('div', { class: 'field' },
    h('label', { for: control.id }, label), control, hint && h('p', { id: `${control.id}-hint` }, hint));
}

/**
 * @param {string} text
 * @param {string} label
 */
export function copyButton(text, label) {
  async function copy() {
    await navigator.clipboard.writeText(text);
    toast('Copied');
  }
  return button('', copy, { kind: 'quiet', small: true, icon: 'copy', label });
}

/** @param {string} text A line to type in a terminal. */
export function command(text) {
  return h('div', { class: 'command' }, h('code', null, text), copyButton(text, 'Copy the command'));
}

/**
 * A choice of one among a few. It shows the new choice by itself.
 * @template {string} Value
 * @param {{label: string, options: ReadonlyArray<readonly [Value, Child]>, value: string, onchange: (value: Value) => unknown}} options
 */
export function segmented({ label, options, value, onchange }) {
  /** @param {readonly [Value, Child]} option */
  function segment([choice, text]) {
    /** @param {{currentTarget: Element}} event */
    function onclick({ currentTarget: chosen }) {
      for (const other of chosen.parentElement?.children ?? []) other.setAttribute('aria-pressed', `${other === chosen}`);
      onchange(choice);
    }
    return h('button', { type: 'button', key: choice, 'aria-pressed': choice === value, onclick }, text);
  }
  return h('div', { class: 'segmented', role: 'group', 'aria-label': label }, options.map(segment));
}
