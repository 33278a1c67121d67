import { h, update } from '../lib/dom.js';
import { whileBusy } from './controls.js';
import { errorNotice } from './layout.js';

/**
 * The parts of a form that submits by script: its button, a place for what went wrong, and its listeners.
 * @param {Child} action The button's text.
 * @param {(values: FormData) => unknown} submit May be slow, and may throw.
 */
export function submission(action, submit) {
  const problem = h('div');
  const go = h('button', { class: 'button primary' }, action);
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  function onsubmit(event) {
    event.preventDefault();
    whileBusy(go, () => submit(new FormData(event.currentTarget))).catch((error) => {
      update(problem, errorNotice(error));
      problem.scrollIntoView({ block: 'nearest' });
    });
  }
  return { go, problem, listeners: { onsubmit, onkeydown: submitOnControlEnter } };
}

/**
 * Lets Ctrl+Enter, or ⌘+Enter, submit a form from one of its text areas.
 * @param {KeyboardEvent & {currentTarget: HTMLFormElement}} event
 */
function submitOnControlEnter(event) {
  if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.currentTarget.requestSubmit();
}
