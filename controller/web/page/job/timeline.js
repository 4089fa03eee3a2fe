// A job's life: phases and boots from its log, stalls and drops from its monitor or run.
import { h } from '../lib/dom.js';
import { between, duration, joined } from '../lib/format.js';
import { badge, card, empty, feed, muted, scroller, time } from '../lib/parts.js';

/** @typedef {{key: string, at: string, state: string, title: string, detail?: string, phase?: boolean}} Entry */

/**
 * The state and title for a record's first word.
 * @type {Record<string, [string, string]>}
 */
const records = {
  START: ['pending', 'Started'], ENDING: ['', 'Being ended'], LOST: ['failed', 'Lost'], GAP: ['stalled', 'Output dropped'],
  RESTART: ['paused', 'Restart'], SHUTDOWN: ['paused', 'Shutdown'], RESUME: ['pending', 'New boot: resumed'], BOOT: ['pending', 'New boot'],
  VERIFY: ['', 'Verify probe'], DONE: ['done', 'Command done'], FAILED: ['failed', 'Failed'], VERIFIED: ['done', 'Verified'], UNVERIFIED: ['unknown', 'Not verified'],
};

/** @param {Api.LogtextLine[]} marks @param {string} job @returns {Entry[]} */
function fromLog(marks, job) {
  return marks.flatMap(({ time: at, text }, i) => {
    const [word, ...rest] = text.replace(`${job}-`, '').split(' ');
    const [key, detail] = [`mark ${i}`, rest.filter((part) => part !== job && !part.startsWith('format=')).join(' ')];
    if (word === 'PHASE') return /** @type {Entry} */ ({ key, at, state: 'working', title: detail, phase: true });
    return Object.hasOwn(records, word) ? { key, at, state: records[word][0], title: records[word][1], detail } : [];
  });
}

/** @param {Api.StoreEvent[]} changes @returns {Entry[]} */
function fromWatcher(changes) {
  let last = 'WORKING';
  return changes.flatMap(({ seq, at, message, data }) => {
    if (!data?.status) return [];
    const [before, now] = [last, (last = String(data.status))];
    const title = { STALLED: 'Stalled', UNKNOWN: 'Could not be read', WORKING: { STALLED: 'Progress resumed', UNKNOWN: 'Readable again' }[before] }[now];
    return title ? { key: `event ${seq}`, at, state: now, title, detail: now === 'WORKING' ? '' : message } : [];
  });
}

/** @param {Api.Status} status @param {Api.Lines} marks @param {Api.StoreEvent[]} [changes] Of its verdict, if anything watches it. */
export function timeline(status, marks, changes) {
  const entries = [...fromLog(marks.lines, status.job ?? ''), ...fromWatcher(changes ?? [])].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  // The host's clock is only compared with itself.
  const end = status.ended_at ?? (status.started_at && status.elapsed_s !== null ? new Date(Date.parse(status.started_at) + 1000 * status.elapsed_s).toISOString() : null);
  const phases = entries.filter((entry) => entry.phase).map((entry, i, all) => {
    const until = all[i + 1]?.at ?? end;
    const seconds = until ? Math.max(0, between(entry.at, until)) : null;
    entry.detail = joined('phase', duration(seconds));
    return { name: entry.title, seconds };
  });
  return card('Timeline', !marks.whole && muted('The latest part'),
    phases.length > 1 && phases.length <= 50 && h('div', { class: 'phases', 'aria-hidden': 'true' },
      phases.map(({ name, seconds }) => h('span', { style: `flex-grow: ${1 + (seconds ?? 0)}`, title: `${name}: ${duration(seconds)}` }, name))),
    entries.length ? scroller('Timeline', feed(entries)) : empty('Nothing has been read from the log yet.'),
    !changes && h('p', { class: 'footnote' }, 'No monitor watches this job, so stalls and lost connections are not recorded here.'));
}

/** @param {Api.ReadinessStep[]} steps */
const ladder = (steps) => h('ol', { class: 'ladder' }, steps.map((step) => h('li', {}, badge(step.outcome), h('span', {}, step.name, ' ', muted(step.summary)))));

/** @param {Api.Status} status @param {Api.Epoch[]} epochs */
export function readiness(status, epochs) {
  const unread = status.liveness === null && status.readiness?.length;
  return card('Readiness', null, h('div', { class: 'body stack' },
    unread ? h('div', {}, h('h3', {}, 'Now'), ladder(status.readiness ?? [])) : null,
    [...epochs].reverse().map((epoch) => h('div', { 'data-key': epoch.epoch },
      h('h3', {}, `Epoch ${epoch.epoch} `, muted(epoch.boot && `boot ${epoch.boot.slice(0, 8)}`, epoch.proved_at && [' · proved ', time(epoch.proved_at)])),
      epoch.readiness?.length ? ladder(epoch.readiness) : muted('This controller did not look during that boot.'))),
    !unread && !epochs.length && muted('Not read yet.')));
}
