// All the workers that serve a company.
import { all } from '../../lib/api.js';
import { h, update } from '../../lib/dom.js';
import { count } from '../../lib/format.js';
import { live } from '../../lib/live.js';
import { tags } from '../../ui/badge.js';
import { button } from '../../ui/controls.js';
import { card, empty, header } from '../../ui/layout.js';
import { table } from '../../ui/table.js';
import { time } from '../../ui/time.js';
import { meter, stats, total } from '../common/figures.js';
import { invitationsCard, openInvitations } from '../common/invitations.js';
import { listing } from '../common/listing.js';
import { inviteWorker } from './invite.js';
import { certificateExpiry, stateOf, tagsOf, takesTasks, workerBadge } from './state.js';

/** @typedef {import('./state.js').Worker} Worker */

const TAGS_IN_A_ROW = 3;
const byName = new Intl.Collator('en', { numeric: true });

/**
 * @param {Page} page
 * @param {boolean} hasGpus
 * @returns {Column<Worker>[]}
 */
function columns(page, hasGpus) {
  /** @param {Worker} worker */
  const link = ({ id, name }) => h('a', { class: 'row-link row-name', href: `${page.href}/workers/${id}` }, name);
  /** @param {Worker} worker */
  const gpus = (worker) => worker.gpus.length > 0 && meter(worker.gpus_in_use, worker.gpus.length);
  return [
    { title: 'Name', class: 'row-title', cell: link },
    { title: 'State', class: 'worker-state', cell: workerBadge },
    { title: 'Slots', cell: (worker) => worker.slots > 0 && meter(worker.running, worker.slots) },
    ...(hasGpus ? [{ title: 'GPUs', cell: gpus }] : []),
    { title: 'Tags', class: 'grow', cell: (worker) => tags(tagsOf(worker), TAGS_IN_A_ROW) },
    { title: 'Seen', cell: (worker) => time(worker.last_seen_at) },
    { title: 'Certificate expires', cell: certificateExpiry },
  ];
}

/** @param {Worker[]} workers */
function capacity(workers) {
  const enrolled = workers.filter((worker) => worker.state !== 'revoked');
  const online = enrolled.filter((worker) => worker.state === 'online');
  const open = online.filter(takesTasks);
  const gpus = total(online, (worker) => worker.gpus.length);
  const notes = [
    enrolled.length > online.length && `${count(enrolled.length - online.length)} offline`,
    online.length > open.length && `${count(online.length - open.length)} drained or paused`,
  ];
  return stats([
    {
      label: 'Workers online',
      value: count(online.length),
      of: count(enrolled.length),
      note: notes.filter(Boolean).join(', ') || (online.length > 0 ? 'All take tasks' : 'All are revoked'),
    },
    {
      label: 'Slots in use',
      value: count(total(online, (worker) => worker.running)),
      of: count(total(online, (worker) => worker.slots)),
      note: 'On online workers',
    },
    gpus > 0 && {
      label: 'GPUs in use',
      value: count(total(online, (worker) => worker.gpus_in_use)),
      of: count(gpus),
      note: 'On online workers',
    },
  ]);
}

/** @param {Page} page */
export async function render(page) {
  const isAdmin = page.can('admin');
  let hasGpus = false;
  const invite = () => inviteWorker(page.company).then(refresh);
  const list = listing({
    noun: 'workers',
    pageSize: 50,
    key: (/** @type {Worker} */ worker) => worker.id,
    text: (worker) =>
      [worker.name, stateOf(worker)[0], ...tagsOf(worker), ...worker.adapters, ...worker.gpus.map((gpu) => gpu.model)].join(' '),
    draw: (rows) => table({ label: 'Workers', columns: columns(page, hasGpus), rows, key: (worker) => worker.id }),
    whenEmpty: () => empty({
      title: 'No workers yet',
      text: ['A worker is a host of yours that runs tasks, and tasks wait until there is one. ',
        isAdmin ? 'Invite one with the button above, or from a terminal:' : 'Ask an admin to invite one.'],
      command: isAdmin ? `trimus worker invite --company ${page.company}` : undefined,
    }),
  });
  list.search.placeholder = 'Name, state or tag';

  /** @type {() => Promise<void>} */
  const refresh = await live(page.signal, async () => {
    /** @type {[Worker[], import('../common/invitations.js').Invitation[]]} */
    const [workers, invitations] = await Promise.all([
      all('/v1/workers', { company: page.company }, page.signal),
      openInvitations(page, 'worker'),
    ]);
    hasGpus = workers.some((worker) => worker.gpus.length > 0);
    list.show(workers.sort((a, b) => byName.compare(a.name, b.name)));
    update(page.root,
      header({
        title: 'Workers',
        subtitle: 'The hosts that run this company’s tasks.',
        actions: isAdmin && button('Invite worker', invite, { kind: 'primary', icon: 'plus' }),
      }),
      workers.length > 0 && capacity(workers),
      card({ title: workers.length > 0 && 'Hosts', actions: list.search, flush: true }, list.element),
      invitationsCard(invitations, () => refresh()));
  });
}
