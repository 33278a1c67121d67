// The form for a new task.
import { all, newIdempotencyKey, post } from '../../lib/api.js';
import { h, update } from '../../lib/dom.js';
import { drafts } from '../../lib/drafts.js';
import { words } from '../../lib/format.js';
import { navigate } from '../../lib/page.js';
import { linkButton, segmented } from '../../ui/controls.js';
import { submission } from '../../ui/form.js';
import { card, empty, header } from '../../ui/layout.js';
import { mainFields, optionalFields, showFieldsOf } from './fields.js';
import { taskRequest } from './request.js';

// These are offered even before a worker has joined. A further CLI needs no entry, since workers report it.
const TITLES = new Map([['command', 'Command'], ['claude', 'Claude Code'], ['codex', 'Codex']]);

/**
 * @param {Page} page
 * @returns {Promise<[kind: string, title: string][]>} The plain command and each agent CLI, if the token may run them.
 */
async function kindsOnOffer(page) {
  if (page.token.agents) return [];
  const workers = await all('/v1/workers', { company: page.company }, page.signal);
  const adapters = workers.flatMap((worker) => [...worker.adapters, ...Object.keys(worker.unavailable)]);
  const clis = adapters.flatMap((adapter) => /^(.+)_sandbox$/.exec(adapter)?.[1] ?? []);
  return [...new Set([...TITLES.keys(), ...clis])].map((kind) => [kind, TITLES.get(kind) ?? words(kind)]);
}

/** @param {Page} page */
export async function render(page) {
  page.setTitle('New task');
  page.root.append(header({ title: 'New task', crumb: { text: 'Tasks', href: `${page.href}/tasks` } }));
  if (!page.can('member')) {
    const text = 'Ask an admin for a member’s token, and sign in with that.';
    page.root.append(card({ flush: true }, empty({ title: 'A viewer cannot submit tasks', text })));
    return;
  }
  const [agents, kinds] = await Promise.all([all(`${page.api}/agents`, {}, page.signal), kindsOnOffer(page)]);
  const usable = agents.filter(({ name }) => page.token.agents?.includes(name) ?? true);
  if (usable.length > 0) kinds.push(['agent', 'Saved agent']);
  if (kinds.length === 0) {
    const text = 'This token may use only certain agents, and none of them exists. Ask an admin to create one.';
    page.root.append(card({ flush: true }, empty({ title: 'No agent to give a task to', text })));
    return;
  }
  page.root.classList.add('submit-page');
  page.root.append(taskForm(page, kinds, usable));
}

/**
 * @param {Page} page
 * @param {[string, string][]} kinds
 * @param {{name: string, adapter: string}[]} agents
 */
function taskForm(page, kinds, agents) {
  const draft = drafts(`${page.token.id} ${page.company}`);
  let kind = kinds.find(([name]) => name === (page.query.get('kind') ?? draft.recall('kind')))?.[0] ?? kinds[0][0];
  let key = newIdempotencyKey();
  const { go, problem, listeners } = submission('Submit task', async (values) => {
    update(problem);
    const task = await post(`${page.api}/tasks`, { ...taskRequest(kind, values), idempotency_key: key });
    draft.discard();
    if (!page.signal.aborted) navigate(`${page.href}/tasks/${task.id}`);
  });
  /** @param {string} chosen */
  function onchange(chosen) {
    kind = chosen;
    key = newIdempotencyKey();
    page.setQuery({ kind });
    draft.remember('kind', kind);
    showFieldsOf(form, kind);
  }

  const form = h('form', { class: 'card', ...listeners, oninput: () => (key = newIdempotencyKey()) },
    h('div', { class: 'card-body stack' },
      kinds.length > 1 && h('div', null, segmented({ label: 'Kind of task', options: kinds, value: kind, onchange })),
      mainFields(agents)),
    optionalFields(),
    h('footer', { class: 'card-body stack' }, problem,
      h('div', { class: 'row' }, go, linkButton('Cancel', `${page.href}/tasks`, { kind: 'quiet' }),
        h('span', { class: 'muted small' }, 'To send local files: ', h('code', null, 'trimus run --workspace .')))));
  // The browser cannot point at a field that is folded away.
  form.addEventListener('invalid', ({ target }) => /** @type {Element} */ (target).closest('details')?.setAttribute('open', ''), true);
  draft.attach(form);
  showFieldsOf(form, kind);
  form.querySelector('fieldset:enabled textarea')?.setAttribute('autofocus', '');
  return form;
}
