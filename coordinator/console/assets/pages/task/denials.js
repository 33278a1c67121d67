// The names that this task could not reach.
import { post } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { count } from '../../lib/format.js';
import { badge } from '../../ui/badge.js';
import { button } from '../../ui/controls.js';
import { confirm } from '../../ui/dialog.js';
import { card } from '../../ui/layout.js';
import { table } from '../../ui/table.js';
import { time } from '../../ui/time.js';
import { toast } from '../../ui/toast.js';
import { explain } from '../egress/reasons.js';
import { isPrivateRule, remedyFor } from '../egress/remedy.js';

/**
 * @param {Page} page
 * @param {{items: DeniedName[], next_cursor: string | null}} denied
 * @param {() => Promise<void>} refresh
 */
export function denialsCard(page, { items, next_cursor: more }, refresh) {
  /** @param {string} rule */
  async function allow(rule) {
    // The task picks these names and when they appear, so it could slip one under the pointer.
    const text = `Every task of ${page.company} can then reach it, running ones included.`;
    if (!(await confirm({ title: `Allow ${rule}?`, text, action: 'Allow' }))) return;
    await post(`${page.api}/egress/rules`, { rules: [rule], private: await isPrivateRule(page, rule) });
    toast(`Allowed ${rule}`);
    await refresh();
  }
  /** @param {DeniedName} name */
  function remedy(name) {
    if (name.allowed) return badge('Allowed', 'good');
    const [rule] = remedyFor(name).offers;
    return rule && page.can('admin') && button('Allow', () => allow(rule), { small: true, label: `Allow ${rule}` });
  }
  const advice = page.can('admin') ? 'A name that you allow can be reached at once.' : 'An admin can allow a name.';
  return card({
    title: 'Denied names',
    hint: more ? `The latest ${items.length}. ${advice}` : advice,
    actions: h('a', { href: `${page.href}/egress` }, 'All denials'),
    flush: true,
  }, table({
    label: 'Denied names',
    rows: [...items].sort((a, b) => Date.parse(a.first_at) - Date.parse(b.first_at) || a.name.localeCompare(b.name)),
    key: ({ name }) => name,
    columns: [
      { title: 'Name', class: 'grow', cell: ({ name }) => h('code', null, name) },
      { title: 'Reason', class: 'nowrap', cell: (name) => explain(remedyFor(name).cause).title },
      { title: 'Times', class: 'num', cell: (name) => count(name.count) },
      { title: 'Last', class: 'num optional muted', cell: (name) => time(name.last_at) },
      { title: 'Remedy', class: 'actions', cell: remedy },
    ],
  }));
}
