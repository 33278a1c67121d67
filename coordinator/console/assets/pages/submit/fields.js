// The form's fields. Some belong only to certain kinds of task.
import { h } from '../../lib/dom.js';
import { field } from '../../ui/controls.js';
import { textInput, VERBATIM } from '../common/forms.js';
import { isCli } from './request.js';

/** @type {(name: string, props: Props) => HTMLElement} */
const code = (name, props) => h('textarea', { name, class: 'mono', ...VERBATIM, ...props });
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
    only('cli agent', field('Prompt', h('textarea', { name: 'prompt', rows: 6, placeholder: 'Fix the failing test' }))),
  ];
}

export function optionalFields() {
  return [
    section('Workspace',
      field('Git repository', textInput('git', { type: 'url' }), 'An HTTPS address. Its host must be on the allowlist.'),
      field('Branch, tag or commit', textInput('ref')),
      field('Secret for cloning', textInput('git_secret'), 'Its name, for a private repository.'),
      field('Artifacts', textInput('artifacts'), 'Files to bring back, as in dist/*.whl, coverage')),
    section('Scheduling',
      field('Tags', textInput('tags'), 'A worker must have them all, as in gpu, region=eu'),
      field('Timeout', textInput('timeout', { placeholder: '1h' }), 'For each attempt, as in 90s or 2h30m'),
      field('Attempts', textInput('attempts', { type: 'number', min: 1, max: 100, placeholder: 1 })),
      field('Priority', textInput('priority', { type: 'number', placeholder: 0 })),
      field('GPUs', textInput('gpus', { type: 'number', min: 0, placeholder: 0 }))),
    only('command cli', section('Environment',
      only('command',
        field('Container image', textInput('image'), 'Runs it in a container of this image.'),
        field('Container network', h('select', { name: 'network' },
          h('option', { value: '' }, 'None'), h('option', { value: 'trimus-egress-allowlist' }, 'The allowlist')))),
      only('cli',
        field('Model', textInput('model')),
        field('Budget in US dollars', textInput('budget', { type: 'number', min: 0, step: 'any' }))),
      field('Secrets', textInput('secrets'), 'Their names, with commas between them.'),
      field('Memory', textInput('memory'), 'As in 512m or 4g'),
      field('Variables', code('env', { rows: 3 }), 'One NAME=VALUE on each line.'))),
  ];
}

/**
 * A disabled field keeps what was typed, and is neither checked nor sent.
 * @param {HTMLFormElement} form
 * @param {string} kind
 */
export function showFieldsOf(form, kind) {
  for (const set of form.querySelectorAll('fieldset')) set.hidden = set.disabled = !set.dataset.kinds?.includes(isCli(kind) ? 'cli' : kind);
  form.querySelector('[name=prompt]')?.toggleAttribute('required', kind !== 'agent');
}
