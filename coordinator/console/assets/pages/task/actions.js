// Cancel and retry, for those whom the API would let.
import { post } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { shortId } from '../../lib/format.js';
import { navigate } from '../../lib/page.js';
import { button } from '../../ui/controls.js';
import { confirm, dialog } from '../../ui/dialog.js';
import { toast } from '../../ui/toast.js';
import { hasEnded } from './model.js';

/** @type {(page: Page, task: Task) => boolean} */
export const owns = (page, task) => page.can('admin') || (page.can('member') && task.submitted_by === page.token.id);

/** @type {(page: Page, task: Task) => boolean} */
export const maySubmitLike = (page, task) => page.can('member') && (page.token.agents?.includes(task.agent ?? '') ?? true);

/**
 * @param {Page} page
 * @param {Task} task
 * @param {() => Promise<void>} refresh
 */
export function actions(page, task, refresh) {
  const path = `${page.api}/tasks/${task.id}`;
  async function cancel() {
    await dialog({
      title: 'Cancel this task?',
      body: h('p', null, task.state === 'running'
        ? 'Its processes are told to stop, and are killed if they do not. Its log and its changes are kept.'
        : 'It leaves the queue. You can retry it later.'),
      action: 'Cancel task',
      dismiss: 'Keep it',
      danger: true,
      submit: () => post(`${path}/cancel`),
    });
    await refresh();
  }
  async function retry() {
    // It appears where Cancel was, perhaps under a click that was meant for that.
    const text = 'It is submitted as a new task, and runs from the start.';
    if (!(await confirm({ title: 'Run this task again?', text, action: 'Run again' }))) return;
    const { id } = await post(`${path}/retry`);
    toast(`Submitted again as ${shortId(id)}`);
    if (!page.signal.aborted) navigate(`${page.href}/tasks/${id}`);
  }
  if (hasEnded(task)) return maySubmitLike(page, task) && button('Retry', retry, { icon: 'retry' });
  return owns(page, task) && !task.cancel_requested && button('Cancel', cancel, { kind: 'danger', icon: 'close' });
}
