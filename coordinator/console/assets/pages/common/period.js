// How far back a page looks. The choice is in the URL, so that a link or a reload keeps it.
import { segmented } from '../../ui/controls.js';

const PERIODS = [
  { name: '1h', step: '1m', words: 'hour', each: 'minute' },
  { name: '24h', step: '30m', words: '24 hours', each: 'half hour' },
  { name: '7d', step: '3h', words: '7 days', each: '3 hours' },
  { name: '30d', step: '12h', words: '30 days', each: '12 hours' },
];
const USUAL = PERIODS[1];

/** @typedef {typeof USUAL} Period */

/** @param {string | null} name */
const named = (name) => PERIODS.find((period) => period.name === name) ?? USUAL;

/** @param {Page} page */
export const periodOf = (page) => named(page.query.get('period'));

/**
 * @param {Page} page
 * @param {(period: Period) => unknown} onchange
 */
export function periodPicker(page, onchange) {
  return segmented({
    label: 'Period',
    options: PERIODS.map(({ name }) => /** @type {const} */ ([name, name.replace(/\D/, ' $&')])),
    value: periodOf(page).name,
    onchange(name) {
      page.setQuery({ period: name === USUAL.name ? null : name });
      onchange(named(name));
    },
  });
}

/**
 * The time axis of a series from the API.
 * @param {{step_seconds: number, points: {at: string}[]}} reply
 */
export const timesOf = (reply) => ({
  times: reply.points.map((point) => Date.parse(point.at)),
  step: reply.step_seconds * 1000,
});
