// One job: its status, timeline, readiness and log.
import { act, get, path, withQuery } from '../lib/api.js';
import { confirm } from '../lib/dialog.js';
import { h, patch, slot } from '../lib/dom.js';
import { amount, ago, duration, joined, why } from '../lib/format.js';
import { toMonitor, toRun } from '../lib/links.js';
import { live, refresh } from '../lib/live.js';
import { badge, button, card, code, empty, facts, heading, muted, time, toneOf } from '../lib/parts.js';
import { LogView } from './log.js';
import { readiness, timeline } from './timeline.js';

/** @param {import('../main.js').Visit} visit */
export async function show({ root, parts: [host, job], query, signal }) {
  const owner = { monitor: query.get('monitor'), run: query.get('run') };
  const [top, side] = [slot(), slot()];
  root.append(top);
  patch(top, heading({ kind: 'Job', title: job }), empty(`Asking ${host}…`));
  /** @type {Api.Status} */
  let status = await get(path`/hosts/${host}/jobs/${job}`, owner, signal).finally(() => patch(top, heading({ kind: 'Job', title: job })));
  // A name may come to mean a newer job.
  const id = status.job ?? job;
  const url = path`/hosts/${host}/jobs/${id}`;
  /** @type {Api.Monitor | null} */
  let monitor = null;
  /** @type {[Api.Lines, Api.Epoch[]]} */
  let [marks, epochs] = [{ lines: [], whole: true }, []];
  let marksAt = '';

  const draw = () => {
    patch(top, header(status, withQuery(url + '/cancel', owner), withQuery(url, owner), monitor, owner.run), explanation(status), summary(status));
    patch(side, timeline(status, marks, monitor), readiness(status, epochs), results(status));
  };
  const log = new LogView(url, owner, signal, (news) => {
    status = news;
    draw();
    if (turn(status) !== marksAt) refresh();
  });
  const failure = live(signal, async () => {
    monitor = owner.run ? null : await get(path`/monitors/${owner.monitor ?? id}`, { history: true }, signal).catch(() => null);
    if (monitor?.host !== host) monitor = null;
    if (log.ended && !status.final) status = await get(url, owner, signal);
    const now = turn(status);
    if (now !== marksAt && status.status !== 'UNKNOWN' && !status.last_known) {
      [marks, epochs] = await Promise.all([get(url + '/marks', owner, signal), get(url + '/epochs', owner, signal)]);
      marksAt = now;
    }
    draw();
  });
  draw();
  root.append(failure, h('div', { class: 'columns' }, log.element, side));
}

/**
 * Changes whenever the log may have a new record of jobmon's own.
 * @param {Api.Status} s
 */
const turn = (s) => JSON.stringify([s.status, s.reason, s.phase, s.epoch, s.attempt, s.verify]);

/** @param {Api.Status} status @param {string} cancel @param {string} remove @param {Api.Monitor | null} monitor @param {string | null} run */
function header(status, cancel, remove, monitor, run) {
  const title = status.name ?? status.job ?? `A job on ${status.host}`;
  return heading({
    kind: 'Job', title, state: badge(status.status),
    about: [joined(status.host, status.name && status.job), monitor && [' · ', h('a', { href: toMonitor(monitor.id) }, 'Monitor')], run && [' · ', h('a', { href: toRun(run) }, 'Run')]],
    controls: !status.final ? button('Cancel job', () => confirm({
      title: `Cancel ${title}?`, confirm: 'Cancel job', danger: true, send: () => act(cancel),
      body: h('p', {}, `This ends the job on ${status.host} and all that it started. Its verdict will be FAILED.`),
    }), 'danger') : status.status !== 'UNKNOWN' && button('Remove', () => confirm({
      title: `Remove ${title}?`, confirm: 'Remove', danger: true, send: () => act(remove, undefined, 'DELETE').then(() => location.assign('#/')),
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
