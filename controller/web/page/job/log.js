// The live log. Only the rows in sight exist as elements.
import { download, stream } from '../lib/api.js';
import { attempt } from '../lib/dialog.js';
import { h, patch, slot } from '../lib/dom.js';
import { amount, plural, timeOfDay } from '../lib/format.js';
import { button, card, problem } from '../lib/parts.js';
import { Lines } from './lines.js';

/** As .log in the style sheet. */
const rowHeight = 20;
/** Browsers cap an element's height, so beyond this a pixel stands for more. */
const maxHeight = 8_000_000;
/** The page opens with the end of the log, and loads the rest when asked or searched. */
const firstLines = 5000;

export class LogView {
  lines = new Lines();
  /** Whether the whole log was asked for, has its beginning, and has ended. */
  all = false;
  whole = true;
  ended = false;
  /** Whether the view stays at the end. */
  pinned = true;
  /** The chosen one of the matches. */
  match = -1;
  frame = 0;
  /** How many lines the spacer stands for, and how many had gone by then. */
  drawn = 0;
  drawnDropped = 0;
  reading = new AbortController();

  rows = h('div', { class: 'rows' });
  spacer = h('div', {}, h('div', { class: 'window' }, this.rows));
  view = h('div', { class: 'log', tabindex: 0, role: 'group', 'aria-label': 'Log lines', onscroll: () => this.scrolled() }, this.spacer);
  count = h('span', { class: 'muted', id: 'matches', role: 'status' });
  footer = h('div', { class: 'pager' });
  failure = slot();
  saving = h('div', { class: 'slot saving' });
  /** @type {HTMLInputElement} */
  box = h('input', {
    type: 'search', name: 'search', placeholder: 'Search the log', 'aria-label': 'Search the log', oninput: () => this.seek(),
    onkeydown: (/** @type {KeyboardEvent} */ event) => event.key === 'Enter' && this.step(event.shiftKey ? -1 : 1),
  });

  /**
   * @param {string} job
   * @param {string} url The job's.
   * @param {import('../lib/api.js').Query} query
   * @param {AbortSignal} signal
   * @param {(status: Api.Status) => void} onStatus
   */
  constructor(job, url, query, signal, onStatus) {
    this.source = { url, query, onStatus };
    this.element = card('Log', [
      this.count, this.box, button('Previous', () => this.step(-1), 'small'), button('Next', () => this.step(1), 'small'),
      button('Download', () => attempt(this.saving, () => download(url + '/logs', query, job + '.log')), 'small'),
    ], this.saving, this.failure, this.view, this.footer);
    signal.addEventListener('abort', () => this.reading.abort());
    new ResizeObserver(() => this.redraw()).observe(this.view);
    this.read(false);
  }

  /** @param {boolean} all */
  async read(all) {
    this.reading.abort();
    const { signal } = (this.reading = new AbortController());
    const { url, query, onStatus } = this.source;
    Object.assign(this, { all, lines: new Lines(), match: -1, ended: false });
    this.lines.seek(this.box.value);
    patch(this.failure);
    try {
      await stream(url + '/follow', { ...query, lines: !all && firstLines }, signal, (name, data) => {
        if (name !== 'lines') return onStatus(data);
        if (this.lines.length === 0) this.whole = Boolean(data.whole);
        this.lines.add(data.lines);
        this.redraw();
      });
    } catch (error) {
      if (signal.aborted) return;
      patch(this.failure, problem(error), button('Try again', () => this.read(all), 'small'));
    }
    this.ended = true;
    this.redraw();
  }

  seek() {
    this.match = -1;
    if (this.box.value && !this.whole && !this.all) this.read(true);
    else this.lines.seek(this.box.value);
    this.redraw();
  }

  /**
   * Shows the next match, or the one before.
   * @param {number} by
   */
  step(by) {
    const { matches, length } = this.lines;
    if (!matches.length) return;
    this.match = (Math.max(this.match, by < 0 ? 0 : -1) + by + matches.length) % matches.length;
    this.pinned = false;
    const fit = this.view.clientHeight / rowHeight;
    this.view.scrollTop = ((matches[this.match] - fit / 2) / Math.max(1, length - fit)) * this.range();
    this.redraw();
  }

  range() {
    return this.view.scrollHeight - this.view.clientHeight;
  }

  scrolled() {
    this.pinned = this.view.scrollTop >= this.range() - 2;
    this.redraw();
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      const searching = this.lines.search();
      this.draw(searching);
      if (searching) this.redraw();
    });
  }

  /** The index of the line at the top, with a fraction. */
  top() {
    const hidden = this.drawn - this.view.clientHeight / rowHeight;
    return this.range() > 0 ? Math.max(0, (this.view.scrollTop / this.range()) * hidden) : 0;
  }

  /** Grows the spacer, and keeps the reader's place. */
  fit() {
    const { lines, view } = this;
    if (lines.length !== this.drawn || lines.dropped !== this.drawnDropped) {
      const place = this.top() - (lines.dropped - this.drawnDropped);
      const rescaled = lines.length * rowHeight > maxHeight || lines.dropped !== this.drawnDropped;
      [this.drawn, this.drawnDropped] = [lines.length, lines.dropped];
      this.spacer.style.height = `${Math.min(maxHeight, lines.length * rowHeight)}px`;
      if (rescaled) view.scrollTop = (place / (lines.length - view.clientHeight / rowHeight)) * this.range();
    }
    if (this.pinned) view.scrollTop = this.range();
  }

  /** @param {boolean} searching */
  draw(searching) {
    const { lines, view } = this;
    this.fit();
    if (this.match < 0 && lines.matches.length) this.step(1);
    const top = this.top();
    const first = Math.floor(top);
    const count = Math.min(lines.length - first, Math.ceil(view.clientHeight / rowHeight) + 1);
    this.rows.style.top = `${(first - top) * rowHeight}px`;
    patch(this.rows, Array.from({ length: count }, (_, i) => this.row(first + i)));

    const found = lines.matches.length;
    patch(this.count, lines.pattern && (found ? `${amount(this.match + 1)} of ${amount(found)}${searching ? '…' : ''}` : searching || (this.all && !lines.length) ? 'Searching…' : 'No match'));
    const partial = !this.whole || lines.dropped > 0;
    patch(this.footer,
      h('span', { class: 'muted', id: 'line-count' },
        lines.length ? `${partial ? 'The last ' : ''}${plural(lines.length, 'line')}` : this.ended ? 'No lines' : 'Waiting for the log…',
        lines.dropped > 0 && '. Download the log for the rest'),
      !this.whole && !this.all && button('Load all', () => this.read(true), 'small'),
      !this.pinned && button(this.ended ? 'Go to the end' : 'Follow', () => ((this.pinned = true), this.redraw()), 'small'));
  }

  /** @param {number} index */
  row(index) {
    const { texts, times, sources, pattern, matches, dropped } = this.lines;
    const text = pattern ? texts[index].split(pattern).map((part, i) => (i % 2 ? h('mark', {}, part) : part)) : texts[index];
    return h('div', { class: sources[index] + (matches[this.match] === index ? ' chosen' : ''), 'data-key': dropped + index },
      h('span', { class: 'gutter' }, `${timeOfDay(new Date(times[index]))} ${sources[index]} `), text);
  }
}
