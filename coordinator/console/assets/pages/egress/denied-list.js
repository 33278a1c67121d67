// The denied names, each with its remedy. Tasks decide what appears here and when, so they must not be able to slip
// another rule under a click: a row keeps its place and its height, and a button that is new is inert for a moment.
import { h, keep, update } from '../../lib/dom.js';
import { compact, count, plural, shortId } from '../../lib/format.js';
import { badge } from '../../ui/badge.js';
import { button } from '../../ui/controls.js';
import { time } from '../../ui/time.js';
import { explain } from './reasons.js';
import { remedyFor } from './remedy.js';

/**
 * @typedef {object} Actions
 * @property {(rule: string) => Promise<void>} allow
 * @property {(denied: DeniedName) => unknown} inspect
 * @property {() => unknown} more
 */

const INERT_MS = 1000;
const LINKED_TASKS = 2;

/** @param {DeniedName} denied */
const offerFor = (denied) => remedyFor(denied).offers.join(' ');

export class DeniedList {
  element = keep(h('div'));
  #page;
  #actions;
  /** @type {DeniedName[]} In the API's order. */
  #latest = [];
  /** @type {Map<string, DeniedName>} In the order on the screen. */
  #shown = new Map();
  /** @type {Set<string>} The names that were there when the rows were last put in order. */
  #arranged = new Set();
  #hasMore = false;
  /** @type {Map<string, {offer: string, inert: boolean}>} */
  #buttons = new Map();

  /**
   * @param {Page} page
   * @param {Actions} actions
   */
  constructor(page, actions) {
    this.#page = page;
    this.#actions = actions;
  }

  get isEmpty() {
    return this.#shown.size === 0;
  }

  /**
   * A row that newer names have pushed out of the API's page gets no more updates, so it learns of rules here.
   * @param {string[]} rules
   */
  noteAdded(rules) {
    for (const denied of this.#shown.values()) {
      const lacking = denied.suggested_rules.filter((rule) => !rules.includes(rule));
      if (lacking.length < denied.suggested_rules.length)
        this.#shown.set(denied.name, { ...denied, suggested_rules: lacking, allowed: lacking.length === 0 });
    }
    this.#draw();
  }

  /**
   * Updates the rows in place, and adds new ones below them while there is room.
   * @param {DeniedName[]} names
   * @param {{room: number, hasMore: boolean, afresh: boolean}} options `afresh` is for what the user asked for.
   */
  show(names, { room, hasMore, afresh }) {
    this.#latest = names;
    this.#hasMore = hasMore;
    if (afresh) return this.#rearrange();
    if (this.isEmpty) this.#arranged = new Set(names.map(({ name }) => name));
    for (const denied of names)
      if (this.#shown.has(denied.name) || this.#shown.size < room) this.#shown.set(denied.name, denied);
    this.#draw();
  }

  #rearrange() {
    this.#shown = new Map(this.#latest.map((denied) => [denied.name, denied]));
    this.#arranged = new Set(this.#shown.keys());
    this.#buttons = new Map(this.#latest.map((denied) => [denied.name, { offer: offerFor(denied), inert: false }]));
    this.#draw();
  }

  /** @param {DeniedName} denied */
  #isInert(denied) {
    const offer = offerFor(denied);
    const known = this.#buttons.get(denied.name);
    if (known?.offer === offer) return known.inert;
    const fresh = { offer, inert: true };
    this.#buttons.set(denied.name, fresh);
    setTimeout(() => {
      fresh.inert = false;
      this.#draw();
    }, INERT_MS);
    return true;
  }

  #draw() {
    if (this.isEmpty) return update(this.element);
    const arrivals = this.#latest.filter(({ name }) => !this.#arranged.has(name)).length;
    const raise = () => {
      this.#rearrange();
      this.element.querySelector('li')?.querySelector('button')?.focus();
    };
    update(this.element,
      h('div', { class: 'denied-bar' },
        h('span', null, plural(this.#shown.size, 'name')),
        arrivals > 0 && button(['Show ', count(arrivals), ' new at the top'], raise, { small: true }),
        h('span', { class: 'denied-headings', 'aria-hidden': true }, h('span', null, 'Denials'), h('span', null, 'Last'))),
      h('ul', { class: 'denied', 'aria-label': 'Denied names' }, [...this.#shown.values()].map((one) => this.#row(one))),
      this.#hasMore && h('div', { class: 'pager' }, button('Show older names', this.#actions.more, { small: true })));
  }

  /** @param {DeniedName} denied */
  #row(denied) {
    const remedy = remedyFor(denied);
    const linked = denied.tasks.slice(0, LINKED_TASKS);
    const others = denied.task_count - linked.length;
    const onclick = () => this.#actions.inspect(denied);
    return h('li', { key: denied.name },
      h('button', { type: 'button', class: 'denied-name mono', 'aria-haspopup': 'dialog', onclick }, denied.name),
      h('span', { class: 'denied-why' }, explain(remedy.cause).title),
      h('span', { class: 'denied-tasks' },
        denied.task_count === 1 ? 'Task' : 'Tasks',
        linked.map((id) =>
          h('a', { class: 'mono', href: `${this.#page.href}/tasks/${id}`, 'aria-label': `Task ${shortId(id)}` }, shortId(id))),
        others > 0 && h('span', { title: plural(others, 'more task') }, `+${compact(others)}`)),
      h('span', { class: 'denied-count', title: plural(denied.count, 'denial') }, `${compact(denied.count)}×`),
      h('span', { class: 'denied-when' }, time(denied.last_at)),
      h('span', { class: 'denied-remedy' }, this.#remedy(denied, remedy)));
  }

  /**
   * @param {DeniedName} denied
   * @param {ReturnType<typeof remedyFor>} remedy
   */
  #remedy(denied, { offers }) {
    const disabled = this.#isInert(denied);
    if (denied.allowed) return badge('Allowed', 'good');
    if (offers.length === 0 || !this.#page.can('admin')) return null;
    if (offers.length > 1) {
      const label = `Choose ports of ${denied.name}`;
      return button('Choose…', () => this.#actions.inspect(denied), { small: true, label });
    }
    const [rule] = offers;
    /** @param {MouseEvent} event */
    const allow = async ({ currentTarget }) => {
      // The button is about to go, and the focus would be lost with it.
      if (currentTarget instanceof Element) currentTarget.closest('li')?.querySelector('button')?.focus();
      await this.#actions.allow(rule);
    };
    const port = rule.slice(denied.name.length);
    return button(port ? `Allow ${port}` : 'Allow', allow, { small: true, label: `Allow ${rule}`, disabled });
  }
}
