// Pages stay current by short polls. A browser has six connections to an origin for all of its tabs, so a few tabs
// with long polls would starve the rest.

/** Tells the frame when polls start or stop failing, with the event `change`. */
export const connection = new EventTarget();
/** @type {Map<object, unknown>} */
const failures = new Map();
const LONGEST_RETRY_MS = 10_000;

/** Why the page may be out of date, if it may. */
export const currentFailure = () => [...failures.values()][0];

/**
 * Runs `step` now, and then every so often while the tab can be seen. Only the first run's failure is thrown.
 * Runs never overlap, so an old answer cannot replace a newer one.
 * @param {AbortSignal} signal Ends it.
 * @param {() => Promise<unknown> | void} step
 * @param {number | (() => number)} [interval] In milliseconds.
 * @returns {Promise<() => Promise<void>>} Runs it out of turn.
 */
export async function live(signal, step, interval = 3000) {
  await step();
  let timer = 0;
  let misses = 0;
  let queue = Promise.resolve();

  /** @param {unknown} failure */
  function report(failure) {
    if (failure) failures.set(step, failure);
    else if (!failures.delete(step)) return;
    connection.dispatchEvent(new Event('change'));
  }
  function schedule() {
    clearTimeout(timer);
    if (signal.aborted) return;
    const usual = typeof interval === 'number' ? interval : interval();
    const delay = misses > 0 ? Math.min(1000 * misses, LONGEST_RETRY_MS) : usual;
    if (Number.isFinite(delay)) timer = setTimeout(() => document.hidden || refresh(), delay);
  }
  async function run() {
    if (signal.aborted) return;
    try {
      await step();
      misses = 0;
      report(null);
    } catch (error) {
      ++misses;
      if (!signal.aborted) report(error);
    }
    schedule();
  }
  function refresh() {
    clearTimeout(timer);
    return (queue = queue.then(run));
  }

  document.addEventListener('visibilitychange', () => document.hidden || refresh(), { signal });
  signal.addEventListener('abort', () => {
    clearTimeout(timer);
    report(null);
  });
  schedule();
  return refresh;
}
