// What an admin can do to one worker.
import { del, post } from '../../lib/api.js';
import { plural } from '../../lib/format.js';
import { navigate } from '../../lib/page.js';
import { button } from '../../ui/controls.js';
import { confirm } from '../../ui/dialog.js';
import { toast } from '../../ui/toast.js';

/**
 * @param {Page} page
 * @param {import('./state.js').Worker} worker
 * @param {() => Promise<void>} refresh
 */
export function workerActions(page, worker, refresh) {
  const { name, running } = worker;
  const path = `/v1/workers/${worker.id}`;

  /**
   * @param {'drain' | 'resume' | 'revoke'} verb
   * @param {string} news
   */
  async function steer(verb, news) {
    await post(`${path}/${verb}`);
    toast(news);
    await refresh();
  }

  async function revoke() {
    const runs = running > 0 ? ` Its ${plural(running, 'run')} will be lost; to avoid that, drain it first.` : '';
    const text = `It is shut out at once, and needs a new invitation to come back.${runs}`;
    if (await confirm({ title: `Revoke ${name}?`, text, action: 'Revoke', danger: true }))
      await steer('revoke', `Revoked ${name}`);
  }

  async function remove() {
    const text = 'It leaves the list, and its name is free again. Replies to the conversations that it holds will fail.';
    if (!(await confirm({ title: `Remove ${name}?`, text, action: 'Remove', danger: true }))) return;
    await del(path);
    toast(`Removed ${name}`);
    navigate(`${page.href}/workers`);
  }

  if (worker.state === 'revoked') return button('Remove', remove, { kind: 'danger' });
  // A label that is not a plain string has no key, so Drain and Resume are one button, which keeps the focus.
  return [
    worker.drain_requested
      ? button(['Resume'], () => steer('resume', `${name} takes tasks again`))
      : button(['Drain'], () => steer('drain', `${name} gets no more tasks`)),
    button('Revoke', revoke, { kind: 'danger' }),
  ];
}
