// How a worker is doing, in a word and in a sentence.
import { now } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { badge } from '../../ui/badge.js';
import { time } from '../../ui/time.js';

/**
 * @typedef {object} Worker
 * @property {string} id
 * @property {string} name
 * @property {'online' | 'offline' | 'revoked'} state
 * @property {boolean} steerable
 * @property {string[]} companies
 * @property {string[]} tags
 * @property {string[]} detected_tags
 * @property {string[]} granted_tags
 * @property {string[]} ignored_tags
 * @property {string[]} reserved_for
 * @property {number} slots
 * @property {number} running
 * @property {{uuid: string, model: string}[]} gpus
 * @property {number} gpus_in_use
 * @property {{name: string, writable: boolean}[]} volumes
 * @property {string[]} adapters
 * @property {Record<string, string>} unavailable
 * @property {boolean} draining
 * @property {boolean} drain_requested
 * @property {string | null} paused
 * @property {{at: string, address: string} | null} conflict
 * @property {string | null} version
 * @property {string} joined_at
 * @property {string | null} last_seen_at
 * @property {string} certificate_expires_at
 * @property {string | null} revoked_at
 */

/** @param {Worker} worker */
export const takesTasks = (worker) => worker.state === 'online' && !worker.draining && !worker.paused;

/** @param {Worker} worker */
export const hasExpired = (worker) => Date.parse(worker.certificate_expires_at) < now();

/**
 * @param {Worker} worker
 * @returns {[string, Tone]}
 */
export function stateOf(worker) {
  if (worker.state === 'revoked') return ['Revoked', 'neutral'];
  if (worker.state === 'offline') return ['Offline', 'bad'];
  if (worker.draining) return [worker.drain_requested && worker.running === 0 ? 'Drained' : 'Draining', 'warn'];
  if (worker.paused) return ['Paused', 'warn'];
  return worker.conflict ? ['Conflict', 'warn'] : ['Online', 'good'];
}

/** @param {Worker} worker */
export const workerBadge = (worker) => badge(...stateOf(worker));

/** @param {Worker} worker */
export function certificateExpiry(worker) {
  if (worker.state === 'revoked') return time(null);
  return hasExpired(worker) ? badge('Expired', 'warn') : h('span', null, time(worker.certificate_expires_at));
}

/**
 * The tags that tasks can ask it for, those that someone chose first.
 * @param {Worker} worker
 */
export function tagsOf(worker) {
  const own = [...worker.tags, ...worker.detected_tags].filter((tag) => !worker.ignored_tags.includes(tag));
  return [...new Set([...worker.granted_tags, ...own])];
}
