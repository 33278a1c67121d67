// What tasks were denied, beside the allowlist that decides it.
import { get } from '../../lib/api.js';
import { h, update } from '../../lib/dom.js';
import { live } from '../../lib/live.js';
import { card, empty, header } from '../../ui/layout.js';
import { periodOf, periodPicker } from '../common/period.js';
import { allowlist } from './allowlist.js';
import { DeniedList } from './denied-list.js';
import { inspectName } from './name-dialog.js';
import { timeline } from './timeline.js';

const FIRST_NAMES = 25;
const MOST_NAMES = 1000;

/** @param {Page} page */
export async function render(page) {
  const canRun = page.can('member');
  let period = periodOf(page);
  let room = FIRST_NAMES;
  // Rows are put in a new order only for a request of the user's.
  let requests = 1;
  let answered = 0;

  const history = timeline(page, { signal: page.signal });
  const denials = h('div');
  /** @type {DeniedList} */
  const names = new DeniedList(page, {
    allow: (rule) => allowed.allow(rule),
    inspect: (denied) => inspectName(page, denied, { period, allow: allowed.add }),
    more: () => reload(period, Math.min(room * 4, MOST_NAMES)),
  });
  const allowed = allowlist(page, (added) => {
    names.noteAdded(added);
    refresh();
  });

  async function load() {
    const [request, limit] = [requests, room];
    const since = await history.load(period);
    const reply = await get(`${page.api}/egress/denials`, { since, limit }, page.signal);
    const afresh = request > answered;
    answered = request;
    names.show(reply.items, { room: limit, hasMore: reply.next_cursor !== null && limit < MOST_NAMES, afresh });
    update(denials, names.isEmpty
      ? empty({
        title: `No denials in the last ${period.words}`,
        text: ['When a task asks for a name that has no rule, the name appears here.', canRun && ' To see that happen, run:'],
        command: canRun ? `trimus run --company ${page.company} -- getent hosts example.com` : undefined,
      })
      : [h('div', { class: 'denied-chart' }, history.element), names.element]);
  }
  const polling = live(page.signal, load, () => (room > FIRST_NAMES ? 10_000 : 2000));
  const refresh = async () => (await polling)();

  /**
   * @param {typeof period} newPeriod
   * @param {number} newRoom
   */
  function reload(newPeriod, newRoom) {
    [period, room] = [newPeriod, newRoom];
    ++requests;
    return refresh();
  }

  const picker = periodPicker(page, (chosen) => reload(chosen, FIRST_NAMES));
  page.root.append(
    header({ title: 'Egress', subtitle: 'Sandboxed tasks reach only the names on the allowlist. Changes apply to running tasks.' }),
    h('div', { class: 'egress' },
      card({ title: 'Denials', hint: 'What tasks asked for and were refused', actions: picker, flush: true }, denials),
      allowed.element));
  // The page is drawn first, so that a long allowlist does not hold the denials up.
  await Promise.all([polling, allowed.loaded]);
}
