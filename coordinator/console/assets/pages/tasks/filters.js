import { h } from '../../lib/dom.js';
import { words } from '../../lib/format.js';
import { textInput } from '../common/forms.js';

/** Each is a parameter both of the page and of the API. */
export const FILTERS = ['search', 'state', 'agent', 'worker', 'tag'];
const STATES = ['queued', 'running', 'succeeded', 'failed', 'timed_out', 'cancelled', 'lost'];
const TYPING_MS = 250;

/**
 * @param {Page} page
 * @param {() => unknown} onchange Called once the address has the new filters.
 */
export function filterBar(page, onchange) {
  let timer = 0;
  function apply() {
    clearTimeout(timer);
    page.setQuery(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, `${value}`.trim()])));
    onchange();
  }
  function oninput() {
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_MS);
  }
  /** @type {(name: string, label: string, props?: Props) => HTMLElement} */
  const box = (name, label, props) =>
    textInput(name, { 'aria-label': label, placeholder: label, value: page.query.get(name), oninput, ...props });
  const form = h('form', { class: 'task-filters', role: 'search', onsubmit: (event) => event.preventDefault() },
    box('search', 'Search tasks', { type: 'search', placeholder: 'Search by command, prompt or id', maxlength: 200 }),
    h('select', { name: 'state', 'aria-label': 'State', onchange: apply },
      h('option', { value: '' }, 'Any state'),
      STATES.map((state) => h('option', { value: state, selected: state === page.query.get('state') }, words(state)))),
    box('agent', 'Agent'), box('worker', 'Worker'), box('tag', 'Tags'));
  return form;
}
