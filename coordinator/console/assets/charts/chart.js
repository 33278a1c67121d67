// A chart over time that follows its box's width, and that a pointer, a keyboard and a screen reader can read.
import { h, keep, update } from '../lib/dom.js';
import { drawPlot } from './plot.js';
import { legend, readout, spoken, valueTable } from './readout.js';

/** @typedef {import('./plot.js').Plot} Plot */

/** @type {Record<string, number|undefined>} */
const KEY_MOVES = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -10,
  PageUp: 10,
  Home: -Infinity,
  End: Infinity,
};

export class Chart {
  /** @type {Plot|null} */
  #plot = null;
  /** @type {import('./plot.js').Frame|null} */
  #frame = null;
  /** @type {number|null} The step that is read out. */
  #index = null;
  /** @type {Set<string>} */
  #hidden = new Set();
  #asTable = false;
  #options;
  #picture = h('div');
  #overlay = h('div');
  #table = h('div', { class: 'chart-table', tabindex: '0', hidden: true });
  #footer = h('div', { class: 'chart-footer' });
  #surface;

  /**
   * @param {{title: string, unit: import('./units.js').Unit, empty: string, height?: number, signal: AbortSignal}} options
   *   `empty` stands in a chart that has only zeros. `signal` ends the chart's life.
   */
  constructor(options) {
    this.#options = { height: 190, ...options };
    // A slider is the one role whose arrow keys and changing value every screen reader passes on.
    this.#surface = h(
      'div',
      { class: 'chart-surface', role: 'slider', tabindex: '0', 'aria-label': options.title, 'aria-valuemin': '0' },
      this.#picture,
      this.#overlay,
    );
    const style = { height: `${this.#options.height}px` };
    const body = h('div', { class: 'chart-body', style }, this.#surface, this.#table);
    this.element = keep(h('div', { class: 'chart' }, body, this.#footer));
    this.#listen();
    const observer = new ResizeObserver(() => this.#redraw());
    observer.observe(body);
    options.signal.addEventListener('abort', () => observer.disconnect());
  }

  /** @param {Plot} plot */
  show(plot) {
    this.#plot = plot;
    this.#redraw();
  }

  #listen() {
    const surface = this.#surface;
    const follow = (/** @type {PointerEvent} */ event) => {
      if (!this.#frame) return;
      const x = event.clientX - surface.getBoundingClientRect().left;
      this.#select(Math.floor((x - this.#frame.left) / this.#frame.band));
    };
    surface.addEventListener('pointermove', follow);
    surface.addEventListener('pointerdown', follow);
    // A lifted finger leaves too, and its read-out should stay.
    surface.addEventListener('pointerleave', (event) => event.pointerType === 'touch' || this.#select(null));
    surface.addEventListener('focus', () => this.#select(this.#index ?? Infinity));
    surface.addEventListener('blur', () => this.#select(null));
    surface.addEventListener('keydown', (event) => {
      if (event.key === 'Escape') return this.#select(null);
      const move = KEY_MOVES[event.key];
      if (move === undefined || !this.#plot || event.altKey || event.metaKey) return;
      event.preventDefault();
      this.#select((this.#index ?? this.#plot.times.length - 1) + move);
    });
  }

  /** @param {Plot} plot @returns {Plot} */
  #visible(plot) {
    return { ...plot, series: plot.series.filter((series) => !this.#hidden.has(series.name)) };
  }

  /** @param {number|null} wanted */
  #select(wanted) {
    if (!this.#plot || !this.#frame) return;
    const plot = this.#visible(this.#plot);
    const last = plot.times.length - 1;
    const index = wanted === null ? null : Math.max(0, Math.min(last, wanted));
    this.#index = index;
    this.#surface.setAttribute('aria-valuemax', String(last));
    this.#surface.setAttribute('aria-valuenow', String(index ?? last));
    this.#surface.setAttribute('aria-valuetext', spoken(plot, this.#options.unit, index ?? last));
    update(this.#overlay, index !== null && readout(plot, this.#options.unit, index, this.#frame));
  }

  #redraw() {
    const plot = this.#plot;
    if (!plot) return;
    const { title, unit, empty, height } = this.#options;
    this.#surface.hidden = this.#asTable;
    this.#table.hidden = !this.#asTable;
    this.#drawFooter(plot);
    if (this.#asTable) return update(this.#table, valueTable(plot, unit, title));

    const width = this.#surface.clientWidth;
    if (width === 0) return;
    const { picture, frame } = drawPlot(this.#visible(plot), unit, width, height);
    const isEmpty = !plot.series.some((series) => series.values.some(Boolean));
    this.#frame = frame;
    update(this.#picture, picture, isEmpty && h('p', { class: 'chart-empty' }, empty));
    this.#select(this.#index);
  }

  /** @param {Plot} plot */
  #drawFooter(plot) {
    const toggleSeries = (/** @type {string} */ name) => {
      if (!this.#hidden.delete(name)) this.#hidden.add(name);
      this.#redraw();
    };
    const toggleTable = () => {
      this.#asTable = !this.#asTable;
      this.#redraw();
    };
    const other = this.#asTable ? 'Chart' : 'Table';
    const label = `${this.#options.title} as a ${other.toLowerCase()}`;
    update(
      this.#footer,
      h('div', { class: 'chart-legend' }, legend(plot.series, this.#hidden, toggleSeries)),
      h('button', { type: 'button', class: 'chart-key', 'aria-label': label, onclick: toggleTable }, other),
    );
  }
}
