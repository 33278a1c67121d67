// The overview's four charts, and the series that each takes from a company's activity.
import { Chart } from '../../charts/chart.js';
import { COUNT, DOLLARS, SECONDS } from '../../charts/units.js';
import { words } from '../../lib/format.js';
import { card } from '../../ui/layout.js';
import { timesOf } from '../common/period.js';

/** @typedef {import('../../charts/plot.js').Series} Series */
/** @typedef {'succeeded' | 'failed' | 'timed_out' | 'cancelled' | 'lost'} Outcome */
/**
 * @typedef {object} Point
 * @property {string} at
 * @property {number} queued
 * @property {{median: number, p95: number} | null} wait_seconds
 * @property {Record<Outcome, number>} outcomes
 * @property {number} input_tokens
 * @property {number} output_tokens
 * @property {number} cost_usd
 * @property {number} runs_of_unknown_cost
 *
 * @typedef {{step_seconds: number, points: Point[], queued: number, running: number}} Activity
 *
 * @typedef {object} Subject
 * @property {string} title
 * @property {string} measure Followed by the length of a step.
 * @property {string} empty
 * @property {import('../../charts/units.js').Unit} unit
 * @property {(Omit<Series, 'values'> & {value: (point: Point) => number | null})[]} series
 */

/** @type {[Outcome, Series['colour']][]} Neighbours in a stack differ in lightness too. */
const OUTCOMES = [['succeeded', 'green'], ['cancelled', 'grey'], ['lost', 'purple'], ['timed_out', 'amber'], ['failed', 'red']];

/** @type {Subject[]} */
const SUBJECTS = [
  {
    title: 'Queue depth',
    measure: 'The most tasks waiting at once, per',
    empty: 'No task had to wait',
    unit: COUNT,
    series: [{ name: 'Queued tasks', colour: 'blue', shape: 'area', value: (point) => point.queued }],
  },
  {
    title: 'Waiting time',
    measure: 'From submission to first start, per',
    empty: 'No task started',
    unit: SECONDS,
    series: [
      { name: 'Median', colour: 'blue', shape: 'line', value: (point) => point.wait_seconds?.median ?? null },
      { name: '95th percentile', colour: 'amber', shape: 'dashed', value: (point) => point.wait_seconds?.p95 ?? null },
    ],
  },
  {
    title: 'Outcomes',
    measure: 'Tasks that ended, per',
    empty: 'No task ended',
    unit: COUNT,
    series: OUTCOMES.map(([outcome, colour]) =>
      ({ name: words(outcome), colour, shape: 'bars', value: (point) => point.outcomes[outcome] })),
  },
  {
    title: 'Spend',
    measure: 'US dollars for models, per',
    empty: 'No agent run reported a cost',
    unit: DOLLARS,
    series: [{ name: 'Cost', colour: 'blue', shape: 'bars', value: (point) => point.cost_usd }],
  },
];

/**
 * @param {AbortSignal} signal
 * @returns {(activity: Activity, period: import('../common/period.js').Period) => HTMLElement[]} Draws their cards.
 */
export function plots(signal) {
  const charts = SUBJECTS.map(({ title, unit, empty }) => new Chart({ title, unit, empty, signal }));
  return (activity, period) => SUBJECTS.map(({ title, measure, series }, index) => {
    charts[index].show({
      ...timesOf(activity),
      series: series.map(({ value, ...looks }) => ({ ...looks, values: activity.points.map(value) })),
    });
    return card({ title, hint: `${measure} ${period.each}` }, charts[index].element);
  });
}
