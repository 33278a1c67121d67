import { svg } from '../lib/dom.js';

// Strokes on a grid of 16.
const PATHS = {
  plus: 'M8 3v10M3 8h10',
  check: 'M3 8.5l3.2 3.2L13 4.8',
  close: 'M4 4l8 8M12 4l-8 8',
  copy: 'M6 6h7.5v7.5H6zM10 3.5v-1H2.5V10h1',
  download: 'M8 2.5v8M4.8 7.5L8 10.7l3.2-3.2M3 13.5h10',
  retry: 'M13 8.5a5 5 0 1 1-1.7-4.2L13 5.8M13.2 2.5V6H9.7',
  warning: 'M8 2.2l6.3 11.1H1.7zM8 6.6v3M8 11.4v.1',
  info: 'M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 7.6V11M8 5.2v.1',
  left: 'M10 3.5L5.5 8l4.5 4.5',
  right: 'M6 3.5L10.5 8 6 12.5',
  down: 'M3.5 6L8 10.5 12.5 6',
  top: 'M4 7.5l4-4 4 4M4 12.5l4-4 4 4',
  bottom: 'M4 3.5l4 4 4-4M4 8.5l4 4 4-4',
  reply: 'M6 3.5L2.5 7 6 10.5M2.5 7h7a4 4 0 0 1 4 4v1.5',
  user: 'M8 2.5a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4M2.8 13.5c.6-2.2 2.6-3.3 5.2-3.3s4.6 1.1 5.2 3.3',
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg('svg', { class: 'icon', viewBox: '0 0 16 16', 'aria-hidden': true }, svg('path', { d: PATHS[name] }));
}
