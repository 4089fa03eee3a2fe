// Keeping a page up to date.
import { stream } from './api.js';
import { sleep } from './connection.js';
import { h, patch, slot } from './dom.js';
import { problem } from './parts.js';

/** Progress and ages change without an event. */
const every = 3000;
/** The least time between two loads, however many events come. */
const pace = 250;

const news = new EventTarget();

/** Has the page load again. */
export const refresh = () => news.dispatchEvent(new Event('news'));

/** Follows the event log for as long as the page is open. */
export async function followEvents() {
  const forever = new AbortController().signal;
  for (;;) await stream('/events', {}, forever, refresh).catch(() => sleep(every));
}

/**
 * Calls load now, after each event and every few seconds, one call at a time.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} load
 * @returns {HTMLElement} Shows why the last call failed, and greys the rest of the page meanwhile.
 */
export function live(signal, load) {
  const failure = slot();
  (async () => {
    while (!signal.aborted) {
      const due = new Promise((resolve) => news.addEventListener('news', resolve, { once: true }));
      const timer = setTimeout(refresh, every);
      await load().then(() => patch(failure), (error) => patch(failure, h('div', { class: 'stale' }, problem(error))));
      await Promise.all([due, sleep(pace)]);
      clearTimeout(timer);
      while (document.hidden && !signal.aborted) await sleep(pace);
    }
  })();
  return failure;
}
