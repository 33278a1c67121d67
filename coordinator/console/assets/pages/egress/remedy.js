// Decides which of the coordinator's suggestions to offer for a denied name, which a task chose.
import { get } from '../../lib/api.js';

/**
 * @typedef {{reason: string, port: number | null, count: number, last_at: string}} Cause
 * @typedef {object} DeniedName
 * @property {string} name
 * @property {Cause[]} causes Latest first.
 * @property {boolean} allowed
 * @property {string[]} suggested_rules
 * @property {number} count
 * @property {string[]} tasks The latest few.
 * @property {number} task_count
 * @property {string} first_at
 * @property {string} last_at
 */

const LACKS_A_RULE = ['not_allowed', 'port_not_allowed', 'rule_removed'];
// Workers use no search domains and dial no loopback, so a rule alone does nothing for these.
const LOCAL = /^[^.]*$|\.(localhost|invalid|(in-addr|ip6)\.arpa)$/;

/**
 * @param {Pick<DeniedName, 'name' | 'causes' | 'allowed' | 'suggested_rules'>} denied
 * @returns {{offers: string[], cause: Pick<Cause, 'reason' | 'port'>}} The rules that would help, and the cause that
 *   matters most.
 */
export function remedyFor({ name, causes, allowed, suggested_rules: suggested }) {
  if (allowed) return { offers: [], cause: causes[0] };
  const forbidden = causes.find(({ reason }) => reason === 'forbidden_address');
  if (forbidden) return { offers: [], cause: forbidden };

  // The row shows the name, so its button must add nothing but that name.
  const offers = suggested.filter((rule) => !rule.includes('*') && rule.replace(/:\d+$/, '') === name);
  if (offers.length === 0)
    return { offers, cause: causes.find(({ reason }) => !LACKS_A_RULE.includes(reason)) ?? causes[0] };
  if (LOCAL.test(name)) return { offers: [], cause: { reason: 'local_name', port: null } };
  const mendable = causes.filter(({ reason }) => LACKS_A_RULE.includes(reason));
  return { offers, cause: mendable.find(({ port }) => offers.includes(`${name}:${port}`)) ?? mendable[0] };
}

/**
 * Someone may have added an offered rule since, as a private one, and adding it plainly would take that away.
 * @param {Page} page
 * @param {string} rule
 * @returns {Promise<boolean>}
 */
export async function isPrivateRule(page, rule) {
  const verdict = await get(`${page.api}/egress/check`, { host: rule });
  return verdict.rule === rule && verdict.private;
}
