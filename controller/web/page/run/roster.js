// All the lanes of a step or a generation, a page at a time.
import { get, path } from '../lib/api.js';
import { h, patch, slot } from '../lib/dom.js';
import { joined, plural } from '../lib/format.js';
import { toLanes, toRun } from '../lib/links.js';
import { live } from '../lib/live.js';
import { card, empty, heading, muted, pager } from '../lib/parts.js';
import { laneItem, runState } from './steps.js';

const size = 50;

/** @param {import('../main.js').Visit} visit */
export function show({ root, parts: [id], query, signal }) {
  const [page, filter, offset] = [slot(), Object.fromEntries(query), Number(query.get('offset'))];
  root.append(live(signal, async () => {
    /** @type {[Api.RunStatus, Api.RunNodes]} */
    const [run, { nodes, total }] = await Promise.all([get(path`/runs/${id}`, {}, signal), get(path`/runs/${id}/nodes`, { ...filter, limit: size }, signal)]);
    patch(page,
      heading({ kind: 'Run', title: run.plan, state: runState(run), about: h('a', { href: toRun(id) }, `Back to ${run.id}`) }),
      card(joined(filter.step && `Step ${filter.step}`, `Generation ${filter.generation ?? run.generation}`), muted(plural(total, 'lane')),
        total ? h('ol', { class: 'steps' }, nodes.map((lane) => laneItem(run, lane))) : empty('It has no lanes.'),
        pager({ offset, shown: nodes.length, total, size }, (next) => toLanes(id, { ...filter, offset: next }))));
  }), page);
}
