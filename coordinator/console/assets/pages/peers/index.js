// The other instances and A2A agents that a company works with, and their health.
import { all } from '../../lib/api.js';
import { h, update } from '../../lib/dom.js';
import { count, words } from '../../lib/format.js';
import { live } from '../../lib/live.js';
import { sentence } from '../../lib/text.js';
import { badge, tags } from '../../ui/badge.js';
import { button } from '../../ui/controls.js';
import { card, empty, header, prose } from '../../ui/layout.js';
import { table } from '../../ui/table.js';
import { time } from '../../ui/time.js';
import { invitationsCard, openInvitations } from '../common/invitations.js';
import { listing } from '../common/listing.js';
import { peerActions } from './actions.js';
import { addPeer, invitePeer } from './forms.js';

/**
 * @typedef {object} Peer
 * @property {string} id
 * @property {string} name
 * @property {'joiner' | 'inviter' | 'agent'} kind
 * @property {'online' | 'connecting' | 'offline' | 'revoked'} state
 * @property {string | null} problem
 * @property {string | null} last_seen_at
 * @property {string | null} url
 * @property {string[]} tags
 * @property {string[]} skills
 */

const SKILLS_IN_A_ROW = 8;
const KINDS = { joiner: 'Trimus, invited by us', inviter: 'Trimus, which invited us', agent: 'A2A agent' };
/** @type {Record<Peer['state'], Tone>} */
const TONES = { online: 'good', connecting: 'busy', offline: 'bad', revoked: 'neutral' };

/** @type {Column<Peer>[]} */
const COLUMNS = [
  {
    title: 'Name',
    cell: (peer) => [
      h('div', { class: 'row-name' }, peer.name),
      h('div', { class: 'row-note' }, KINDS[peer.kind], peer.url && ` · ${peer.url}`),
    ],
  },
  {
    title: 'Health',
    cell: (peer) => [
      badge(words(peer.state), TONES[peer.state]),
      peer.state === 'offline' && peer.problem && h('div', { class: 'row-note' }, prose(sentence(peer.problem))),
    ],
  },
  { title: 'Skills', cell: (peer) => tags(peer.skills, SKILLS_IN_A_ROW) || h('span', { class: 'muted' }, 'None published') },
  { title: 'Tags', cell: (peer) => tags(peer.tags) },
  { title: 'Seen', cell: (peer) => time(peer.last_seen_at) },
];

/** @param {Page} page */
export async function render(page) {
  const isAdmin = page.can('admin');
  const key = (/** @type {Peer} */ peer) => peer.id;
  const afterChange = () => refresh().then(list.settle);
  const actions = { title: '', class: 'actions', cell: (/** @type {Peer} */ peer) => peerActions(page, peer, afterChange) };
  /** @type {ReturnType<typeof listing<Peer>>} */
  const list = listing({
    noun: 'peers',
    pageSize: 50,
    key,
    text: (peer) => [peer.name, peer.state, peer.url, ...peer.skills, ...peer.tags].join(' '),
    draw: (rows) => table({ label: 'Peers', columns: isAdmin ? [...COLUMNS, actions] : COLUMNS, rows, key }),
    whenEmpty: () => empty({
      title: 'No peers yet',
      text: ['A peer is another Trimus, or any A2A agent, that you can hand tasks to. ',
        isAdmin ? 'Invite or add one with the buttons above, or from a terminal:' : 'Ask an admin to add one.'],
      command: isAdmin ? `trimus peer invite --company ${page.company}` : undefined,
    }),
  });

  /** @type {() => Promise<void>} */
  const refresh = await live(page.signal, async () => {
    /** @type {[Peer[], import('../common/invitations.js').Invitation[]]} */
    const [peers, invitations] = await Promise.all([all(`${page.api}/peers`, {}, page.signal), openInvitations(page, 'peer')]);
    const online = peers.filter((peer) => peer.state === 'online').length;
    const title = peers.length > 0 && [count(online), ' of ', count(peers.length), ' online'];
    list.show(peers);
    update(page.root,
      header({
        title: 'Peers',
        subtitle: 'Other instances and agents that this company exchanges tasks with.',
        actions: isAdmin && [
          button('Add peer', () => addPeer(page).then(afterChange)),
          button('Invite peer', () => invitePeer(page).then(afterChange), { kind: 'primary', icon: 'plus' }),
        ],
      }),
      card({ title, actions: list.search, flush: true }, list.element),
      invitationsCard(invitations, afterChange));
  });
}
