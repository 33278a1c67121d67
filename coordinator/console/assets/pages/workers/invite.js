import { post } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { field } from '../../ui/controls.js';
import { textInput } from '../common/forms.js';
import { expiryField, invite } from '../common/invitations.js';

/** @param {string} company */
export function inviteWorker(company) {
  return invite({
    title: 'Invite a worker',
    body: [
      field('Name', textInput('name', { placeholder: 'Optional' }), 'Without one, the host chooses.'),
      field('Tags', textInput('tags', { class: 'mono', placeholder: 'region=eu trusted' }),
        'From now on, tags of these names count only on workers that were granted them.'),
      h('div', { class: 'field-pair' },
        field('Number of hosts', h('input', { type: 'number', name: 'uses', value: 1, min: 1, max: 10_000, required: true })),
        expiryField()),
    ],
    create: (fields, form) => post('/v1/invitations', { ...fields, companies: [company], uses: Number(form.get('uses')) }),
    where: ['Run this on the new host, and then ', h('code', null, 'trimus-worker run'), '.'],
    argv: (made) => ['trimus-worker', 'join', made.urls.join(','), '--fingerprint', made.fingerprint, '--secret', made.secret],
  });
}
