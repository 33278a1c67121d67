// The form's fields. Some belong only to certain kinds of task.
import { h } from '../../lib/dom.js';
import { field } from '../../ui/controls.js';

/** @typedef {import('../../lib/dom.js').Props} Props */

const LITERAL = { autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false' };
const OWN_SETTINGS = 'command claude codex';

/** @type {(name: string, props?: Props) => HTMLElement} */
const input = (name, props) => h('input', { name, ...LITERAL, ...props });
/** @type {(name: string, props: Props) => HTMLElement} */
const code = (name, props) => h('textarea', { name, class: 'mono', ...LITERAL, ...props });
/** @type {(kinds: string, ...children: HTMLElement[]) => HTMLElement} */
const only = (kinds, ...children) => h('fieldset', { 'data-kinds': kinds }, children);
/** @type {(title: string, ...children: HTMLElement[]) => HTMLElement} */
const section = (title, ...children) => h('details', null, h('summary', null, title), h('div', { class: 'field-grid' }, children));

/** @param {{name: string, adapter: string}[]} agents */
export function mainFields(agents) {
  return [
    only('command', field('Command', code('command', { rows: 4, required: true, placeholder: 'make test' }),
      'It runs with sh -c in a sandbox, which can reach only the names on the allowlist.')),
    only('agent', field('Agent', h('select', { name: 'agent', required: true },
      agents.map(({ name, adapter }) => h('option', { value: name }, `${name} (${adapter})`))))),
    only('claude codex agent', field('Prompt', h('textarea', { name: 'prompt', rows: 6, placeholder: 'Fix the failing test' }))),
  ];
}

export function optionalFields() {
  return [
    section('Workspace',
      field('Git repository', input('git', { type: 'url' }), 'An HTTPS address. Its host must be on the allowlist.'),
      field('Branch, tag or commit', input('ref')),
      field('Secret for cloning', input('git_secret'), 'Its name, for a private repository.'),
      field('Artifacts', input('artifacts'), 'Files to bring back, as in dist/*.whl, coverage')),
    section('Scheduling',
      field('Tags', input('tags'), 'A worker must have them all, as in gpu, region=eu'),
      field('Timeout', input('timeout', { placeholder: '1h' }), 'For each attempt, as in 90s or 2h30m'),
      field('Attempts', input('attempts', { type: 'number', min: 1, max: 100, placeholder: 1 })),
      field('Priority', input('priority', { type: 'number', placeholder: 0 })),
      field('GPUs', input('gpus', { type: 'number', min: 0, placeholder: 0 }))),
    only(OWN_SETTINGS, section('Environment',
      only('command',
        field('Container image', input('image'), 'Runs it in a container of this image.'),
        field('Container network', h('select', { name: 'network' },
          h('option', { value: '' }, 'None'), h('option', { value: 'trimus-egress-allowlist' }, 'The allowlist')))),
      only('claude codex',
        field('Model', input('model')),
        field('Budget in US dollars', input('budget', { type: 'number', min: 0, step: 'any' }))),
      field('Secrets', input('secrets'), 'Their names, with commas between them.'),
      field('Memory', input('memory'), 'As in 512m or 4g'),
      field('Variables', code('env', { rows: 3 }), 'One NAME=VALUE on each line.'))),
  ];
}

/**
 * A disabled field keeps what was typed, and is neither checked nor sent.
 * @param {HTMLFormElement} form
 * @param {string} kind
 */
export function showFieldsOf(form, kind) {
  for (const set of form.querySelectorAll('fieldset')) set.hidden = set.disabled = !set.dataset.kinds?.includes(kind);
  form.querySelector('[name=prompt]')?.toggleAttribute('required', kind !== 'agent');
}
