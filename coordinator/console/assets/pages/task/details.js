// A task's facts, its usage and its runs.
import { h } from '../../lib/dom.js';
import { count, duration, money, shortId } from '../../lib/format.js';
import { clip, shellWords } from '../../lib/text.js';
import { stateBadge, tags } from '../../ui/badge.js';
import { button, copyButton } from '../../ui/controls.js';
import { dialog } from '../../ui/dialog.js';
import { card, facts } from '../../ui/layout.js';
import { table } from '../../ui/table.js';
import { elapsed, time } from '../../ui/time.js';
import { taskLink } from './model.js';

const LONGEST_SPEC = 100_000;

/** @param {Task} task */
function showSpec({ spec }) {
  /** @type {(title: string, text: string) => HTMLElement} */
  const block = (title, text) => h('div', { class: 'field' },
    h('div', { class: 'row' }, h('h3', null, title), copyButton(text, `Copy the ${title.toLowerCase()}`)),
    h('pre', { class: 'passage inset', tabindex: 0 }, clip(text, LONGEST_SPEC)));
  const { command } = spec.adapter_config ?? {};
  const body = [
    command?.length > 0 && block('Command', shellWords(command)),
    spec.prompt && block('Prompt', spec.prompt),
    block('Fields', JSON.stringify(spec, null, 2)),
  ];
  dialog({ title: 'What was submitted', body });
}

/**
 * @param {Page} page
 * @param {Task} task
 */
export function detailsCard(page, task) {
  const { spec, agent, worker, result } = task;
  /** @type {(filter: string, name: string) => HTMLElement} */
  const alike = (filter, name) =>
    h('a', { href: `${page.href}/tasks?${filter}=${encodeURIComponent(name)}`, title: `Tasks of this ${filter}` }, name);
  return card({ title: 'Details', actions: button('Definition', () => showSpec(task), { small: true }) }, facts([
    ['Agent', agent && alike('agent', agent)],
    ['Adapter', task.adapter],
    ['Image', spec.adapter_config?.image],
    ['Worker', worker && alike('worker', worker)],
    ['Submitted', time(task.created_at)],
    ['Waited', elapsed(task.created_at, task.runs[0]?.started_at ?? task.ended_at)],
    [task.ended_at ? 'Took' : 'Running for', task.state !== 'queued' && elapsed(task.started_at, task.ended_at)],
    ['Timeout', spec.timeout_seconds && duration(spec.timeout_seconds)],
    ['Attempts', task.max_attempts > 1 && `${task.attempts} of ${task.max_attempts}`],
    ['Exit code', task.exit_code],
    ['Priority', task.priority !== 0 && count(task.priority)],
    ['GPUs', spec.gpus > 0 && spec.gpus],
    ['Tags', tags(task.tags)],
    ['Repository', spec.workspace?.git],
    ['Base commit', result?.base_commit && h('code', { title: result.base_commit }, shortId(result.base_commit))],
    ['Pushed to', result?.pushed_commit && h('code', { title: result.pushed_commit }, spec.workspace?.push ?? shortId(result.pushed_commit))],
    ['Files from', spec.workspace?.from && taskLink(page, spec.workspace.from)],
    ['Retry of', task.retry_of && taskLink(page, task.retry_of)],
    ['Reply to', task.reply_to && taskLink(page, task.reply_to)],
  ]));
}

/**
 * Of every attempt together, since each was paid for.
 * @param {Task} task
 */
export function usageCard({ runs }) {
  const results = runs.flatMap(({ result }) => (result && (result.model || result.input_tokens || result.cost_usd) ? [result] : []));
  if (results.length === 0) return null;
  /** @param {'input_tokens' | 'output_tokens' | 'cache_read_tokens' | 'cache_write_tokens' | 'cost_usd'} name */
  const total = (name) => results.reduce((sum, result) => sum + (result[name] ?? 0), 0);
  const priced = runs.filter(({ result }) => typeof result?.cost_usd === 'number').length;
  return card({ title: 'Usage' }, facts([
    ['Cost', priced === 0 ? money(null) : `${priced < runs.length ? 'at least ' : ''}${money(total('cost_usd'))}`],
    ['Model', results[results.length - 1].model],
    ['Input tokens', count(total('input_tokens'))],
    ['Output tokens', count(total('output_tokens'))],
    ['Cache reads', count(total('cache_read_tokens'))],
    ['Cache writes', count(total('cache_write_tokens'))],
  ]));
}

/** @param {Task} task */
export function runsCard({ runs }) {
  return runs.length > 0 && card({ title: 'Runs', flush: true }, table({
    label: 'Runs',
    rows: [...runs].reverse(),
    key: ({ attempt }) => `${attempt}`,
    columns: [
      { title: 'Run', class: 'nowrap', cell: ({ attempt }) => `Attempt ${attempt}` },
      { title: 'State', cell: ({ state }) => stateBadge(state) },
      { title: 'Worker', class: 'grow', cell: ({ worker, failure }) =>
        [worker, failure && h('div', { class: 'muted small' }, clip(failure.message, 200))] },
      { title: 'Took', class: 'num', cell: (run) => elapsed(run.started_at, run.ended_at) },
      { title: 'Started', class: 'num optional muted', cell: (run) => time(run.started_at) },
    ],
  }));
}
