// Draws series over time as SVG, in real pixels, so that text keeps its size at any width.
import { svg } from '../lib/dom.js';
import { timeMarks, valueMarks } from './axes.js';

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {'blue'|'green'|'red'|'amber'|'purple'|'grey'} colour
 * @property {'bars'|'area'|'line'|'dashed'} shape Bars stack, in the order given.
 * @property {(number|null)[]} values One for each step; null where nothing was measured.
 *
 * @typedef {object} Plot
 * @property {number[]} times The start of each step, in milliseconds.
 * @property {number} step In milliseconds.
 * @property {Series[]} series
 *
 * @typedef {object} Frame Where the data lies within the picture.
 * @property {number} left
 * @property {number} top
 * @property {number} bottom
 * @property {number} band The width of one step.
 * @property {(value: number) => number} y
 */

const DIGIT_WIDTH = 6.6;
const TIME_LABEL_WIDTH = 64;
const LEAST_BAR_HEIGHT = 2;

/** @param {Plot} plot */
function greatestValue({ times, series }) {
  const stacked = series.filter((one) => one.shape === 'bars');
  const stacks = times.map((_, index) => stacked.reduce((sum, one) => sum + (one.values[index] ?? 0), 0));
  return Math.max(0, ...stacks, ...series.flatMap((one) => one.values.map((value) => value ?? 0)));
}

/**
 * @param {Series} series
 * @param {Frame} frame
 * @param {number[]} floors The stacks' tops, which this raises.
 */
function bars(series, { left, band, bottom, y }, floors) {
  const gap = band > 5 ? Math.round(band * 0.2) : 1;
  const path = series.values.map((value, index) => {
    if (!value) return '';
    // One failure among thousands of successes must still show.
    const height = Math.max(bottom - y(value), LEAST_BAR_HEIGHT);
    floors[index] -= height;
    return `M${left + index * band + gap / 2},${floors[index]}h${band - gap}v${height}h${gap - band}z`;
  });
  return [svg('path', { class: 'chart-bars', d: path.join('') })];
}

/**
 * @param {Series} series
 * @param {Frame} frame
 */
function area(series, { left, band, bottom, y }) {
  const stairs = series.values.map((value) => `V${y(value ?? 0)}h${band}`).join('');
  return [
    svg('path', { class: 'chart-area', d: `M${left},${bottom}${stairs}V${bottom}z` }),
    svg('path', { class: 'chart-line', d: `M${left},${y(series.values[0] ?? 0)}${stairs}` }),
  ];
}

/**
 * A gap stays a gap, and a value between two gaps is a dot.
 * @param {Series} series
 * @param {Frame} frame
 */
function line({ values, shape }, { left, band, y }) {
  let path = '';
  let dots = '';
  values.forEach((value, index) => {
    if (value === null) return;
    const point = `${left + (index + 0.5) * band},${y(value)}`;
    const isFirst = (values[index - 1] ?? null) === null;
    path += (isFirst ? 'M' : 'L') + point;
    if (isFirst && (values[index + 1] ?? null) === null) dots += `M${point}h0`;
  });
  return [
    svg('path', { class: `chart-line ${shape}`, d: path }),
    svg('path', { class: `chart-dots ${shape}`, d: dots }),
  ];
}

/**
 * @param {Plot} plot
 * @param {Frame} frame
 * @param {number} width
 */
function timeAxis({ times, step }, { left, band, bottom }, width) {
  const end = times[0] + times.length * step;
  return timeMarks(times[0], end, (width - left) / TIME_LABEL_WIDTH).map(({ value, text }) => {
    const x = Math.round(left + ((value - times[0]) / step) * band) + 0.5;
    const half = (text.length * DIGIT_WIDTH) / 2;
    if (x - half < 0 || x + half > width) return null;
    return [
      svg('path', { class: 'chart-axis', d: `M${x},${bottom}v4` }),
      svg('text', { x, y: bottom + 17, 'text-anchor': 'middle' }, text),
    ];
  });
}

/**
 * @param {Plot} plot
 * @param {import('./units.js').Unit} unit
 * @param {number} width
 * @param {number} height
 */
export function drawPlot(plot, unit, width, height) {
  const greatest = greatestValue(plot);
  const marks = valueMarks(greatest, unit, height < 150 ? 2 : 4);
  const left = Math.max(4, ...marks.map((mark) => mark.text.length)) * DIGIT_WIDTH + 8;
  const [top, bottom] = [10, height - 22];
  const ceiling = marks[marks.length - 1].value;
  /** @type {Frame} */
  const frame = {
    left,
    top,
    bottom,
    band: (width - left - 1) / plot.times.length,
    y: (value) => bottom - (value / ceiling) * (bottom - top),
  };
  const grid = marks.slice(0, greatest === 0 ? 1 : undefined).map(({ value, text }) => {
    const y = Math.round(frame.y(value)) + 0.5;
    return [
      svg('path', { class: value === 0 ? 'chart-axis' : 'chart-grid', d: `M${left},${y}H${width}` }),
      svg('text', { x: left - 8, y: y + 4, 'text-anchor': 'end' }, text),
    ];
  });
  const floors = plot.times.map(() => bottom);
  const shapes = { bars, area, line, dashed: line };
  const layers = plot.series.map((series) =>
    svg('g', { class: `chart-${series.colour}` }, shapes[series.shape](series, frame, floors)),
  );
  const picture = svg('svg', { width, height, 'aria-hidden': 'true' }, grid, timeAxis(plot, frame, width), layers);
  return { picture, frame };
}
