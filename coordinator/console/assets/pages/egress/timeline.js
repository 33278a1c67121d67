import { Chart } from '../../charts/chart.js';
import { COUNT } from '../../charts/units.js';
import { get } from '../../lib/api.js';
import { timesOf } from '../common/period.js';

/**
 * A chart of denials over time.
 * @param {Page} page
 * @param {{signal: AbortSignal, name?: string}} options With `name`, of that name's alone.
 */
export function timeline(page, { signal, name }) {
  const title = name ? `Denials of ${name}` : 'Denials over time';
  const chart = new Chart({ title, unit: COUNT, empty: 'Nothing was denied', height: 130, signal });

  /**
   * @param {import('../common/period.js').Period} period
   * @returns {Promise<string>} When the chart starts.
   */
  async function load(period) {
    /** @type {{step_seconds: number, points: {at: string, count: number}[]}} */
    const reply = await get(`${page.api}/egress/timeline`, { period: period.name, step: period.step, name }, signal);
    const values = reply.points.map((point) => point.count);
    chart.show({ ...timesOf(reply), series: [{ name: `Denials per ${period.each}`, colour: 'amber', shape: 'bars', values }] });
    return reply.points[0].at;
  }
  return { element: chart.element, load };
}
