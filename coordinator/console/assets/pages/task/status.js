// Why a task waits, why it failed, what it answered, and what is missing from that.
import { h } from '../../lib/dom.js';
import { plural, words } from '../../lib/format.js';
import { clip, sentence } from '../../lib/text.js';
import { badge, tags } from '../../ui/badge.js';
import { card, notice, prose } from '../../ui/layout.js';
import { table } from '../../ui/table.js';
import { time } from '../../ui/time.js';

/** @typedef {{id: string, name: string, obstacles: {kind: string, message: string, lasting: boolean}[]}} Candidate */

const MOST_WORKERS = 10;
const LONGEST_DATA = 100_000;

/**
 * @param {Page} page
 * @param {Task} task
 */
export function statusNotice(page, task) {
  if (task.unreachable) {
    return notice('warn', 'Its worker has fallen silent, so the run may or may not be going on. ',
      h('a', { href: `${page.href}/workers` }, 'See the workers'), '.');
  }
  if (!task.failure || task.state === 'cancelled') return null;
  const { reason, message } = task.failure;
  return notice(task.state === 'failed' ? 'bad' : 'warn',
    reason !== 'exit_code' && h('strong', null, `${words(reason)}. `), prose(sentence(message)));
}

/** @param {Task} task */
export function incompleteNotice({ result }) {
  const omissions = result?.incomplete ?? [];
  return omissions.length > 0 && notice('warn', h('strong', null, 'Incomplete'),
    omissions.map(({ message }) => h('p', null, sentence(message))));
}

/**
 * @param {Page} page
 * @param {{summary: string, ahead: number, queue_deadline: string | null, workers: Candidate[]}} explanation
 */
export function waitingCard(page, { summary, ahead, queue_deadline: deadline, workers }) {
  /** @param {Candidate} worker */
  const obstacles = (worker) => worker.obstacles.length === 0 ? 'Can take it' : worker.obstacles.map(({ kind, message, lasting }) =>
    h('div', { class: 'obstacle' }, badge(words(kind), lasting ? 'warn' : 'neutral'), h('span', null, prose(message))));
  const rest = workers.length - MOST_WORKERS;
  const hint = [
    prose(sentence(summary)),
    ahead > 0 && ` Ahead of it: ${plural(ahead, 'task')}.`,
    deadline && [' It gives up ', time(deadline), '.'],
  ];
  return card({ title: 'Why it is waiting', hint, flush: true },
    workers.length > 0 && table({
      label: 'Obstacles',
      rows: workers.slice(0, MOST_WORKERS),
      key: ({ id }) => id,
      columns: [
        { title: 'Worker', class: 'nowrap', cell: ({ id, name, obstacles }) => obstacles.some(({ kind }) => kind === 'peer') ? name
          : h('a', { href: `${page.href}/workers/${encodeURIComponent(id)}` }, name) },
        { title: 'What is in the way', class: 'grow', cell: obstacles },
      ],
    }),
    rest > 0 && h('p', { class: 'pager muted small' }, `And ${plural(rest, 'worker')} further from taking it.`));
}

/**
 * @param {Task} task
 * @param {HTMLElement | null} replyBox
 */
export function resultCard({ result }, replyBox) {
  if (!result) return null;
  const { text, question, data, denied_tools: refused = [] } = result;
  if (!text && !question && data === undefined && refused.length === 0) return replyBox;
  /** @type {(label: string, content: string, kind: string) => HTMLElement} */
  const passage = (label, content, kind) => h('div', { class: `passage ${kind}`, role: 'region', 'aria-label': label, tabindex: 0 }, content);
  return card({ title: 'Result' }, h('div', { class: 'stack' },
    text && text !== question && passage('Text', text, ''),
    data !== undefined && passage('Data', clip(data, LONGEST_DATA), 'mono inset'),
    refused.length > 0 && h('p', null, h('span', { class: 'muted' }, 'Tools that it was refused: '), tags(refused)),
    question && notice('busy', h('strong', null, 'It asks'), passage('Question', question, '')),
    replyBox));
}
