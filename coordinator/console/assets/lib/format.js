// Numbers and names as people read them.

const GROUPED = new Intl.NumberFormat('en');
const COMPACT = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** @param {number} number */
export const count = (number) => GROUPED.format(number);

/** @param {number} number */
export const compact = (number) => COMPACT.format(number).replace('K', 'k');

/**
 * @param {number} number
 * @param {string} noun
 */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

/** @param {string} id */
export const shortId = (id) => id.slice(0, 8);

/** @param {string} name A name of the API's, such as `timed_out`. */
export function words(name) {
  const spaced = name.replaceAll('_', ' ').replace(/\bgpu\b/, 'GPU');
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}

/** @param {number} size */
export function bytes(size) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  let unit = 0;
  for (; size >= 1024 && unit < units.length - 1; ++unit) size /= 1024;
  return `${size < 10 ? +size.toFixed(1) : Math.round(size)} ${units[unit]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds <= 0) return '0 s';
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${+seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  /** @type {[string, number][]} */
  const parts = [
    ['d', Math.floor(whole / 86400)],
    ['h', Math.floor(whole / 3600) % 24],
    ['min', Math.floor(whole / 60) % 60],
    ['s', whole % 60],
  ];
  const first = parts.findIndex(([, amount]) => amount > 0);
  const shown = parts.slice(first, first + 2).filter(([, amount]) => amount > 0);
  return shown.map(([unit, amount]) => `${amount} ${unit}`).join(' ');
}

/** @param {number | null | undefined} usd `null` means unknown, not zero. */
export function money(usd) {
  if (usd === null || usd === undefined) return 'unknown';
  const digits = usd > 0 && usd < 0.1 ? 4 : 2;
  return `$${usd.toLocaleString('en', { minimumFractionDigits: 2, maximumFractionDigits: digits })}`;
}
