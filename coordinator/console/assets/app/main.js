// Where the console starts: it signs in if the address says so, and then shows either a page or the way in.
import { all, ApiError, get, session, SESSION_KEY } from '../lib/api.js';
import { toast } from '../ui/toast.js';
import { createFrame } from './frame.js';
import { startRouter } from './router.js';
import { listenForShortcuts } from './shortcuts.js';
import { cannotStart, redeemLink, signedOut } from './sign-in.js';
import { applyTheme } from './theme.js';

const app = /** @type {HTMLElement} */ (document.getElementById('app'));
let running = new AbortController();

/** @param {HTMLElement} screen */
function stopAt(screen) {
  running.abort();
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
  document.title = 'Sign in · Trimus';
  app.replaceChildren(screen);
}

async function start() {
  running.abort();
  const { signal } = (running = new AbortController());
  /** @type {string | null} */
  let refusal = null;
  try {
    refusal = await redeemLink();
    if (!localStorage.getItem(SESSION_KEY)) return stopAt(signedOut(refusal));
    const [identity, companies] = await Promise.all([get('/v1/whoami', {}, signal), all('/v1/companies', {}, signal)]);
    session.addEventListener('unauthenticated', () => stopAt(signedOut('Your session has ended.')), { signal });
    const frame = createFrame({ ...identity, companies: companies.map(({ id }) => id), signal, onsignout: start });
    app.replaceChildren(frame.element);
    if (refusal) toast('That link is no longer good. You are still signed in as before.', 'warn');
    listenForShortcuts(signal);
    startRouter(frame, identity.token, signal);
  } catch (error) {
    if (signal.aborted) return;
    const ended = error instanceof ApiError && error.status === 401;
    stopAt(ended ? signedOut(refusal ?? 'Your session has ended.') : cannotStart(error, start));
  }
}

applyTheme();
// Signing in or out in one tab does so in all of them, and each keeps its page.
addEventListener('storage', (event) => (event.key === SESSION_KEY ? start() : applyTheme()));
addEventListener('hashchange', () => location.pathname === '/sign-in' && start());
start();
