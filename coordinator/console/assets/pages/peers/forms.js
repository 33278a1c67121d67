// The two ways to get a peer: inviting it, and adding it.
import { post } from '../../lib/api.js';
import { h, update } from '../../lib/dom.js';
import { field, segmented } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { toast } from '../../ui/toast.js';
import { VERBATIM, textIn, textInput, wordsIn } from '../common/forms.js';
import { expiryField, invite } from '../common/invitations.js';

export const TAGS_HINT = 'It gets the remote tasks that ask for one of these.';

const tagsField = () => field('Tags', textInput('tags', { class: 'mono', placeholder: 'Optional' }), TAGS_HINT);

/** @param {Page} page */
export function invitePeer(page) {
  return invite({
    title: 'Invite another Trimus',
    body: [
      h('p', { class: 'muted' }, 'Each side can then run the agents that the other has published, and nothing else.'),
      h('div', { class: 'field-pair' }, field('Name', textInput('name', { placeholder: 'Optional' })), expiryField()),
      tagsField(),
    ],
    create: (fields) => post(`${page.api}/peer-invitations`, fields),
    where: 'An admin of the other instance runs this, or pastes it under “Add peer” in their console.',
    argv: (made) =>
      ['trimus', 'peer', 'add', made.inviter, '--url', made.url, '--fingerprint', made.fingerprint, '--invitation', made.secret],
  });
}

/**
 * No complaint repeats the line, since it holds a secret.
 * @param {FormData} form
 */
function readInvitation(form) {
  const words = (textIn(form, 'line') ?? '').split(/\s+/).map((word) => word.replace(/^'(.*)'$/, '$1'));
  /** @param {string} word */
  function after(word) {
    const value = words.includes(word) && words[words.indexOf(word) + 1];
    if (!value) throw new Error('paste the whole invitation, from `trimus peer add` to its end');
    return value;
  }
  return {
    name: textIn(form, 'name') ?? after('add'),
    url: after('--url'),
    fingerprint: after('--fingerprint'),
    invitation: after('--invitation'),
  };
}

/** @param {FormData} form */
const readAgent = (form) =>
  ({ name: textIn(form, 'name'), url: textIn(form, 'url'), secret: textIn(form, 'secret'), ca: textIn(form, 'ca') });

/** @param {Page} page */
export function addPeer(page) {
  const fields = {
    invitation: h('div', { class: 'stack', key: 'invitation' },
      field('Invitation',
        h('textarea', { name: 'line', class: 'mono', rows: 4, required: true, placeholder: 'trimus peer add …', ...VERBATIM }),
        'The line that the other instance’s admin gave you.'),
      field('Name', textInput('name', { placeholder: 'As in the invitation' }))),
    agent: h('div', { class: 'stack', key: 'agent' },
      field('URL', textInput('url', { type: 'url', required: true, placeholder: 'https://agent.example' })),
      h('div', { class: 'field-pair' },
        field('Name', textInput('name', { required: true })),
        field('Secret’s name', textInput('secret', { placeholder: 'Optional' }), 'It holds the bearer token.')),
      field('Certificate authority', h('textarea', { name: 'ca', class: 'mono', rows: 2, placeholder: 'Optional', ...VERBATIM }),
        'As PEM, in place of the system’s.')),
  };
  const chosen = h('div', null, fields.invitation);
  return dialog({
    title: 'Add a peer',
    body: [
      segmented({
        label: 'Kind of peer',
        options: [['invitation', 'A Trimus that invited us'], ['agent', 'Any A2A agent']],
        value: 'invitation',
        onchange: (/** @type {keyof fields} */ kind) => update(chosen, fields[kind]),
      }),
      chosen,
      tagsField(),
    ],
    action: 'Add',
    async submit(form) {
      const request = form.has('line') ? readInvitation(form) : readAgent(form);
      const peer = await post(`${page.api}/peers`, { ...request, tags: wordsIn(form, 'tags') });
      toast(`Added ${peer.name}`);
    },
  });
}
