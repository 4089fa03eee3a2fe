// One job: its status, timeline, readiness and log.
import { act, get, path, withQuery } from '../lib/api.js';
import { confirm } from '../lib/dialog.js';
import { h, patch, slot } from '../lib/dom.js';
import { amount, ago, duration, joined, why } from '../lib/format.js';
import { toMonitor, toRun } from '../lib/links.js';
import { live, refresh } from '../lib/live.js';
import { badge, button, card, code, empty, facts, heading, lastSeen, muted, problem, time, toneOf } from '../lib/parts.js';
import { eventReader } from '../run/events.js';
import { LogView } from './log.js';
import { readiness, timeline } from './timeline.js';

/** A host that answers is heard from every 15 s. */
const staleAfter = 45_000;

/** @param {import('../main.js').Visit} visit */
export async function show(visit) {
  const { root, parts: [host, job], query, signal } = visit;
  const owner = { monitor: query.get('monitor') ?? '', run: query.get('run') ?? '' };
  if (!owner.monitor && !owner.run) owner.monitor = (await monitorOf(job, host, signal))?.id ?? '';
  if (owner.monitor || owner.run) return follow(visit, owner);
  // Any site can link here, and must not make jobmon log in to a host of its choice.
  const ask = () => follow(visit, owner).catch((error) => root.prepend(problem(error)));
  root.append(heading({ kind: 'Job', title: job }), card('Not one of this controller’s jobs', null,
    h('div', { class: 'body line' }, h('p', {}, 'To show it, jobmon would log in to ', code(host), '.'), h('div', { class: 'controls' }, button('Ask the host', ask)))));
}

/** @param {string} id A monitor's, or its job's. @param {string} host @param {AbortSignal} signal @returns {Promise<Api.Monitor | null>} */
const monitorOf = (id, host, signal) => get(path`/monitors/${id}`, { history: true }, signal).then((monitor) => (monitor.host === host ? monitor : null), () => null);

/** @param {import('../main.js').Visit} visit @param {{monitor: string, run: string}} owner Whose settings reach the host. */
async function follow({ root, parts: [host, job], signal }, owner) {
  const [top, side] = [slot(), slot()];
  root.replaceChildren(top);
  patch(top, heading({ kind: 'Job', title: job }), empty(`Asking ${host}…`));
  /** @type {Api.Status} */
  let status = await get(path`/hosts/${host}/jobs/${job}`, owner, signal).finally(() => patch(top, heading({ kind: 'Job', title: job })));
  let heardAt = Date.now();
  // A name may come to mean a newer job.
  const id = status.job ?? job;
  const url = path`/hosts/${host}/jobs/${id}`;
  /** @type {Api.Monitor | null} */
  let monitor = null;
  /** @type {Api.StoreEvent[]} */
  const laneEvents = [];
  const readRun = eventReader(owner.run, signal, (events) => laneEvents.push(...events.filter((e) => e.event === 'lane-status' && e.data.job === id)));
  /** @type {[Api.Lines, Api.Epoch[]]} */
  let [marks, epochs] = [{ lines: [], whole: true }, []];
  let marksAt = '';

  const draw = () => {
    const stale = Date.now() - heardAt > staleAfter;
    const seen = owner.run ? laneEvents : monitor?.history?.filter((e) => e.event === 'status');
    patch(top, header(status, stale, url, owner, monitor), explanation(status), summary(status));
    patch(side, timeline(status, marks, seen), readiness(status, epochs), results(status));
  };
  /** @param {Api.Status} news */
  const hear = (news) => {
    [status, heardAt] = [news, Date.now()];
    draw();
    if (marksKey(status) !== marksAt) refresh();
  };
  const log = new LogView(id, url, owner, signal, hear);
  const failure = live(signal, async () => {
    draw();
    if (owner.run) await readRun();
    else monitor = await monitorOf(owner.monitor || id, host, signal);
    if (log.ended && !status.final) [status, heardAt] = [await get(url, owner, signal), Date.now()];
    const now = marksKey(status);
    if (now !== marksAt && status.liveness !== null) {
      [marks, epochs] = await Promise.all([get(url + '/marks', owner, signal), get(url + '/epochs', owner, signal)]);
    }
    marksAt = now;
    draw();
  });
  root.prepend(failure);
  root.append(h('div', { class: 'columns' }, log.element, side));
}

