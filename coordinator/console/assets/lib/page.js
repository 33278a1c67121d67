// What a page is given, and how it leads to another.

/** @typedef {{id: string, name: string, role: string, company: string | null, agents: string[] | null}} Token */
/**
 * @typedef {object} Page
 * @property {HTMLElement} root Its own to fill.
 * @property {string} company
 * @property {string | null} item The part of the path after the section.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborted on leaving.
 * @property {string} api The company's path in the API.
 * @property {string} href The company's path in the console.
 * @property {Token} token
 * @property {(role: 'member' | 'admin' | 'operator') => boolean} can
 * @property {(title: string) => void} setTitle
 * @property {(changes: Record<string, string | number | null>) => void} setQuery Changes the address, and nothing else.
 */

/** @param {string} url */
export function navigate(url) {
  const same = new URL(url, location.href).href === location.href;
  history.replaceState({ scroll: scrollY }, '');
  history[same ? 'replaceState' : 'pushState'](null, '', url);
  // The router hears of this as it does of the Back button.
  dispatchEvent(new PopStateEvent('popstate'));
}
