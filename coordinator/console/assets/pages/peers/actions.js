// What an admin can do to one peer.
import { del, post } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { button } from '../../ui/controls.js';
import { confirm } from '../../ui/dialog.js';
import { toast } from '../../ui/toast.js';
import { editTags } from '../common/forms.js';
import { TAGS_HINT } from './forms.js';

/**
 * @param {Page} page
 * @param {import('./index.js').Peer} peer
 * @param {() => Promise<void>} refresh
 */
export function peerActions(page, { name, kind, state, tags }, refresh) {
  const path = `${page.api}/peers/${encodeURIComponent(name)}`;

  async function revoke() {
    const text = kind === 'agent'
      ? 'Our runs on it end here at once. The agent is not told, so cancel its tasks first.'
      : 'Our runs on it end, and its unfinished tasks here are cancelled. Peering again takes a new invitation.';
    if (!(await confirm({ title: `Revoke ${name}?`, text, action: 'Revoke', danger: true }))) return;
    const { told } = await post(`${path}/revoke`);
    if (told === false) toast(`Revoked ${name}, but could not tell it. Ask its admin to revoke their side.`, 'warn');
    else toast(`Revoked ${name}`);
    await refresh();
  }

  async function remove() {
    const text = 'It leaves the list. Tasks that are queued for it stay queued, and go to the next peer of that name.';
    if (!(await confirm({ title: `Remove ${name}?`, text, action: 'Remove', danger: true }))) return;
    await del(path);
    toast(`Removed ${name}`);
    await refresh();
  }

  const retag = () => editTags({ path, name, tags, hint: TAGS_HINT }).then(refresh);
  return h('div', { class: 'row' }, state === 'revoked'
    ? button('Remove', remove, { small: true, kind: 'danger', label: `Remove ${name}` })
    : [
      button('Tags', retag, { small: true, label: `Tags of ${name}` }),
      button('Revoke', revoke, { small: true, kind: 'danger', label: `Revoke ${name}` }),
    ]);
}
