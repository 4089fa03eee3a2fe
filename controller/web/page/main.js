// The frame: which page the address means, and whether the server is there.
import { onConnection } from './lib/connection.js';
import { byId, h, patch } from './lib/dom.js';
import { followEvents } from './lib/live.js';
import { empty, problem } from './lib/parts.js';
import * as overview from './overview/page.js';

/**
 * @typedef {object} Visit One stay on a page.
 * @property {HTMLElement} root
 * @property {string[]} parts The path's variable parts.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Ends with the stay.
 */

/** @type {[RegExp, () => Promise<{show: (visit: Visit) => void | Promise<void>}>][]} */
const routes = [
  [/^\/$/, async () => overview],
  [/^\/jobs\/([^/]+)\/([^/]+)$/, () => import('./job/page.js')],
  [/^\/monitors\/([^/]+)$/, () => import('./monitor/page.js')],
  [/^\/new$/, () => import('./run/form.js')],
  [/^\/runs\/([^/]+)$/, () => import('./run/page.js')],
  [/^\/runs\/([^/]+)\/lanes$/, () => import('./run/roster.js')],
  [/^\/diff$/, () => import('./run/diff.js')],
];

let stay = new AbortController();

async function navigate() {
  stay.abort();
  const { signal } = (stay = new AbortController());
  const address = new URL(location.hash.slice(1).replace(/^\/*/, '/'), location.origin);
  const root = h('div', { class: 'stack' });
  document.querySelector('dialog')?.close();
  byId('page').replaceChildren(root);
  for (const link of document.querySelectorAll('nav a:not(.brand)')) {
    link.ariaCurrent = link.getAttribute('href') === '#' + address.pathname ? 'page' : null;
  }
  try {
    for (const [pattern, load] of routes) {
      const parts = pattern.exec(address.pathname)?.slice(1).map(decodeURIComponent);
      if (!parts) continue;
      const { show } = await load();
      signal.throwIfAborted();
      return await show({ root, parts, query: address.searchParams, signal });
    }
    root.append(empty('There is no such page.'));
  } catch (error) {
    if (!signal.aborted) root.prepend(problem(error));
  }
}

const outages = {
  live: '',
  lost: 'The connection to jobmon is lost. Reconnecting… What you see may be out of date. Jobs on their hosts are not affected.',
  refused: 'The server at this address does not have this page’s token. Open the address that “jobmon ui” printed.',
};

onConnection((state) => {
  document.body.dataset.connection = state;
  patch(byId('connection'), { live: 'Live', lost: 'Reconnecting', refused: 'No access' }[state]);
  patch(byId('outage'), outages[state]);
});

addEventListener('hashchange', () => {
  navigate();
  scrollTo(0, 0);
  byId('page').focus({ preventScroll: true });
});
navigate();
followEvents();