/**
 * Changes whenever the log may have a new record of jobmon's own.
 * @param {Api.Status} s
 */
const marksKey = (s) => JSON.stringify([s.status, s.reason, s.liveness, s.phase, s.epoch, s.attempt, s.verify]);

/** @param {Api.Status} status @param {boolean} stale @param {string} url @param {{monitor: string, run: string}} owner @param {Api.Monitor | null} monitor */
function header(status, stale, url, owner, monitor) {
  const title = status.name ?? status.job ?? `A job on ${status.host}`;
  return heading({
    kind: 'Job', title, state: lastSeen(status.status, stale),
    about: [joined(status.host, status.name && status.job), monitor && [' · ', h('a', { href: toMonitor(monitor.id) }, 'Monitor')], owner.run && [' · ', h('a', { href: toRun(owner.run) }, 'Run')]],
    controls: !status.final ? button('Cancel job', () => confirm({
      title: `Cancel ${title}?`, confirm: 'Cancel job', danger: true, send: () => act(withQuery(url + '/cancel', owner)),
      body: h('p', {}, `This ends the job on ${status.host} and all that it started. Its verdict will be FAILED.`),
    }), 'danger') : status.status !== 'UNKNOWN' && button('Remove', () => confirm({
      title: `Remove ${title}?`, confirm: 'Remove', danger: true, send: () => act(withQuery(url, owner), undefined, 'DELETE').then(() => location.assign('#/')),
      body: h('p', {}, `This deletes the job’s log and records from ${status.host}. Files that the job made are kept.`),
    })),
  });
}

/** @param {Api.Status} status */
function explanation({ status, reason, detail, hint, last_known: last, dropped_bytes: dropped }) {
  return (reason || dropped) && h('div', { class: `notice ${toneOf(status).tone}`, 'data-key': 'reason' },
    reason && h('p', {}, h('strong', {}, 'Reason: '), why(reason, detail)),
    last && h('p', {}, 'Last known: ', joined(last.status, ago(last.age_s), last.phase, last.progress)),
    dropped && h('p', {}, `${amount(dropped)} bytes of output are missing from the log.`),
    hint && h('p', { class: 'muted' }, 'Hint: ', hint));
}

/** @param {Api.Status} s */
function summary(s) {
  return card('Status', muted('as of ', time(s.checked_at)), facts([
    ['Elapsed', duration(s.elapsed_s)], ['Phase', s.phase], ['Progress', s.progress], ['Next', s.next],
    ['Last progress', [ago(s.last_progress_s), !s.final && s.stall_after_s !== null && h('small', {}, `stalls after ${duration(s.stall_after_s)}`)]],
    ['Last heartbeat', ago(s.last_heartbeat_s)], ['Liveness', s.liveness === null ? null : s.liveness ? 'running' : 'not running'], ['Target', s.target],
    ['Started', time(s.started_at)], s.ended_at && ['Ended', time(s.ended_at)], s.exit_code !== null && ['Exit code', s.exit_code], s.signal && ['Signal', s.signal],
    !s.final && ['Confidence', [s.confidence ?? '?', s.confidence === 'low' && h('small', {}, s.probe ? 'the probe cannot be read' : 'output stands in for progress')]],
    ['Attempt', s.attempt], ['Detached by', s.detach], s.cleanup && ['Cleanup', s.cleanup],
  ]));
}

/** @param {Api.Status} status */
function results({ probe, verify = [], outputs = {}, counts = {} }) {
  const probes = probe ? [probe, ...verify] : verify;
  const values = [...Object.entries(outputs), ...Object.entries(counts)];
  return [
    probes.length > 0 && card('Probes', null, h('ol', { class: 'body ladder' },
      probes.map((p) => h('li', {}, badge(p.outcome ?? 'pending'), h('span', {}, code(p.probe ?? ''), ' ', muted(p.summary)))))),
    values.length > 0 && card('Outputs and counts', null, facts(values.map(([name, value]) => [name, code(String(value))]), 'pairs body')),
  ];
}
