import { h } from '../../lib/dom.js';
import { money, shortId } from '../../lib/format.js';
import { clip } from '../../lib/text.js';
import { tags } from '../../ui/badge.js';
import { table } from '../../ui/table.js';
import { elapsed, time } from '../../ui/time.js';
import { statusBadge, titleOf } from '../task/model.js';

const MOST_TAGS = 3;

/**
 * The one thing that someone scanning the list needs to know.
 * @param {Summary} task
 */
function remark(task) {
  if (task.result?.question) return `Asks: ${task.result.question}`;
  if (!task.failure && task.result?.incomplete?.length) return `Incomplete: ${task.result.incomplete[0].message}`;
  return task.waiting_reason ?? (task.state === 'cancelled' ? null : task.failure?.message);
}

/**
 * @param {Page} page
 * @param {Summary} task
 */
function subject(page, task) {
  const note = remark(task);
  const more = task.tags.length - MOST_TAGS;
  return [
    h('a', { class: `row-link truncate ${task.program}-title`, href: `${page.href}/tasks/${task.id}` }, titleOf(task)),
    h('div', { class: 'task-line muted small' },
      h('span', { class: 'mono' }, shortId(task.id)),
      h('span', null, task.agent ?? task.adapter),
      tags([...task.tags.slice(0, MOST_TAGS).map((tag) => clip(tag, 24)), ...(more > 0 ? [`+${more}`] : [])]),
      note && h('span', { class: 'truncate', title: clip(note, 400) }, clip(note, 400))),
  ];
}

/**
 * @param {Page} page
 * @param {Summary[]} tasks
 */
export function taskTable(page, tasks) {
  /** @param {Summary} task */
  const cost = (task) => typeof task.result?.cost_usd === 'number' && money(task.result.cost_usd);
  /** @type {Column<Summary>[]} */
  const columns = [
    { title: 'Task', class: 'grow', cell: (task) => subject(page, task) },
    { title: 'State', class: 'task-state', cell: statusBadge },
    { title: 'Worker', class: 'nowrap optional task-worker', cell: (task) => task.worker && clip(task.worker, 24) },
    ...(tasks.some(cost) ? [{ title: 'Cost', class: 'num optional', cell: cost }] : []),
    { title: 'Took', class: 'num task-time', cell: (task) => task.state !== 'queued' && elapsed(task.started_at, task.ended_at) },
    { title: 'Submitted', class: 'num task-time muted', cell: (task) => time(task.created_at) },
  ];
  return table({ label: 'Tasks', columns, rows: tasks, key: (task) => task.id });
}
