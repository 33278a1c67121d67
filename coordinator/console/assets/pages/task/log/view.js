// A log of any size: it opens at the end and follows it, until the reader scrolls away or selects something.
import { h, update } from '../../../lib/dom.js';
import { save } from '../../../lib/download.js';
import { bytes } from '../../../lib/format.js';
import { live } from '../../../lib/live.js';
import { describe } from '../../../lib/api.js';
import { button } from '../../../ui/controls.js';
import { toast } from '../../../ui/toast.js';
import { readLog, readWholeLog } from './source.js';
import { LogWindow, shownIn } from './window.js';

const STRETCH_BYTES = 96 << 10;
// Most of an agent's log is events, which a transcript leaves out.
const TRANSCRIPT_STRETCH_BYTES = 1 << 20;
const POLL_MS = 700;
const NEAR_PX = 24;

/**
 * @param {import('../output.js').Panel} panel
 * @param {import('../output.js').Source} source
 * @param {import('./lines.js').Mode} mode
 */
export async function logView(panel, source, mode) {
  const view = new LogView(panel, source, mode);
  await view.jump(null);
  await live(source.signal, () => view.poll(), POLL_MS);
}

class LogView {
  #above = h('div', { class: 'log-edge' });
  #below = h('div', { class: 'log-edge' });
  #footer = h('div', { class: 'pager log-footer' });
  // Reading out every line as it comes would drown a screen reader.
  #box = h('div', { class: 'log', role: 'log', 'aria-label': 'Log', 'aria-live': 'off', tabindex: 0 });
  #slider = h('input', { type: 'range', min: 0, max: 100, 'aria-label': 'Place in the log', onchange: () => this.#seek() });
  #window = new LogWindow('log', { chunks: [], end: 0, size: 0, complete: false });
  #size = 0;
  #hasEnded = false;
  /** Whether the window is meant to keep up with the log's end. */
  #atTail = true;
  /** Counts the reader's moves, so that an answer to an earlier one is dropped. */
  #moves = 0;
  #progress = '';

  /**
   * @param {import('../output.js').Panel} panel
   * @param {import('../output.js').Source} source
   * @param {import('./lines.js').Mode} mode
   */
  constructor({ body, tools }, source, mode) {
    this.tools = tools;
    this.source = source;
    this.mode = mode;
    this.length = mode === 'transcript' ? TRANSCRIPT_STRETCH_BYTES : STRETCH_BYTES;
    body.append(this.#box, this.#footer);
  }

  /**
   * @param {number | null} offset `null` for the end.
   * @param {number} [until] Where the reader comes from, when going back.
   */
  async jump(offset, until) {
    const move = ++this.#moves;
    const stretch = await readLog(this.source, offset, until && offset !== null ? until - offset : this.length);
    if (move !== this.#moves) return;
    const hadFocus = this.#box.contains(document.activeElement);
    this.#window = new LogWindow(this.mode, stretch);
    this.#atTail = offset === null || stretch.end >= stretch.size;
    this.#box.replaceChildren(this.#above, this.#window.element, this.#below);
    this.#draw(stretch);
    this.#box.scrollTop = offset === null || until ? this.#box.scrollHeight : 0;
    if (hadFocus) this.#box.focus({ preventScroll: true });
  }

  async poll() {
    const [window, end] = [this.#window, this.#window.end];
    const holds = !this.#atTail || (window.isFull && !this.#follows());
    if (this.#hasEnded && (holds || end >= this.#size)) return;
    // While the reader is elsewhere, only the size is of interest.
    const stretch = await (holds ? readLog(this.source, null, 1) : readLog(this.source, end, this.length));
    if (window !== this.#window || end !== window.end) return;
    if (holds) return this.#draw(stretch);
    const follows = this.#follows();
    if (follows && stretch.size - stretch.end > this.length) return this.jump(null);
    window.append(stretch);
    if (follows) window.shed();
    this.#draw(stretch);
    if (follows) this.#box.scrollTop = this.#box.scrollHeight;
  }

  #follows() {
    const selection = getSelection();
    if (selection && !selection.isCollapsed && this.#box.contains(selection.anchorNode)) return false;
    return this.#box.scrollHeight - this.#box.scrollTop - this.#box.clientHeight < NEAR_PX;
  }

  async #showLater() {
    const [window, end] = [this.#window, this.#window.end];
    const stretch = await readLog(this.source, end, this.length);
    if (window !== this.#window || end !== window.end) return;
    window.append(stretch);
    const fromBottom = this.#box.scrollHeight - this.#box.scrollTop;
    window.shed();
    this.#atTail = stretch.end >= stretch.size;
    this.#draw(stretch);
    this.#box.scrollTop = this.#box.scrollHeight - fromBottom;
    this.#box.focus({ preventScroll: true });
  }

  #seek() {
    const share = this.#slider.valueAsNumber / 100;
    const offset = share === 1 ? null : Math.floor(share * Math.max(this.#size - this.length, 0));
    this.jump(offset).catch((error) => this.source.signal.aborted || toast(describe(error), 'bad'));
  }

  async #download() {
    try {
      // It goes on when the reader turns to another view or page.
      const source = { ...this.source, signal: new AbortController().signal };
      const parts = await readWholeLog(source, shownIn(this.mode), (share) => {
        this.#progress = ` ${Math.round(share * 100)}%`;
        this.#draw();
      });
      save(parts, `${this.source.name}.${this.mode === 'events' ? 'jsonl' : 'log'}`);
    } finally {
      this.#progress = '';
      this.#draw();
    }
  }

  /** @param {import('./source.js').Stretch} [news] */
  #draw(news) {
    this.#size = news?.size ?? this.#size;
    this.#hasEnded ||= news?.complete ?? false;
    const { start, end, isBlank } = this.#window;
    const isWhole = start === 0 && end >= this.#size;
    const silence = !isWhole ? 'Nothing to show in this part.' : this.#hasEnded ? 'It wrote nothing.' : 'Waiting for output…';
    const earlier = () => this.jump(Math.max(start - this.length, 0), start);
    update(this.#above, start > 0 && button('Show earlier', earlier, { small: true }), isBlank && h('p', { class: 'muted' }, silence));
    update(this.#below, end < this.#size && button('Show later', () => this.#showLater(), { small: true }));

    if (document.activeElement !== this.#slider) this.#slider.valueAsNumber = end >= this.#size ? 100 : (100 * start) / this.#size;
    this.#footer.hidden = isWhole;
    const place = end >= this.#size ? `Last ${bytes(end - start)}` : `At ${Math.floor((1000 * start) / this.#size) / 10}%`;
    update(this.#footer, this.#slider, h('span', { class: 'muted small nowrap' }, `${place} of ${bytes(this.#size)}`));
    const quiet = /** @type {const} */ ({ kind: 'quiet', small: true });
    update(this.tools, this.#size > 0 && [
      button('', () => this.jump(0), { ...quiet, icon: 'top', label: 'Go to the start' }),
      button('', () => this.jump(null), { ...quiet, icon: 'bottom', label: 'Go to the end' }),
      button(['Download', this.#progress], () => this.#download(), { small: true, icon: 'download', label: 'Download the log' }),
    ]);
  }
}
