// One worker: what is wrong with it, what it offers, and what it has run.
import { ApiError, get } from '../../lib/api.js';
import { h, update } from '../../lib/dom.js';
import { bytes, count, duration, plural, shortId } from '../../lib/format.js';
import { live } from '../../lib/live.js';
import { sentence } from '../../lib/text.js';
import { badge, stateBadge, tags } from '../../ui/badge.js';
import { button, linkButton } from '../../ui/controls.js';
import { card, empty, facts, header, notice, prose } from '../../ui/layout.js';
import { table } from '../../ui/table.js';
import { time } from '../../ui/time.js';
import { meter } from '../common/figures.js';
import { editTags } from '../common/forms.js';
import { listing } from '../common/listing.js';
import { workerActions } from './actions.js';
import { doctorCard } from './doctor.js';
import { certificateExpiry, hasExpired, workerBadge } from './state.js';

/**
 * @typedef {import('./state.js').Worker & {
 *   ceilings: Record<string, number>, images: string[], networks: string[],
 *   unavailable_networks: Record<string, string>, doctor: import('./doctor.js').Finding[]}} Worker
 */

const RECENT_TASKS = 8;

/** @param {Worker} worker */
function notices(worker) {
  if (worker.state === 'revoked')
    return notice('neutral', 'It was revoked ', time(worker.revoked_at), '. To bring it back, run a new invitation on its host.');
  const broken = worker.doctor.filter((row) => row.status === 'broken').length;
  return [
    worker.state === 'offline' && notice('bad', worker.last_seen_at
      ? prose('It is not connected. Check that `trimus-worker run` is running on its host, and can reach the coordinator.')
      : prose('It has not been seen. Start it on its host with `trimus-worker run`.')),
    hasExpired(worker) &&
      notice('warn', 'Its certificate has expired. It gets a new one when it connects, unless the grace period is over.'),
    worker.conflict && notice('warn', `A second copy of it connected from ${worker.conflict.address} `,
      time(worker.conflict.at), prose(', and was refused. Run a new invitation there with `--force`.')),
    worker.paused && notice('warn', 'It has paused. ', prose(sentence(worker.paused))),
    worker.draining && notice('warn', worker.drain_requested
      ? 'It gets no new tasks until it is resumed. Those that it has go on.'
      : 'It is stopping, and takes no new tasks.'),
    broken > 0 && notice('bad', `It failed ${plural(broken, 'check')} by doctor, so some features are off. The remedies are below.`),
  ];
}

/** @param {Worker} worker */
function hostCard(worker) {
  const { memory, cpus, pids_limit: processes, timeout_seconds: timeout } = worker.ceilings;
  return card({ title: 'Host' }, facts([
    ['Slots in use', worker.slots > 0 && meter(worker.running, worker.slots)],
    ['GPUs in use', worker.gpus.length > 0 && meter(worker.gpus_in_use, worker.gpus.length)],
    ['Seen', time(worker.last_seen_at)],
    ['Certificate expires', certificateExpiry(worker)],
    ['Joined', time(worker.joined_at)],
    ['Version', worker.version],
    ['Serves', worker.companies.join(', ')],
    ['Memory ceiling', memory ? bytes(memory) : null],
    ['CPU ceiling', cpus ? count(cpus) : null],
    ['Process ceiling', processes ? count(processes) : null],
    ['Timeout ceiling', timeout ? duration(timeout) : null],
  ]));
}

/**
 * @param {Worker} worker
 * @param {Child} actions
 */
function offersCard(worker, actions) {
  const gpus = worker.gpus.map(({ model, uuid }) => h('div', null, model, h('div', { class: 'mono muted small' }, uuid)));
  return card({ title: 'Tags and resources', actions }, h('div', { class: 'offers' }, facts([
    ['Granted', tags(worker.granted_tags) || h('span', { class: 'muted' }, 'None')],
    ['Its own', tags(worker.tags)],
    ['Detected', tags(worker.detected_tags)],
    ['Ignored, as protected', tags(worker.ignored_tags)],
    ['Reserved for', tags(worker.reserved_for)],
    ['GPUs', gpus.length > 0 && gpus],
    ['Volumes', tags(worker.volumes.map(({ name, writable }) => (writable ? name : `${name} (read-only)`)))],
    ['Images', tags(worker.images)],
  ])));
}

