// Trading a one-time link for a session, and what is shown without one.
// See docs/reference/topics/console.md.
import { ApiError, del, describe, post, SESSION_KEY } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { button, command } from '../ui/controls.js';
import { errorNotice, notice, prose } from '../ui/layout.js';

// Held until the coordinator has answered, so that "Try again" still has it.
let code = '';

/** @returns {Promise<string | null>} Why the link in the address was refused, if it was. */
export async function redeemLink() {
  if (location.pathname === '/sign-in' && location.hash.length > 1) {
    code = location.hash.slice(1);
    history.replaceState(null, '', '/sign-in');
  }
  if (!code) return null;
  let refusal = null;
  try {
    localStorage.setItem(SESSION_KEY, (await post('/v1/console/sessions', { code })).key);
  } catch (error) {
    if (!(error instanceof ApiError) || ![400, 401].includes(error.status)) throw error;
    refusal = describe(error);
  }
  code = '';
  return refusal;
}

export async function signOut() {
  await del('/v1/console/session');
  localStorage.removeItem(SESSION_KEY);
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
function gate(title, ...children) {
  return h('main', { class: 'gate stack' },
    h('img', { src: '/assets/mark.svg', alt: '', width: 40, height: 40 }), h('h1', null, title), children);
}

/** @param {string | null} reason */
export function signedOut(reason) {
  return gate('Sign in to Trimus',
    reason && h('div', { role: 'alert' }, notice('warn', prose(reason))),
    h('p', null, 'Run this in a terminal, and open the link that it prints.'),
    command('trimus console'),
    h('p', { class: 'muted small' }, 'A link works once, and signs you in with the role of your token.'));
}

/**
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function cannotStart(error, retry) {
  return gate('The console could not start',
    errorNotice(error), h('div', null, button('Try again', retry, { kind: 'primary' })));
}
