// How a company's work is going.
import { all, get } from '../../lib/api.js';
import { h, keep, update } from '../../lib/dom.js';
import { plural } from '../../lib/format.js';
import { live } from '../../lib/live.js';
import { linkButton } from '../../ui/controls.js';
import { card, empty, header, notice } from '../../ui/layout.js';
import { periodOf, periodPicker } from '../common/period.js';
import { takesTasks } from '../workers/state.js';
import { plots } from './plots.js';
import { headline, spendersCard } from './summary.js';

/** @typedef {import('../workers/state.js').Worker} Worker */

const LEAST_POLL_MS = 5000;
// A long period of a busy company is dear to add up. Waiting this many times as long keeps it a small load.
const REST_FACTOR = 30;

/**
 * @param {Page} page
 * @param {Worker[]} workers
 */
function firstStep(page, workers) {
  if (workers.length === 0) {
    return empty({
      title: 'Start with a worker',
      text: `Tasks run on your own hosts. ${page.can('admin') ? 'Invite' : 'Ask an admin to invite'} one, and then submit a task.`,
      action: linkButton('Go to workers', `${page.href}/workers`, { kind: 'primary' }),
    });
  }
  const text = 'Queue depth, waiting time, outcomes and spend are plotted here once there is a task.';
  if (!page.can('member')) return empty({ title: 'No tasks yet', text: `${text} A member or an admin can submit one.` });
  return empty({
    title: 'Run your first task',
    text,
    command: `trimus run --company ${page.company} -- uname -a`,
    action: linkButton('New task', `${page.href}/tasks/new`, { kind: 'primary', icon: 'plus' }),
  });
}

/** @param {Page} page */
export async function render(page) {
  const { company, signal } = page;
  const drawPlots = plots(signal);
  let chosen = periodOf(page);
  let tookMs = 0;
  const picker = keep(periodPicker(page, (period) => {
    chosen = period;
    refresh();
  }));

  async function load() {
    const period = chosen;
    const start = performance.now();
    /** @type {[import('./plots.js').Activity, Worker[], {items: unknown[]}]} */
    const [activity, enrolled, newest] = await Promise.all([
      get(`${page.api}/activity`, { period: period.name, step: period.step }, signal),
      all('/v1/workers', { company }, signal),
      get(`${page.api}/tasks`, { limit: 1 }, signal),
    ]);
    const usage = await all('/v1/usage', { company, since: activity.points[0].at, by: 'agent,model' }, signal);
    tookMs = performance.now() - start;

    const workers = enrolled.filter((worker) => worker.state !== 'revoked');
    if (newest.items.length === 0 && usage.length === 0)
      return update(page.root, header({ title: 'Overview' }), card({}, firstStep(page, workers)));
    update(page.root,
      header({ title: 'Overview', subtitle: `The last ${period.words}, in your time zone.`, actions: picker }),
      activity.queued > 0 && !workers.some(takesTasks) &&
        notice('warn', `${plural(activity.queued, 'task')} queued, and no worker is taking any. `,
          h('a', { href: `${page.href}/workers` }, 'See the workers')),
      headline(page, activity, workers),
      h('div', { class: 'columns', key: 'plots' }, drawPlots(activity, period)),
      spendersCard(usage));
  }
  const refresh = await live(signal, load, () => Math.max(LEAST_POLL_MS, tookMs * REST_FACTOR));
}
