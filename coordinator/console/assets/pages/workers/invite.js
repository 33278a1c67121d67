import { post } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { field } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { textIn, textInput, wordsIn } from '../common/forms.js';
import { expiryField, showInvitation } from '../common/invitations.js';

/** @param {string} company */
export async function inviteWorker(company) {
  /** @type {import('../common/invitations.js').NewInvitation | undefined} */
  let made;
  await dialog({
    title: 'Invite a worker',
    body: [
      field('Name', textInput('name', { placeholder: 'Optional' }), 'Without one, the host chooses.'),
      field('Tags', textInput('tags', { class: 'mono', placeholder: 'region=eu trusted' }),
        'From now on, tags of these names count only on workers that were granted them.'),
      h('div', { class: 'field-pair' },
        field('Number of hosts', h('input', { type: 'number', name: 'uses', value: 1, min: 1, max: 10_000, required: true })),
        expiryField()),
    ],
    action: 'Create invitation',
    async submit(form) {
      made = await post('/v1/invitations', {
        companies: [company],
        name: textIn(form, 'name'),
        tags: wordsIn(form, 'tags'),
        uses: Number(form.get('uses')),
        expires_in_seconds: Number(form.get('expires')),
      });
    },
  });
  if (!made) return;
  await showInvitation(made, {
    where: ['Run this on the new host, and then ', h('code', null, 'trimus-worker run'), '.'],
    argv: ['trimus-worker', 'join', made.url, '--fingerprint', made.fingerprint, '--secret', made.secret],
  });
}
