// One task: what it is doing or has done, and what can be done about it.
import { get } from '../../lib/api.js';
import { h, update } from '../../lib/dom.js';
import { shortId, words } from '../../lib/format.js';
import { live } from '../../lib/live.js';
import { clip } from '../../lib/text.js';
import { copyButton } from '../../ui/controls.js';
import { header } from '../../ui/layout.js';
import { actions } from './actions.js';
import { denialsCard } from './denials.js';
import { detailsCard, runsCard, usageCard } from './details.js';
import { hasEnded, parseTask, statusBadge, titleOf } from './model.js';
import { outputCard } from './output.js';
import { replyBox } from './reply.js';
import { incompleteNotice, resultCard, statusNotice, waitingCard } from './status.js';

const ACTIVE_MS = 1000;
// A lost run's files may still come, and rules change.
const ENDED_MS = 15_000;
const MOST_DENIED_NAMES = 8;

/** @param {Page} page */
export async function render(page) {
  const find = (/** @type {string} */ id) => get(`${page.api}/tasks/${encodeURIComponent(id)}`, {}, page.signal, parseTask);
  /** @type {Task} */
  let task = await find(page.item ?? '');
  const path = `${page.api}/tasks/${task.id}`;
  const output = outputCard(page, path);
  const reply = replyBox(page, task.id);
  let isFirst = true;
  let refresh = async () => {};

  async function load() {
    if (!isFirst) task = await find(task.id);
    isFirst = false;
    const [explanation, denied] = await Promise.all([
      task.state === 'queued' ? get(`${path}/explain`, {}, page.signal) : null,
      task.denials.length > 0 ? get(`${page.api}/egress/denials`, { task: task.id, limit: MOST_DENIED_NAMES }, page.signal) : null,
    ]);
    page.setTitle(`${words(task.state)}: ${clip(titleOf(task), 60)}`);
    update(page.root,
      header({
        crumb: { text: 'Tasks', href: `${page.href}/tasks` },
        title: h('span', { class: `task-title ${task.program}-title` }, titleOf(task)),
        subtitle: h('div', { class: 'row' },
          h('span', { role: 'status' }, statusBadge(task)),
          h('span', { class: 'task-id mono' }, shortId(task.id), copyButton(task.id, 'Copy the task’s id'))),
        actions: actions(page, task, () => refresh()),
      }),
      h('div', { class: 'task-layout' },
        h('div', { class: 'stack' },
          statusNotice(page, task),
          incompleteNotice(task),
          explanation?.state === 'queued' && waitingCard(page, explanation),
          denied?.items.length > 0 && denialsCard(page, denied, () => refresh()),
          resultCard(task, reply(task)),
          task.runs.length > 0 && output.element,
          runsCard(task)),
        h('div', { class: 'stack' }, detailsCard(page, task), usageCard(task))));
    await output.show(task);
  }
  refresh = await live(page.signal, load, () => (hasEnded(task) ? ENDED_MS : ACTIVE_MS));
}
