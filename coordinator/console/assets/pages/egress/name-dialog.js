// All that is known of one denied name.
import { h } from '../../lib/dom.js';
import { count, plural } from '../../lib/format.js';
import { dialog } from '../../ui/dialog.js';
import { facts, notice, prose } from '../../ui/layout.js';
import { time } from '../../ui/time.js';
import { checkbox } from '../common/forms.js';
import { taskLink } from '../task/model.js';
import { explain } from './reasons.js';
import { remedyFor } from './remedy.js';
import { timeline } from './timeline.js';

/** @param {import('./remedy.js').Cause[]} causes */
function causeList(causes) {
  const explained = new Set();
  return h('ul', { class: 'causes' }, causes.map((cause) => {
    const { title, advice } = explain(cause);
    const isRepeat = explained.has(advice);
    explained.add(advice);
    return h('li', null,
      h('strong', null, title), h('span', { class: 'muted' }, ` · ${plural(cause.count, 'time')}`),
      advice && !isRepeat && h('p', { class: 'muted small' }, prose(advice)));
  }));
}

/**
 * @param {Page} page
 * @param {DeniedName} denied
 * @param {object} context
 * @param {import('../common/period.js').Period} context.period
 * @param {(rules: string[]) => Promise<void>} context.allow
 */
export async function inspectName(page, denied, { period, allow }) {
  const closed = new AbortController();
  const history = timeline(page, { signal: closed.signal, name: denied.name });
  const remedy = remedyFor(denied);
  const offers = page.can('admin') ? remedy.offers : [];
  const others = denied.task_count - denied.tasks.length;
  try {
    await history.load(period);
    if (page.signal.aborted) return;
    await dialog({
      title: denied.name,
      body: [
        h('div', { class: 'denied-facts', tabindex: '-1', autofocus: true },
          facts([['Denials', count(denied.count)], ['First', time(denied.first_at)], ['Last', time(denied.last_at)]])),
        history.element,
        causeList(denied.causes),
        remedy.cause.reason === 'local_name' && notice('neutral', explain(remedy.cause).advice),
        denied.allowed && notice('good', 'The allowlist now covers this.'),
        h('div', null,
          h('h3', null, 'Tasks'),
          h('div', { class: 'row' },
            denied.tasks.map((id) => taskLink(page, id)),
            others > 0 && h('span', { class: 'muted' }, `and ${count(others)} earlier`))),
        offers.length > 0 && h('div', { role: 'group', 'aria-label': 'Rules to add' },
          h('h3', null, 'Rules to add'),
          offers.map((rule) => checkbox({ name: 'rule', value: rule, checked: offers.length === 1 }, h('code', null, rule)))),
      ],
      action: offers.length > 0 ? 'Allow' : undefined,
      submit(form) {
        if (!form.has('rule')) throw new Error('tick at least one rule');
        return allow(form.getAll('rule').map(String));
      },
    });
  } finally {
    closed.abort();
  }
}
