// A task as the API gives it, and what follows from its fields.
import { shortId } from '../../lib/format.js';
import { h } from '../../lib/dom.js';
import { exactJson } from '../../lib/json.js';
import { badge, stateBadge } from '../../ui/badge.js';

/** @typedef {{reason: string, message: string}} Failure */
/** @typedef {{kind: 'patch' | 'changes' | 'artifacts', size: number, files_changed: number | null}} RunFile */
/**
 * @typedef {object} Result
 * @property {string} [text]
 * @property {string} [data] As indented JSON, from parseTask().
 * @property {{part: string, reason: string, message: string}[]} [incomplete]
 * @property {string} [question]
 * @property {string | null} [model]
 * @property {number} [input_tokens]
 * @property {number} [output_tokens]
 * @property {number} [cache_read_tokens]
 * @property {number} [cache_write_tokens]
 * @property {number | null} [cost_usd]
 * @property {string[]} [denied_tools]
 * @property {string | null} [base_commit]
 * @property {string} [pushed_commit]
 * @property {boolean} [resumable]
 */
/**
 * @typedef {object} Run
 * @property {number} attempt
 * @property {string} worker
 * @property {string} state
 * @property {Failure | null} failure
 * @property {Result | null} result
 * @property {RunFile[]} files
 * @property {string} started_at
 * @property {string | null} ended_at
 */
/**
 * @typedef {object} Summary What a list has of a task.
 * @property {string} id
 * @property {string} state
 * @property {string} summary
 * @property {string} adapter
 * @property {string} program
 * @property {string | null} agent
 * @property {string | null} worker
 * @property {string[]} tags
 * @property {number} priority
 * @property {number} attempts
 * @property {number} max_attempts
 * @property {number | null} exit_code
 * @property {Failure | null} failure
 * @property {Result | null} result
 * @property {string | null} waiting_reason
 * @property {boolean} unreachable
 * @property {boolean} cancel_requested
 * @property {string | null} retry_of
 * @property {string | null} reply_to
 * @property {string} submitted_by
 * @property {string} created_at
 * @property {string | null} started_at
 * @property {string | null} ended_at
 */
/** @typedef {Summary & {runs: Run[], denials: unknown[], spec: Record<string, any>}} Task */

/**
 * @param {string} text
 * @returns {Task}
 */
export function parseTask(text) {
  const task = JSON.parse(text);
  if (task.result?.data !== undefined) task.result.data = exactJson(text, ['result', 'data']);
  return task;
}

/** @param {Summary} task */
export const hasEnded = (task) => task.state !== 'queued' && task.state !== 'running';

/** @param {Summary} task */
export const titleOf = (task) => task.summary.trim() || task.agent || `Task ${shortId(task.id)}`;

/** @param {Summary} task */
export function statusBadge(task) {
  if (task.state === 'succeeded' && task.result?.question) return badge('Asked a question', 'busy');
  if (hasEnded(task)) return stateBadge(task.state);
  if (task.cancel_requested) return badge('Cancelling', 'warn');
  return task.unreachable ? badge('Unreachable', 'warn') : stateBadge(task.state);
}

/**
 * @param {Page} page
 * @param {string} id
 */
export const taskLink = (page, id) => h('a', { class: 'mono', href: `${page.href}/tasks/${id}` }, shortId(id));
