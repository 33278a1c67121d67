// What surrounds every page: the bar with the company, the sections and the account, and the connection's banner.
import { ApiError, describe } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { connection, currentFailure } from '../lib/live.js';
import { button, segmented } from '../ui/controls.js';
import { icon } from '../ui/icon.js';
import { menu } from '../ui/menu.js';
import { SECTIONS } from './sections.js';
import { showShortcuts } from './shortcuts.js';
import { signOut } from './sign-in.js';
import { chooseTheme, currentTheme } from './theme.js';

/** @typedef {ReturnType<typeof createFrame>} Frame */
/**
 * @typedef {object} Setting
 * @property {import('../lib/page.js').Token} token
 * @property {string} version
 * @property {string[]} companies
 * @property {AbortSignal} signal
 * @property {() => unknown} onsignout
 */

/** @param {Setting} setting */
export function createFrame(setting) {
  const { companies, signal } = setting;
  const bar = h('div', { class: 'bar-inner' });
  const banner = h('div', { class: 'banner', role: 'status' });
  const main = h('main', { tabindex: -1 });
  const skip = h('button', { type: 'button', class: 'button skip', onclick: () => main.focus() }, 'Skip to the page');

  connection.addEventListener('change', () => {
    const failure = currentFailure();
    // A refusal, as for a task that retention has since removed, is no fault of the connection.
    const isRefusal = failure instanceof ApiError && failure.status >= 400 && failure.status < 500;
    update(banner, !!failure && h('p', null, h('strong', null, isRefusal ? 'Out of date. ' : 'Reconnecting. '), describe(failure)));
  }, { signal });

  /**
   * @param {string} company
   * @param {string | null} current The section's path.
   */
  function point(company, current) {
    const link = (/** @type {string} */ id, /** @type {string | null} */ path) => `/companies/${id}${path ? `/${path}` : ''}`;
    update(bar,
      h('a', { class: 'brand', href: link(company, '') },
        h('img', { src: '/assets/mark.svg', alt: '', width: 22, height: 22 }), 'Trimus'),
      companies.length < 2 ? h('span', { class: 'company' }, company) : menu(
        { label: `Company: ${company}`, summary: h('span', { class: 'truncate' }, company), class: 'company' },
        companies.map((id) => h('a', { href: link(id, current), 'aria-current': id === company }, id, id === company && icon('check')))),
      h('nav', { 'aria-label': 'Sections' }, SECTIONS.map(({ path, title, letter }) =>
        h('a', { href: link(company, path), 'aria-current': path === current ? 'page' : null, 'data-go': letter }, title))),
      account(setting));
  }
  return { element: h('div', null, skip, h('header', { class: 'bar' }, bar), banner, main), main, companies, point };
}

/** @param {Setting} setting */
function account({ token, version, onsignout }) {
  return menu({ label: `Account: ${token.role}`, summary: [icon('user'), token.role], class: 'account' },
    h('p', null, h('strong', { class: 'truncate' }, token.name || 'Unnamed token'),
      h('span', { class: 'muted small' }, `${token.role} · Trimus ${version}`)),
    segmented({
      label: 'Theme',
      options: [['system', 'System'], ['light', 'Light'], ['dark', 'Dark']],
      value: currentTheme(),
      onchange: chooseTheme,
    }),
    button('Keyboard shortcuts', showShortcuts, { kind: 'quiet' }),
    button('Sign out', () => signOut().then(onsignout), { kind: 'quiet' }));
}
