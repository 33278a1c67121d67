// The overview's figures.
import { h } from '../../lib/dom.js';
import { compact, count, money, plural } from '../../lib/format.js';
import { card } from '../../ui/layout.js';
import { table } from '../../ui/table.js';
import { stats, total } from '../common/figures.js';
import { takesTasks } from '../workers/state.js';

/**
 * @typedef {object} Usage
 * @property {string | null} agent
 * @property {string | null} model
 * @property {number} runs
 * @property {number} input_tokens
 * @property {number} output_tokens
 * @property {number | null} cost_usd
 */

const BIGGEST_SPENDERS = 10;

/**
 * @param {Page} page
 * @param {import('./plots.js').Activity} activity
 * @param {import('../workers/state.js').Worker[]} workers Those not revoked.
 */
export function headline(page, { points, queued, running }, workers) {
  const online = workers.filter((worker) => worker.state === 'online');
  const succeeded = total(points, (point) => point.outcomes.succeeded);
  const failed = total(points, ({ outcomes }) => outcomes.failed + outcomes.timed_out + outcomes.lost);
  const unknown = total(points, (point) => point.runs_of_unknown_cost);
  const tokens = total(points, (point) => point.input_tokens + point.output_tokens);
  // Rounded down, so that 100% means that none failed.
  const rate = Math.floor((1000 * succeeded) / (succeeded + failed)) / 10;
  return stats([
    {
      label: 'Queued now',
      value: count(queued),
      note: `${count(Math.max(...points.map((point) => point.queued)))} at the peak`,
      href: `${page.href}/tasks?state=queued`,
    },
    {
      label: 'Running now',
      value: count(running),
      note: `${plural(total(online, (worker) => worker.slots), 'slot')} online`,
      href: `${page.href}/tasks?state=running`,
    },
    {
      label: 'Workers online',
      value: count(online.length),
      of: count(workers.length),
      note: `${count(online.filter(takesTasks).length)} taking tasks`,
      href: `${page.href}/workers`,
    },
    {
      label: 'Success rate',
      value: succeeded + failed > 0 ? `${rate}%` : '–',
      note: succeeded + failed > 0 ? `${count(succeeded)} of ${plural(succeeded + failed, 'task')}` : 'None ran to its end',
      href: `${page.href}/tasks`,
    },
    {
      label: 'Spend',
      value: money(total(points, (point) => point.cost_usd)),
      note: unknown > 0 ? `And ${plural(unknown, 'run')} of unknown cost` : `${compact(tokens)} tokens`,
    },
  ]);
}

/** @param {Usage[]} totals */
export function spendersCard(totals) {
  const spenders = totals.filter((one) => one.cost_usd || one.input_tokens + one.output_tokens > 0);
  const rows = spenders.sort((a, b) => (b.cost_usd ?? 0) - (a.cost_usd ?? 0)).slice(0, BIGGEST_SPENDERS);
  /** @type {Column<Usage>[]} */
  const columns = [
    { title: 'Agent', class: 'row-title', cell: (one) => one.agent ?? h('span', { class: 'muted' }, 'No named agent') },
    { title: 'Model', class: 'grow', cell: (one) => one.model },
    { title: 'Runs', class: 'num', cell: (one) => count(one.runs) },
    { title: 'Tokens in', class: 'num optional', cell: (one) => compact(one.input_tokens) },
    { title: 'Tokens out', class: 'num optional', cell: (one) => compact(one.output_tokens) },
    { title: 'Cost', class: 'num', cell: (one) => money(one.cost_usd) },
  ];
  const label = 'Spend by agent and model';
  const hint = spenders.length > rows.length && `The ${rows.length} dearest of ${count(spenders.length)}`;
  return rows.length > 0 &&
    card({ title: label, hint, flush: true }, table({ label, columns, rows, key: (one) => `${one.agent} ${one.model}` }));
}
