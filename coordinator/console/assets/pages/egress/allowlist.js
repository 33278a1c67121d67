// The company's rules: the card that lists them, and every change to them.
import { all, del, post } from '../../lib/api.js';
import { h, update } from '../../lib/dom.js';
import { plural } from '../../lib/format.js';
import { live } from '../../lib/live.js';
import { badge } from '../../ui/badge.js';
import { button } from '../../ui/controls.js';
import { confirm } from '../../ui/dialog.js';
import { card, empty } from '../../ui/layout.js';
import { time } from '../../ui/time.js';
import { toast } from '../../ui/toast.js';
import { listing } from '../common/listing.js';
import { choosePresets } from './presets.js';
import { isPrivateRule } from './remedy.js';
import { ruleForm } from './rule-form.js';

/** @typedef {{rule: string, private: boolean, created_at: string}} Rule */

const POLL_MS = 5000;
const RULES_IN_A_REQUEST = 1000;

/** @type {(a: Rule, b: Rule) => number} */
const newestFirst = (a, b) => Number(a.created_at < b.created_at) - Number(a.created_at > b.created_at);

/**
 * @param {Page} page
 * @param {(added: string[]) => void} onchange After each change that is made here.
 */
export function allowlist(page, onchange) {
  const path = `${page.api}/egress/rules`;
  const isAdmin = page.can('admin');
  /** @type {Rule[]} */
  let rules = [];
  let writes = 0;
  const summary = h('span', null, 'Loading…');
  const list = listing({
    noun: 'rules',
    pageSize: 25,
    key: (/** @type {Rule} */ { rule }) => rule,
    text: (rule) => (rule.private ? `${rule.rule} private` : rule.rule),
    draw: (rows) => h('ul', { class: 'rules', 'aria-label': 'Rules' }, rows.map(row)),
    whenEmpty: () => empty({
      title: 'Tasks can reach nothing',
      text: isAdmin ? 'Add a name above, or start from a preset.' : 'Ask an admin to allow the names that your tasks need.',
    }),
  });

  /** @param {Rule} rule */
  function row({ rule, private: isPrivate, created_at }) {
    return h('li', { key: rule },
      h('span', null, h('code', null, rule), ' ', isPrivate && badge('Private', 'warn')),
      h('span', { class: 'muted small' }, time(created_at)),
      isAdmin && button('', () => remove(rule), { kind: 'quiet', small: true, icon: 'close', label: `Remove ${rule}` }));
  }

  /** @param {Rule[]} latest */
  function show(latest) {
    rules = latest.sort(newestFirst);
    update(summary, rules.length > 0 ? plural(rules.length, 'rule') : 'No rules');
    list.show(rules);
  }

  /**
   * Shows a write's effect without reading a long list again.
   * @param {string[]} gone
   * @param {Rule[]} added
   */
  function apply(gone, added) {
    const replaced = new Set(gone);
    ++writes;
    show([...added, ...rules.filter(({ rule }) => !replaced.has(rule))]);
    list.settle();
    onchange(added.map(({ rule }) => rule));
  }

  /** @param {string[]} wanted */
  async function add(wanted, isPrivate = false) {
    // The API would take a rule's private address away from it.
    const kept = new Set(rules.filter((held) => held.private && !isPrivate).map(({ rule }) => rule));
    const fresh = wanted.filter((rule) => !kept.has(rule.toLowerCase()));
    if (fresh.length === 0 && wanted.length > 0) return toast('Already on the allowlist', 'neutral');
    /** @type {{items: (Rule & {added: boolean})[]}} */
    const { items } = await post(path, { rules: fresh, private: isPrivate });
    const stored = new Map(items.map((item) => [item.rule, item]));
    apply([...stored.keys()], [...stored.values()]);
    const added = items.filter((item) => item.added);
    if (added.length === 0) toast('Already on the allowlist', 'neutral');
    else toast(`Added ${added.length === 1 ? added[0].rule : plural(added.length, 'rule')}`);
  }

  /** @param {string} rule */
  const allow = async (rule) => add([rule], await isPrivateRule(page, rule));

  /** @param {string} rule */
  async function remove(rule) {
    const text = 'Running tasks lose it at once, and their connections that rest on it are cut.';
    if (!(await confirm({ title: `Remove ${rule}?`, text, action: 'Remove', danger: true }))) return;
    await del(path, { rule });
    apply([rule], []);
    list.search.focus({ preventScroll: true });
    toast(`Removed ${rule}`);
  }

  /** @returns {Promise<void>} */
  async function load() {
    const before = writes;
    const latest = await all(path, { limit: RULES_IN_A_REQUEST }, page.signal);
    // What was read before a write of ours would undo it on the screen.
    return writes === before ? show(latest) : load();
  }
  const loaded = live(page.signal, load, () => POLL_MS * Math.max(1, rules.length / RULES_IN_A_REQUEST));

  const presets = isAdmin && button('Presets', () => loaded.then(() => choosePresets(rules, add, page.signal)));
  const element = card({ title: 'Allowlist', hint: summary, actions: [list.search, presets], flush: true },
    isAdmin && ruleForm(add), list.element);
  return { element, loaded, add, allow };
}
