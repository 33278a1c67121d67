// A chart's values in words: the legend, the read-out of one step, and the table of all.
import { h } from '../lib/dom.js';
import { interval } from './axes.js';

/** @typedef {import('./plot.js').Plot} Plot */
/** @typedef {import('./plot.js').Series} Series */
/** @typedef {import('./units.js').Unit} Unit */

// On a phone neither side may have this much room, and the read-out then covers its step.
const WIDEST_READOUT = 210;

/** @param {Series} series */
const swatch = (series) => h('span', { class: `chart-swatch chart-${series.colour} ${series.shape}` });

/**
 * @param {number|null} value
 * @param {Unit} unit
 */
const written = (value, unit) => (value === null ? 'none' : unit.format(value));

/**
 * @param {Series[]} all
 * @param {Set<string>} hidden
 * @param {(name: string) => void} toggle
 */
export function legend(all, hidden, toggle) {
  if (all.length === 1) return h('span', { class: 'chart-key' }, swatch(all[0]), all[0].name);
  return all.map((series) =>
    h(
      'button',
      {
        type: 'button',
        class: 'chart-key',
        key: series.name,
        title: 'Show or hide',
        'aria-pressed': String(!hidden.has(series.name)),
        onclick: () => toggle(series.name),
      },
      swatch(series),
      series.name,
    ),
  );
}

/**
 * What a screen reader says of one step.
 * @param {Plot} plot
 * @param {Unit} unit
 * @param {number} index
 */
export function spoken(plot, unit, index) {
  const values = plot.series.map((series) => `${series.name} ${written(series.values[index], unit)}`);
  return `${interval(plot.times[index], plot.step)}: ${values.join(', ')}`;
}

/**
 * A band over one step, and its values on whichever side has more room.
 * @param {Plot} plot
 * @param {Unit} unit
 * @param {number} index
 * @param {import('./plot.js').Frame} frame
 */
export function readout(plot, unit, index, { left, top, bottom, band }) {
  const x = left + index * band;
  const fromRight = (plot.times.length - index) * band;
  const [side, distance] = x + band < fromRight ? ['left', x + band] : ['right', fromRight];
  const place = { [side]: `min(${distance + 8}px, 100% - ${WIDEST_READOUT}px)` };
  const box = { left: `${x}px`, top: `${top}px`, width: `${band}px`, height: `${bottom - top}px` };
  return [
    h('div', { class: 'chart-cursor', style: box }),
    h(
      'div',
      { class: 'chart-readout', style: place },
      h('div', { class: 'muted' }, interval(plot.times[index], plot.step)),
      plot.series.map((series) =>
        h('div', null, swatch(series), series.name, h('b', null, written(series.values[index], unit))),
      ),
    ),
  ];
}

/**
 * The steps in which something happened, newest first.
 * @param {Plot} plot
 * @param {Unit} unit
 * @param {string} title
 */
export function valueTable({ times, step, series }, unit, title) {
  const busy = [...times.keys()].filter((index) => series.some((one) => one.values[index])).reverse();
  const names = ['Time', ...series.map((one) => one.name)];
  return h(
    'table',
    { 'aria-label': title },
    h('thead', null, h('tr', null, names.map((name) => h('th', { scope: 'col' }, name)))),
    h(
      'tbody',
      null,
      busy.map((index) =>
        h(
          'tr',
          { key: String(times[index]) },
          h('th', { scope: 'row' }, interval(times[index], step)),
          series.map((one) => h('td', null, written(one.values[index], unit))),
        ),
      ),
    ),
  );
}
