// Times that keep themselves current.
import { now } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { duration } from '../lib/format.js';

const EXACT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });

/** @param {string} iso */
function relative(iso) {
  const seconds = (now() - Date.parse(iso)) / 1000;
  const size = Math.abs(seconds);
  if (size < 5) return 'just now';
  /** @type {[string, number]} */
  const [unit, length] = size < 60 ? ['s', 1] : size < 3600 ? ['min', 60] : size < 172800 ? ['h', 3600] : ['d', 86400];
  const amount = `${Math.floor(size / length)} ${unit}`;
  return seconds > 0 ? `${amount} ago` : `in ${amount}`;
}

/** @param {string} iso */
const since = (iso) => duration(Math.floor((now() - Date.parse(iso)) / 1000));

/** @param {string | null | undefined} iso */
export function time(iso) {
  if (!iso) return h('span', { class: 'muted' }, '–');
  return h('time', { datetime: iso, title: EXACT.format(Date.parse(iso)), 'data-relative': true }, relative(iso));
}

/**
 * How long something took, or has taken so far.
 * @param {string | null} start
 * @param {string | null} end
 */
export function elapsed(start, end) {
  if (!start) return null;
  if (end) return h('span', null, duration((Date.parse(end) - Date.parse(start)) / 1000));
  return h('span', { 'data-since': start }, since(start));
}

/**
 * @param {string} selector
 * @param {string} attribute
 * @param {(iso: string) => string} describe
 */
function tick(selector, attribute, describe) {
  for (const element of document.querySelectorAll(selector)) {
    const text = describe(element.getAttribute(attribute) ?? '');
    if (element.firstChild && element.firstChild.nodeValue !== text) element.firstChild.nodeValue = text;
  }
}

setInterval(() => {
  if (document.hidden) return;
  tick('time[data-relative]', 'datetime', relative);
  tick('[data-since]', 'data-since', since);
}, 1000);
