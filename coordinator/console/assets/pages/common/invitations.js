// What the invitations of workers and of peers share.
import { all, del } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { count, shortId } from '../../lib/format.js';
import { shellWords } from '../../lib/text.js';
import { tags } from '../../ui/badge.js';
import { button, command, field } from '../../ui/controls.js';
import { confirm, dialog } from '../../ui/dialog.js';
import { card, notice } from '../../ui/layout.js';
import { table } from '../../ui/table.js';
import { time } from '../../ui/time.js';
import { toast } from '../../ui/toast.js';
import { textIn, wordsIn } from './forms.js';

/**
 * @typedef {object} Invitation
 * @property {string} id
 * @property {'worker' | 'peer'} for
 * @property {string | null} name
 * @property {string[]} tags
 * @property {number} uses
 * @property {number} used
 * @property {string} expires_at
 *
 * @typedef {Invitation & {url: string, urls: string[], fingerprint: string, secret: string, inviter: string}} NewInvitation
 */

const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

export function expiryField() {
  const lifetimes = Object.entries({ 3600: '1 hour', 86400: '1 day', 604800: '7 days' });
  return field('Expires after',
    h('select', { name: 'expires' }, lifetimes.map(([value, text]) => h('option', { value }, text))));
}

/**
 * Asks for an invitation's name, tags and lifetime, makes it, and shows the command that uses it.
 * @param {object} kind
 * @param {string} kind.title
 * @param {Child} kind.body
 * @param {(fields: object, form: FormData) => Promise<NewInvitation>} kind.create
 * @param {Child} kind.where
 * @param {(made: NewInvitation) => string[]} kind.argv
 */
export async function invite({ title, body, create, where, argv }) {
  /** @type {NewInvitation | undefined} */
  let invitation;
  /** @param {FormData} form */
  async function submit(form) {
    const lifetime = Number(form.get('expires'));
    invitation = await create({ name: textIn(form, 'name'), tags: wordsIn(form, 'tags'), expires_in_seconds: lifetime }, form);
  }
  await dialog({ title, body, action: 'Create invitation', submit });
  if (!invitation) return;
  await dialog({
    title: 'Copy the invitation',
    body: [
      h('p', null, where),
      command(shellWords(argv(invitation))),
      h('p', { class: 'muted' }, 'It holds a secret, is shown only this once, and expires ',
        time(invitation.expires_at), '.'),
      LOOPBACK.test(new URL(invitation.url).hostname) &&
        notice('warn', 'That address works only on the coordinator’s own host. For another, start the coordinator with ',
          h('code', { class: 'nowrap' }, '--advertise NAME'), '.'),
    ],
    dismiss: 'Done',
  });
}

/**
 * @param {Page} page
 * @param {Invitation['for']} kind
 * @returns {Promise<Invitation[]>}
 */
export async function openInvitations(page, kind) {
  if (!page.can('admin')) return [];
  const invitations = await all('/v1/invitations', { company: page.company }, page.signal);
  return invitations.filter((one) => one.for === kind).sort((a, b) => a.expires_at.localeCompare(b.expires_at));
}

/**
 * @param {Invitation[]} invitations
 * @param {() => Promise<void>} refresh
 */
export function invitationsCard(invitations, refresh) {
  /** @param {Invitation} invitation */
  async function withdraw({ id }) {
    const text = 'Nobody else can join with it. Those that have joined stay.';
    if (!(await confirm({ title: `Withdraw invitation ${shortId(id)}?`, text, action: 'Withdraw', danger: true }))) return;
    await del(`/v1/invitations/${id}`);
    toast('Invitation withdrawn');
    await refresh();
  }
  /** @type {Column<Invitation>[]} */
  const columns = [
    { title: 'Invitation', class: 'nowrap', cell: (one) => h('code', { class: 'nowrap' }, shortId(one.id)) },
    { title: 'Name', class: 'nowrap', cell: (one) => one.name ?? h('span', { class: 'muted' }, 'Its own choice') },
    { title: 'Tags', class: 'grow', cell: (one) => tags(one.tags) },
    { title: 'Used', class: 'num', cell: (one) => `${count(one.used)} of ${count(one.uses)}` },
    { title: 'Expires', cell: (one) => time(one.expires_at) },
    {
      title: '',
      class: 'actions',
      cell: (one) => button('Withdraw', () => withdraw(one), { small: true, label: `Withdraw ${shortId(one.id)}` }),
    },
  ];
  const label = 'Open invitations';
  return invitations.length > 0 &&
    card({ title: label, flush: true }, table({ label, columns, rows: invitations, key: (one) => one.id }));
}
