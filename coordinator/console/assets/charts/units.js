// What a chart's values measure: how they are written, and where their axis has its marks.
import { compact, count, duration, money } from '../lib/format.js';

/**
 * @typedef {object} Unit
 * @property {(least: number) => number} step The smallest round distance between marks that is at least `least`.
 * @property {(value: number, step: number) => string} mark A value on the axis.
 * @property {(value: number) => string} format A value in the read-out and the table.
 */

/** @param {number} least */
function decimalStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** @type {[number, string][]} */
const TIME_UNITS = [
  [86400, 'd'],
  [3600, 'h'],
  [60, 'min'],
  [1, 's'],
  [0.001, 'ms'],
];
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

/** @type {Unit} */
export const COUNT = {
  step: (least) => decimalStep(Math.max(least, 1)),
  mark: compact,
  format: count,
};

/** @type {Unit} */
export const SECONDS = {
  step(least) {
    if (least < 1) return decimalStep(Math.max(least, 0.001));
    return CLOCK_STEPS.find((step) => step >= least) ?? 86400 * COUNT.step(least / 86400);
  },
  mark(value, step) {
    // The step picks the unit, so that all marks of one axis share it.
    const [size, name] = TIME_UNITS.find(([seconds]) => step >= seconds) ?? [0.001, 'ms'];
    return value === 0 ? '0' : `${count(Math.round(value / size))} ${name}`;
  },
  format: duration,
};

/** @type {Unit} */
export const DOLLARS = {
  step: (least) => decimalStep(Math.max(least, 0.001)),
  mark(value, step) {
    if (value === 0 || step >= 1) return `$${compact(value)}`;
    return `$${value.toFixed(step >= 0.01 ? 2 : 3)}`;
  },
  format: money,
};
