// The browser's own modal dialog holds the focus, closes on Escape, and gives the focus back.
import { h } from '../lib/dom.js';
import { button } from './controls.js';
import { submission } from './form.js';

/**
 * @typedef {object} DialogOptions
 * @property {string} title
 * @property {Child} body
 * @property {string} [action] The button that submits. Without it the dialog only informs.
 * @property {string} [dismiss] The button that does not.
 * @property {boolean} [danger]
 * @property {(form: FormData) => unknown} [submit] What it throws is shown, and the dialog stays open.
 */

/**
 * @param {DialogOptions} options
 * @returns {Promise<boolean>} Whether it was submitted.
 */
export function dialog({ title, body, action, dismiss, danger, submit }) {
  const { go, problem, listeners } = submission(action, async (values) => {
    await submit?.(values);
    element.close('submitted');
  });
  if (danger) go.classList.add('danger');
  // What is being submitted may be shown only once, as an invitation is.
  const isBusy = () => go.hasAttribute('aria-busy');
  const form = h('form', { class: 'stack', ...listeners },
    h('h2', null, title), body, problem,
    h('footer', { class: 'row' }, button(dismiss ?? (action ? 'Cancel' : 'Close'), () => isBusy() || element.close()), action && go));
  const oncancel = (/** @type {Event} */ event) => isBusy() && event.preventDefault();
  /** @type {HTMLDialogElement} */
  const element = h('dialog', { 'aria-label': title, oncancel }, form);
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) =>
    element.addEventListener('close', () => {
      element.remove();
      resolve(element.returnValue === 'submitted');
    }));
}

/** @param {{title: string, text: Child, action: string, danger?: boolean}} options */
export function confirm({ text, ...options }) {
  return dialog({ ...options, body: h('p', null, text) });
}
