// Turns the address into a page. A page is a module with `render(page)`, loaded when it is first needed.
import { ApiError, describe } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { navigate } from '../lib/page.js';
import { visible } from '../lib/text.js';
import { button, linkButton } from '../ui/controls.js';
import { empty, header, prose } from '../ui/layout.js';

/** @typedef {import('../lib/page.js').Token} Token */
/** @typedef {() => Promise<{render: (page: Page) => unknown}>} Loader */
/** @typedef {import('./frame.js').Frame} Frame */

/** @type {[RegExp, Loader][]} */
const PAGES = [
  [/^$/, () => import('../pages/overview/index.js')],
  [/^tasks$/, () => import('../pages/tasks/index.js')],
  [/^tasks\/new$/, () => import('../pages/submit/index.js')],
  [/^tasks\/[^/]+$/, () => import('../pages/task/index.js')],
  [/^workers$/, () => import('../pages/workers/fleet.js')],
  [/^workers\/[^/]+$/, () => import('../pages/workers/detail.js')],
  [/^egress$/, () => import('../pages/egress/index.js')],
  [/^peers$/, () => import('../pages/peers/index.js')],
];
const ROLES = ['viewer', 'member', 'admin', 'operator'];
const LAST_COMPANY = 'trimus.company';
const SLOW_MS = 150;

/**
 * @param {Frame} frame
 * @param {Token} token
 * @param {AbortSignal} signal
 */
export function startRouter(frame, token, signal) {
  let visit = new AbortController();
  let first = true;
  async function show() {
    if (signal.aborted) return;
    visit.abort();
    visit = new AbortController();
    for (const dialog of document.querySelectorAll('dialog')) dialog.close();
    // A screen reader should go on from the new page, and the first one from the top.
    if (!first) frame.main.focus({ preventScroll: true });
    first = false;
    await open(frame, token, visit.signal);
  }
  history.scrollRestoration = 'manual';
  signal.addEventListener('abort', () => visit.abort());
  addEventListener('popstate', show, { signal });
  document.addEventListener('click', followLink, { signal });
  show();
}

/** @param {MouseEvent} event */
function followLink(event) {
  const link = event.target instanceof Element && event.target.closest('a[href^="/"], a[href^="?"]');
  const modified = event.button !== 0 || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!link || modified || event.defaultPrevented || link.matches('[download], [target]')) return;
  event.preventDefault();
  navigate(link.getAttribute('href') ?? '/');
}

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/**
 * @param {Frame} frame
 * @param {Token} token
 * @param {AbortSignal} signal
 */
async function open(frame, token, signal) {
  const liked = [localStorage.getItem(LAST_COMPANY), 'default', frame.companies[0]];
  const home = liked.find((id) => id && frame.companies.includes(id)) ?? 'default';
  if (!location.pathname.startsWith('/companies/')) history.replaceState(null, '', `/companies/${home}`);
  const [named = '', ...rest] = location.pathname.split('/').filter(Boolean).slice(1);
  const company = decode(named);
  const page = describePage(token, company, rest[1] ? decode(rest[1]) : null, signal);
  const known = frame.companies.includes(company);
  frame.point(known ? company : home, known ? rest[0] ?? '' : null);
  if (known) localStorage.setItem(LAST_COMPANY, company);
  page.setTitle(words(rest[0] ?? 'overview'));

  // The old page stays for a moment, so that a quick new one replaces it with no blank between them.
  function reveal() {
    if (signal.aborted || !page.root.classList.contains('arriving')) return;
    for (const old of [...frame.main.children]) if (old !== page.root) old.remove();
    page.root.classList.remove('arriving');
    scrollTo(0, history.state?.scroll ?? 0);
  }
  frame.main.append(page.root);
  frame.main.setAttribute('aria-busy', 'true');
  setTimeout(reveal, SLOW_MS);
  try {
    const load = PAGES.find(([pattern]) => pattern.test(rest.join('/')))?.[1];
    if (!known) throw new ApiError(404, 'not_found', `no company \`${company}\` is open to this session`);
    if (!load) throw new ApiError(404, 'not_found', 'the console has no page at this address');
    const module = await load();
    if (!signal.aborted) await module.render(page);
  } catch (error) {
    if (!signal.aborted) showFailure(page, error, known && page.item ? `${page.href}/${rest[0]}` : `/companies/${home}`);
  }
  if (signal.aborted) return;
  reveal();
  frame.main.removeAttribute('aria-busy');
  /** @type {HTMLElement | null} */ (page.root.querySelector('[autofocus]'))?.focus({ preventScroll: true });
}

/**
 * @param {Token} token
 * @param {string} company
 * @param {string | null} item
 * @param {AbortSignal} signal
 * @returns {Page}
 */
function describePage(token, company, item, signal) {
  const href = `/companies/${encodeURIComponent(company)}`;
  const query = new URLSearchParams(location.search);
  return {
    root: h('div', { class: 'page arriving' }),
    api: `/v1${href}`,
    company, item, query, signal, href, token,
    can: (role) => ROLES.indexOf(token.role) >= ROLES.indexOf(role),
    setTitle(title) {
      if (!signal.aborted) document.title = visible(`${title} · ${company} · Trimus`);
    },
    setQuery(changes) {
      for (const [name, value] of Object.entries(changes)) {
        if (value === null || value === '') query.delete(name);
        else query.set(name, `${value}`);
      }
      if (!signal.aborted) history.replaceState(history.state, '', `${location.pathname}?${query}`.replace(/\?$/, ''));
    },
  };
}

/**
 * @param {Page} page
 * @param {unknown} error
 * @param {string} back
 */
function showFailure(page, error, back) {
  if (!(error instanceof ApiError)) console.error(error);
  const status = error instanceof ApiError ? error.status : 0;
  const lasting = [400, 403, 404].includes(status);
  const [title, advice] =
    status === 403 ? ['Not allowed', 'Sign in with a stronger token, or ask an admin.']
    : lasting ? ['Not found', 'Check the address. What it names may have been removed, or belong to another company.']
    : ['This page could not be loaded', 'Nothing has been changed.'];
  page.setTitle(title);
  page.root.replaceChildren(
    header({ title }),
    h('div', { class: 'card', role: 'alert' }, empty({
      title: advice,
      text: prose(describe(error)),
      action: lasting ? linkButton('Go back', back) : button('Try again', () => location.reload(), { kind: 'primary' }),
    })));
}
