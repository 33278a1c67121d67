// The list of tasks. Its filters and its place are in the address, so a view can be shared and returned to.
import { ApiError, get } from '../../lib/api.js';
import { h, update } from '../../lib/dom.js';
import { plural } from '../../lib/format.js';
import { live } from '../../lib/live.js';
import { button, linkButton } from '../../ui/controls.js';
import { empty, errorNotice, header } from '../../ui/layout.js';
import { FILTERS, filterBar } from './filters.js';
import { taskTable } from './rows.js';

/** @typedef {{items: Summary[], next_cursor: string | null}} Listing */

const PAGE_SIZE = 50;
const POLL_MS = 2000;
const STEADY_MS = 1500;

/** @param {Page} page */
export async function render(page) {
  const list = h('section', { class: 'card task-list', tabindex: -1 });
  // The cursors of the newer pages, since the API only goes one way.
  /** @type {(string | null)[]} */
  const trail = [];
  let refresh = async () => {};
  let aimingUntil = 0;
  let shownQuery = '';
  const filters = filterBar(page, () => {
    trail.length = 0;
    page.setQuery({ cursor: null });
    return refresh();
  });
  // Rows must not slide from under a pointer that is on its way to one.
  list.addEventListener('pointermove', () => (aimingUntil = performance.now() + STEADY_MS));

  /** @param {string | null} cursor */
  async function turnTo(cursor) {
    page.setQuery({ cursor });
    await refresh();
    scrollTo(0, 0);
  }

  /** @param {Listing} listing */
  function pager({ items, next_cursor: next }) {
    const cursor = page.query.get('cursor');
    const older = () => {
      trail.push(cursor);
      return turnTo(next);
    };
    return h('nav', { class: 'pager', 'aria-label': 'Pages' },
      h('span', { class: 'muted small' }, `${cursor || next ? 'Showing ' : ''}${plural(items.length, 'task')}, newest first`),
      (cursor || next) && h('div', { class: 'row' },
        button(cursor && trail.length === 0 ? 'Newest' : 'Newer', () => turnTo(trail.pop() ?? null), { small: true, disabled: !cursor }),
        button('Older', older, { small: true, disabled: !next })));
  }

  async function load() {
    const asked = `${page.query}`;
    const query = Object.fromEntries([...FILTERS, 'cursor'].map((name) => [name, page.query.get(name)]));
    /** @type {Child} */
    let content;
    try {
      /** @type {Listing} */
      const listing = await get(`${page.api}/tasks`, { ...query, limit: PAGE_SIZE }, page.signal);
      content = listing.items.length > 0 ? [taskTable(page, listing.items), pager(listing)] : nothing(page, Object.values(query).some(Boolean));
    } catch (error) {
      if (!(error instanceof ApiError) || error.status !== 400) throw error;
      content = h('div', { class: 'card-body stack' }, errorNotice(error), h('div', null, linkButton('Clear filters', `${page.href}/tasks`)));
    }
    if (asked !== `${page.query}` || (`?${asked}` === shownQuery && performance.now() < aimingUntil)) return;
    shownQuery = `?${asked}`;
    update(list, content);
  }

  page.root.append(header({ title: 'Tasks', actions: newTask(page) }), filters, list);
  refresh = await live(page.signal, load, POLL_MS);
}

/** @param {Page} page */
function newTask(page) {
  return page.can('member') && linkButton('New task', `${page.href}/tasks/new`, { kind: 'primary', icon: 'plus' });
}

/**
 * @param {Page} page
 * @param {boolean} filtered
 */
function nothing(page, filtered) {
  if (filtered) {
    const action = linkButton('Clear filters', `${page.href}/tasks`);
    return empty({ title: 'No tasks match', text: 'Loosen the filters, or wait: new tasks that match appear here.', action });
  }
  if (!page.can('member'))
    return empty({ title: 'No tasks yet', text: 'They appear here as soon as a member of this company submits one.' });
  return empty({
    title: 'No tasks yet',
    text: [h('a', { href: `${page.href}/tasks/new` }, 'Submit one here'), ', or from a terminal:'],
    command: `trimus run ${page.token.company ? '' : `--company ${page.company} `}-- uname -a`,
  });
}
