// The blocks that pages are made of.
import { describe } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { command } from './controls.js';
import { icon } from './icon.js';

/** @param {{title: Child, subtitle?: Child, crumb?: {text: string, href: string}, actions?: Child}} options */
export function header({ title, subtitle, crumb, actions }) {
  return h('header', { class: 'page-header' },
    crumb && h('a', { class: 'crumb', href: crumb.href }, icon('left'), crumb.text),
    h('div', { class: 'page-title' }, h('h1', null, title), subtitle && h('div', { class: 'subtitle' }, subtitle)),
    actions && h('div', { class: 'row' }, actions));
}

/**
 * @param {{title?: Child, hint?: Child, actions?: Child, flush?: boolean}} options `flush` is for a table.
 * @param {Child[]} children
 */
export function card({ title, hint, actions, flush }, ...children) {
  return h('section', { class: 'card', key: typeof title === 'string' ? title : null },
    title && h('header', null,
      h('div', null, h('h2', null, title), hint && h('p', { class: 'muted small' }, hint)),
      actions && h('div', { class: 'row' }, actions)),
    h('div', { class: flush ? 'card-body flush' : 'card-body' }, children));
}

/** @param {ReadonlyArray<readonly [string, Child]>} pairs One without a value is left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h('dl', { class: 'facts' },
    known.map(([label, value]) => h('div', { key: label }, h('dt', null, label), h('dd', null, value))));
}

/**
 * What stands in for a list that has nothing, and says what to do next.
 * @param {{title: string, text?: Child, command?: string, action?: Child}} options
 */
export function empty(options) {
  return h('div', { class: 'empty', key: 'empty' },
    h('h3', null, options.title),
    options.text && h('p', null, options.text),
    options.command && command(options.command),
    options.action && h('div', { class: 'row' }, options.action));
}

/**
 * @param {Tone} tone
 * @param {Child[]} children
 */
export function notice(tone, ...children) {
  const symbol = tone === 'good' ? 'check' : tone === 'bad' || tone === 'warn' ? 'warning' : 'info';
  return h('div', { class: `notice ${tone}` }, icon(symbol), h('div', null, children));
}

/** @param {unknown} error */
export function errorNotice(error) {
  return h('div', { role: 'alert' }, notice('bad', prose(describe(error))));
}

/**
 * Sets what a message of the API has between backticks as code.
 * @param {string} message
 */
export function prose(message) {
  return message.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h('code', null, part) : part));
}
