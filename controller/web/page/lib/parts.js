// The pieces that every page is made of.
import { ApiError } from './api.js';
import { h } from './dom.js';
import { amount, clock, duration, visible, words } from './format.js';

/** Each tone has a shape of its own, and its states. Any other state is quiet. */
const tones = {
  working: ['●', 'working', 'running', 'watching', 'acting'],
  good: ['✓', 'done', 'succeeded', 'no-op', 'pass', 'passed', 'delivered', 'used'],
  bad: ['✕', 'failed', 'blocked', 'rejected', 'quarantined', 'exhausted', 'no'],
  warn: ['▲', 'stalled', 'partial', 'late', 'gave-up', 'unhealthy'],
  ask: ['◆', 'needs-approval', 'waiting'],
  unknown: ['?', 'unknown', 'unreadable'],
  held: ['II', 'paused', 'pausing'],
  ahead: ['○', 'pending'],
};

/** @param {string} state */
export function toneOf(state) {
  const [tone, [shape]] = Object.entries(tones).find(([, states]) => states.includes(state.toLowerCase())) ?? ['quiet', ['–']];
  return { tone, shape };
}

/**
 * A state as colour, shape and word.
 * @param {string} state
 * @param {string} [label]
 */
export function badge(state, label = words(state)) {
  const { tone, shape } = toneOf(state);
  return h('span', { class: `badge ${tone}` }, h('span', { 'aria-hidden': 'true' }, shape), label);
}

/**
 * A verdict. Work that was under way when it was last seen may be anything by now.
 * @param {string} status
 * @param {boolean} stale
 */
export const lastSeen = (status, stale) => (stale && ['WORKING', 'STALLED'].includes(status) ? badge('unknown', `Was ${status.toLowerCase()}`) : badge(status));

/** The verdicts that a lane can have while its run still counts as running. */
export const troubles = ['STALLED', 'UNKNOWN'];

/** @param {string} verdict */
export const laneBadge = (verdict) => badge(verdict, `Lane ${verdict.toLowerCase()}`);

/**
 * A run's state, which never hides that it is partial or has lanes in trouble.
 * @param {string} state
 * @param {string | null} completion
 * @param {string[]} [verdicts]
 */
export const outcome = (state, completion, verdicts = []) => h('span', { class: 'badges' },
  badge(state), completion === 'partial' && badge('partial'), verdicts.map(laneBadge));

/** @param {string | null | undefined} at */
export const time = (at) => (at ? h('time', { datetime: at, title: at }, clock(at)) : '?');

/** @param {string} text */
export const code = (text) => h('code', {}, visible(text));

/** @param {any[]} children */
export const muted = (...children) => h('span', { class: 'muted' }, children);

/** @param {any[]} children */
export const empty = (...children) => h('p', { class: 'empty' }, children);

/** @param {string} label @param {() => unknown} onclick @param {string} [look] primary, danger or small. */
export const button = (label, onclick, look = '') => h('button', { type: 'button', class: look, 'data-key': label, onclick }, label);

/** @param {unknown} error */
export function problem(error) {
  const hint = error instanceof ApiError && error.report.hint;
  return h('div', { class: 'notice bad', role: 'alert' }, h('p', {}, error instanceof Error ? error.message : String(error)), hint && h('p', { class: 'muted' }, 'Hint: ', hint));
}

/**
 * Also names the tab.
 * @param {{kind: string, title: string, state?: any, about?: any, controls?: any}} page
 */
export function heading({ kind, title, state, about, controls }) {
  document.title = `${title} · jobmon`;
  return h('div', { class: 'heading' },
    h('div', {},
      h('p', { class: 'kind' }, kind),
      h('div', { class: 'title' }, h('h1', {}, title), h('span', { role: 'status', id: 'state' }, state)),
      h('p', { class: 'about' }, about)),
    h('div', { class: 'controls' }, controls));
}

/** @param {string} title @param {any} aside Stands at the end of the title's line. @param {any[]} children */
export function card(title, aside, ...children) {
  return h('section', { class: 'card', 'data-key': title, 'aria-label': title }, h('header', {}, h('h2', {}, title), h('div', { class: 'aside' }, aside)), children);
}

/**
 * Named values; an entry that is false is left out.
 * @param {([string, any] | false | '' | 0 | null | undefined)[]} entries
 */
export function facts(entries, look = 'facts') {
  return h('dl', { class: look }, entries.map((entry) => Array.isArray(entry) && h('div', { 'data-key': entry[0] }, h('dt', {}, entry[0]), h('dd', {}, entry[1] ?? '?'))));
}

/** @param {string[]} columns @param {{key: string, cells: any[]}[]} rows @param {string} look */
export function table(columns, rows, look) {
  return h('table', { class: look },
    h('thead', {}, h('tr', {}, columns.map((name) => h('th', { scope: 'col' }, name)))),
    h('tbody', {}, rows.map(({ key, cells }) => h('tr', { 'data-key': key }, cells.map((cell, i) => h('td', { 'data-label': columns[i] }, cell))))));
}

const timed = ['wall_clock', 'no_progress', 'timeout', 'deadline'];

/**
 * Use against a limit, tinted only near it.
 * @param {{name: string, used: number, limit: number | null, near: boolean}} use
 */
export function meter({ name, used, limit, near }) {
  const show = timed.includes(name) ? duration : amount;
  const label = name.startsWith('budgets.') ? name.slice('budgets.'.length) : words(name);
  const figure = limit === null ? `${show(used)} · no limit` : `${show(used)} of ${show(limit)}`;
  return h('div', { class: near ? 'meter near' : 'meter', 'data-key': name },
    h('span', { class: 'muted' }, label),
    h('span', { title: near && 'At or near the limit' }, near && '▲ ', figure),
    limit !== null && h('div', { class: 'track', role: 'meter', 'aria-label': label, 'aria-valuenow': Math.min(used, limit), 'aria-valuemax': limit, 'aria-valuetext': figure },
      h('div', { style: `width: ${Math.min(100, used && (100 * used) / limit)}%` })));
}

/** @param {{offset: number, shown: number, total: number, size: number}} page @param {(offset: number) => string} link */
export function pager({ offset, shown, total, size }, link) {
  return total > shown && h('div', { class: 'pager' },
    muted(shown ? `${amount(offset + 1)}–${amount(offset + shown)} of ${amount(total)}` : `${amount(total)} in all`),
    offset > 0 && h('a', { class: 'button small', 'data-key': 'back', href: link(Math.max(0, offset - size)) }, 'Previous'),
    offset + shown < total && h('a', { class: 'button small', 'data-key': 'on', href: link(offset + size) }, 'Next'));
}

/**
 * A history, as given.
 * @param {{key: string, at: string, state?: string, title: any, detail?: any}[]} entries
 */
export function feed(entries) {
  return h('ol', { class: 'feed' }, entries.map(({ key, at, state = '', title, detail }) => {
    const { tone, shape } = toneOf(state);
    return h('li', { 'data-key': key }, time(at), h('span', { class: `shape ${tone}`, 'aria-hidden': 'true' }, shape), h('div', {}, h('div', {}, title), h('div', { class: 'muted' }, detail)));
  }));
}

/**
 * Lets the keyboard scroll what is long.
 * @param {string} label
 * @param {any[]} children
 */
export const scroller = (label, ...children) => h('div', { class: 'scroller', tabindex: 0, role: 'group', 'aria-label': label }, children);
