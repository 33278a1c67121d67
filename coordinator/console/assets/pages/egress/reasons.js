// The reasons for a denial, in words. See docs/reference/topics/egress.md.
import { words } from '../../lib/format.js';

/** @type {Map<string, string[]>} What happened, and what to do about it. */
const REASONS = new Map(Object.entries({
  not_allowed: ['Had no rule', ''],
  port_not_allowed: ['Had no rule', 'A rule covered the name, but on other ports.'],
  invalid_name: ['Not a hostname', 'No rule can cover it.'],
  local_name: ['Not a public name', 'A rule alone would not make it resolve. The task should use a full hostname.'],
  raw_address: ['Dialled an address', 'Rules hold only names, so the task must use one.'],
  host_mismatch: ['Host mismatch', 'The task dialled one host, and named this one in its request. No rule allows that.'],
  unreadable_request: ['Unreadable request', 'The request was malformed, ambiguous or too large. No rule allows that.'],
  private_address: ['Private address',
    'It takes a rule that allows private addresses, and the address in the worker’s `egress.private_ranges`.'],
  forbidden_address: ['Forbidden address',
    'It leads to the worker’s own host or link, which only the worker’s `[egress.hosts]` can allow.'],
  model_provider: ['Model provider',
    'Agents reach their models through the worker’s broker, which needs no rule. A rule would get round their budgets.'],
  rule_removed: ['Rule removed', 'An open connection was cut when its rule was removed.'],
  rate_limited: ['Rate limited', 'The run passed its cap on lookups or connections, which the worker sets.'],
  too_many_names: ['Too many names', 'This stands for the denials of a run that had too many to list.'],
}));

/** @param {{reason: string, port: number | null}} cause */
export function explain({ reason, port }) {
  const [title, advice] = REASONS.get(reason) ?? [words(reason), ''];
  return { title: port === null ? title : `${title}, port ${port}`, advice };
}
