// The card with one run's log, changes and artifacts.
import { h, keep, update } from '../../lib/dom.js';
import { count, shortId } from '../../lib/format.js';
import { button, segmented } from '../../ui/controls.js';
import { errorNotice } from '../../ui/layout.js';
import { artifactsView } from './artifacts.js';
import { diffView } from './diff/view.js';
import { logView } from './log/view.js';

/** @typedef {import('./model.js').Run} Run */
/**
 * @typedef {object} Source Which run a view shows.
 * @property {string} path The task's, in the API.
 * @property {number} attempt
 * @property {string} name What the names of its downloads start with.
 * @property {AbortSignal} signal
 */
/** @typedef {{body: HTMLElement, tools: HTMLElement}} Panel The two places that a view fills. */
/** @typedef {{id: string, title: Child, open: (panel: Panel, source: Source) => Promise<unknown>}} View */

/**
 * @param {Task} task
 * @param {Run} run
 * @returns {View[]}
 */
function viewsOf(task, run) {
  const isAgent = task.program === 'agent';
  const patch = run.files.find(({ kind }) => kind === 'patch');
  /** @type {View[]} */
  const views = [{ id: 'log', title: isAgent ? 'Transcript' : 'Log', open: (...where) => logView(...where, isAgent ? 'transcript' : 'log') }];
  if (patch) {
    const title = ['Changes ', h('span', { class: 'muted' }, count(patch.files_changed ?? 0))];
    views.push({ id: 'changes', title, open: (...where) => diffView(...where, patch) });
  }
  if (run.files.some(({ kind }) => kind === 'artifacts')) views.push({ id: 'artifacts', title: 'Artifacts', open: artifactsView });
  if (isAgent) views.push({ id: 'events', title: 'Events', open: (...where) => logView(...where, 'events') });
  return views;
}

/**
 * @param {Page} page
 * @param {string} path
 */
export function outputCard(page, path) {
  const element = keep(h('section', { class: 'card output', 'aria-label': 'Output' }));
  let current = { key: '', visit: new AbortController(), body: h('div'), tools: h('div') };
  page.signal.addEventListener('abort', () => current.visit.abort());

  /** @param {Task} task */
  async function show(task) {
    const run = task.runs.find(({ attempt }) => `${attempt}` === page.query.get('attempt')) ?? task.runs.at(-1);
    if (!run || page.signal.aborted) return;
    const views = viewsOf(task, run);
    const view = views.find(({ id }) => id === page.query.get('view')) ?? views[0];
    const key = `${run.attempt} ${view.id}`;
    const isNew = key !== current.key;
    if (isNew) {
      current.visit.abort();
      current = { key, visit: new AbortController(), body: keep(h('div', { class: 'output-body' })), tools: keep(h('div', { class: 'row' })) };
    }
    /** @param {Record<string, string | null>} changes */
    function choose(changes) {
      page.setQuery(changes);
      return show(task);
    }
    update(element,
      h('header', null,
        h('div', { class: 'row' },
          views.length === 1 ? h('h2', null, view.title) : segmented({
            label: 'View', options: views.map(({ id, title }) => [id, title]), value: view.id, onchange: (id) => choose({ view: id }),
          }),
          task.runs.length > 1 && h('select', { 'aria-label': 'Attempt', onchange: ({ target }) => choose({ attempt: target.value }) },
            h('option', { value: '' }, `Latest attempt (${task.runs.length})`),
            task.runs.slice(0, -1).map(({ attempt }) => h('option', { value: attempt, selected: attempt === run.attempt }, `Attempt ${attempt}`)))),
        current.tools),
      current.body);
    if (!isNew) return;

    const { body, visit: { signal } } = current;
    await view.open(current, { path, attempt: run.attempt, name: `${shortId(task.id)}-${run.attempt}`, signal }).catch((error) => {
      if (signal.aborted) return;
      // The next update then opens it again.
      current.key = '';
      body.replaceChildren(h('div', { class: 'card-body stack' }, errorNotice(error), h('div', null, button('Try again', () => show(task)))));
    });
  }
  return { element, show };
}