/** @param {Worker} worker */
function adaptersCard(worker) {
  /** @typedef {{name: string, cause: string | null}} Offer */
  /**
   * @param {string} prefix
   * @param {string[]} offered
   * @param {Record<string, string>} withheld
   * @returns {Offer[]}
   */
  const offers = (prefix, offered, withheld) => [
    ...offered.map((name) => ({ name: prefix + name, cause: null })),
    ...Object.entries(withheld).map(([name, cause]) => ({ name: prefix + name, cause })),
  ];
  const rows = [
    ...offers('', worker.adapters, worker.unavailable),
    ...offers('docker on ', worker.networks, worker.unavailable_networks),
  ];
  /** @type {Column<Offer>[]} */
  const columns = [
    { title: 'Adapter', class: 'check-name', cell: ({ name }) => h('span', { class: 'mono' }, name) },
    { title: 'Status', class: 'check-status', cell: ({ cause }) => (cause ? badge('Not offered') : badge('Offered', 'good')) },
    { title: 'Why not', class: 'grow check-detail muted', cell: ({ cause }) => cause && prose(cause) },
  ];
  return rows.length > 0 &&
    card({ title: 'Adapters', flush: true }, table({ label: 'Adapters', columns, rows, key: ({ name }) => name }));
}

/** @param {Page} page */
function recentTasks(page) {
  /** @param {Summary} task */
  const link = ({ id, summary }) =>
    h('a', { class: 'row-link truncate', href: `${page.href}/tasks/${id}` }, summary || shortId(id));
  /** @type {Column<Summary>[]} */
  const columns = [
    { title: 'Task', class: 'grow', cell: link },
    { title: 'State', class: 'worker-state', cell: (task) => stateBadge(task.state) },
    { title: 'Submitted', cell: (task) => time(task.created_at) },
  ];
  const key = (/** @type {Summary} */ task) => task.id;
  return listing({
    noun: 'tasks',
    pageSize: RECENT_TASKS,
    key,
    text: (task) => task.summary,
    draw: (rows) => table({ label: 'Recent tasks', columns, rows, key }),
    whenEmpty: () => empty({
      title: 'It has run no tasks',
      text: 'It gets those whose tags and adapter it has.',
      action: page.can('member') && linkButton('New task', `${page.href}/tasks/new`),
    }),
  });
}

/** @param {Page} page */
export async function render(page) {
  const name = page.item ?? ''; // Or its id.
  const crumb = { text: 'Workers', href: `${page.href}/workers` };
  const tasks = recentTasks(page);
  let path = `/v1/workers/${encodeURIComponent(name)}`;

  /** @param {Worker} worker */
  function draw(worker) {
    const hint = 'Separate them with spaces. The host’s own and detected tags are set on the host.';
    const retag = () => editTags({ path, name: worker.name, tags: worker.granted_tags, hint }).then(refresh);
    const everyTask = `${page.href}/tasks?${new URLSearchParams({ worker: worker.name })}`;
    page.setTitle(worker.name);
    update(page.root,
      header({
        crumb,
        title: [worker.name, ' ', workerBadge(worker)],
        subtitle: h('code', null, worker.id),
        actions: worker.steerable && workerActions(page, worker, () => refresh()),
      }),
      page.can('admin') && !worker.steerable &&
        notice('neutral', 'It serves other companies too, so only an operator can change it.'),
      notices(worker),
      h('div', { class: 'columns host-cards', key: 'facts' },
        hostCard(worker),
        offersCard(worker, worker.steerable && worker.state !== 'revoked' && button('Edit tags', retag, { small: true }))),
      doctorCard(worker.doctor),
      adaptersCard(worker),
      card({ title: 'Recent tasks', actions: h('a', { href: everyTask }, 'All its tasks'), flush: true }, tasks.element));
  }

  function drawAbsence() {
    page.setTitle('No such worker');
    update(page.root, header({ crumb, title: 'No such worker' }), card({}, empty({
      title: `This company has no worker ${name}`,
      text: 'It may have been removed.',
      action: linkButton('See all workers', crumb.href),
    })));
  }

  /** @type {() => Promise<void>} */
  const refresh = await live(page.signal, async () => {
    /** @type {Worker | null} */
    const worker = await get(path, {}, page.signal)
      .catch((error) => (error instanceof ApiError && error.status === 404 ? null : Promise.reject(error)));
    if (!worker?.companies.includes(page.company)) return drawAbsence();
    // Another worker can take the name later.
    path = `/v1/workers/${worker.id}`;
    tasks.show((await get(`${page.api}/tasks`, { worker: worker.name, limit: RECENT_TASKS }, page.signal)).items);
    draw(worker);
  });
}
