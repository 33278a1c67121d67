// Where the marks of a chart's two axes go. Times are milliseconds, and are shown in the reader's zone.

/** @typedef {{value: number, text: string}} Mark */

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const TIME_STEPS = [
  ...[1, 5, 10, 15, 30].map((minutes) => minutes * MINUTE),
  ...[1, 2, 3, 4, 6, 12].map((hours) => hours * HOUR),
  ...[1, 2, 3, 5, 7, 14].map((days) => days * DAY),
];

const clock = new Intl.DateTimeFormat(undefined, { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });
const date = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

/**
 * Round values from zero to at least `greatest`.
 * @param {number} greatest
 * @param {import('./units.js').Unit} unit
 * @param {number} most intervals
 * @returns {Mark[]}
 */
export function valueMarks(greatest, unit, most) {
  const step = unit.step(greatest / most);
  return Array.from({ length: Math.max(1, Math.ceil(greatest / step)) + 1 }, (_, index) => ({
    value: index * step,
    text: unit.mark(index * step, step),
  }));
}

/**
 * Round local times, with the date at midnight.
 * @param {number} start
 * @param {number} end
 * @param {number} most
 * @returns {Mark[]}
 */
export function timeMarks(start, end, most) {
  const step = TIME_STEPS.find((candidate) => (end - start) / candidate <= most) ?? 30 * DAY;
  const first = new Date(start);
  const marks = [];
  for (let minutes = 0; ; minutes += step / MINUTE) {
    // Counting on the wall clock keeps the marks round across a change to summer time.
    const at = new Date(first.getFullYear(), first.getMonth(), first.getDate(), 0, minutes);
    if (at.getTime() > end) return marks;
    if (at.getTime() < start) continue;
    const isMidnight = minutes % (DAY / MINUTE) === 0;
    marks.push({ value: at.getTime(), text: (isMidnight ? date : clock).format(at) });
  }
}

/**
 * As in "Mar 3, 14:00–14:30".
 * @param {number} start
 * @param {number} step
 */
export function interval(start, step) {
  return `${date.format(start)}, ${clock.format(start)}–${clock.format(start + step)}`;
}
