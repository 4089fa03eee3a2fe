// Jobs, runs and monitors as rows of one table.
import { list } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { ago, between, duration, joined, why, words } from '../lib/format.js';
import { toJob, toMonitor, toRun } from '../lib/links.js';
import { badge, lastSeen, meter, muted, outcome, table, time, troubles } from '../lib/parts.js';

/**
 * @typedef {object} Row
 * @property {string} href
 * @property {string} name
 * @property {string} about
 * @property {Node} state
 * @property {string} [host]
 * @property {string} detail
 * @property {string | null} [began]
 * @property {number | null} took
 * @property {Parameters<typeof meter>[0]} [budget]
 */

/**
 * @typedef {object} Choice
 * @property {boolean} past
 * @property {boolean} beside Whether jobs and runs have rows of their own.
 * @property {boolean} look
 * @property {string} outcome
 * @property {string} host
 * @property {string} origin
 * @property {string} since
 * @property {number} offset
 * @property {number} limit
 */

/** @typedef {{rows: Row[], total: number}} Rows */

const verdicts = ['working', 'stalled', 'unknown', 'done', 'failed'];
const liveRuns = ['running', 'paused', 'needs-approval'];
const endedRuns = ['done', 'no-op', 'failed', 'blocked', 'canceled', 'stalled', 'exhausted'];
/** The longest page of runs that the API gives. */
const allRuns = 10_000;

/** @param {Choice} c */
const watched = (c) => ({ status: c.outcome, host: c.host, active: !c.past, ended: c.past, ended_since: c.since, offset: c.offset, limit: c.limit });

/**
 * An old look at work that had not ended must not pass for the present.
 * @param {{status: string, checked_at?: string}} work
 * @param {boolean} past Whether its monitor has ended.
 */
function staleness({ status, checked_at: checked }, past) {
  const age = checked && Date.parse(checked) > 0 ? between(checked) : 0;
  return status !== 'DONE' && status !== 'FAILED' && joined(past && 'no longer watched', age > 90 && `last checked ${ago(age)}`);
}

/** @param {Api.MonitorJob} job @param {boolean} past @returns {Row} */
const jobRow = (job, past) => ({
  href: toJob(job.host, job.job ?? '', { monitor: job.monitor }), name: job.name ?? job.job ?? '', about: joined('job', job.name && job.job),
  state: lastSeen(job.status, past), host: job.host, detail: joined(staleness(job, past), job.reason ? why(job.reason, job.detail) : joined(job.phase, job.progress)),
  began: job.started_at, took: (job.final ? null : job.budget?.used) ?? job.elapsed_s, budget: job.budget,
});

/** @param {Api.RunSummary} run @param {Api.MonitorSummary} [trouble] Its monitor, if that finds it stalled or unreadable. @returns {Row} */
const runRow = (run, trouble) => ({
  href: toRun(run.id), name: run.plan, about: joined('run', run.id, run.origin), state: outcome(run.status, run.completion_state, trouble && [trouble.status]),
  detail: joined(`${run.steps_done} of ${run.steps_total} steps`, run.generation > 1 && `generation ${run.generation}`, run.reason, trouble?.detail),
  began: run.created_at, took: between(run.created_at, run.completed_at), budget: run.budget,
});

/** @param {Api.MonitorSummary} monitor @returns {Row} */
const monitorRow = (monitor) => ({
  href: toMonitor(monitor.id), name: monitor.name ?? monitor.reference, about: joined(`${words(monitor.type).toLowerCase()} monitor`, monitor.state), host: monitor.host,
  state: h('span', { class: 'badges' }, lastSeen(monitor.status, Boolean(monitor.ended_at)), monitor.attention && monitor.attention !== monitor.status.toLowerCase() && badge(monitor.attention)),
  detail: joined(staleness(monitor, Boolean(monitor.ended_at)), why(monitor.reason, monitor.detail)), began: monitor.began_at, took: monitor.budget?.used ?? (monitor.began_at ? between(monitor.began_at, monitor.ended_at) : null),
  budget: monitor.budget,
});

/** @template T @param {{items: T[], total: number}} page @param {(item: T) => Row} row @returns {Rows} */
const rowsOf = (page, row) => ({ rows: page.items.map(row), total: page.total });

/** @param {Choice} c @param {string[]} status @param {AbortSignal} signal */
const listRuns = async ({ host, origin, since, offset, limit }, status, signal) =>
  (status.length ? list('/runs', { status, host, origin, since, offset, limit }, signal) : { items: [], total: 0 });

/** @param {Choice} c @param {AbortSignal} signal */
async function pastRuns(c, signal) {
  const status = endedRuns.filter((name) => ['', name, name === 'no-op' && 'done'].includes(c.outcome));
  return rowsOf(await listRuns(c, status, signal), (run) => runRow(run));
}

/**
 * Only its monitor knows that a run has a lane in trouble, so these are filtered here.
 * @param {Choice} c
 * @param {AbortSignal} signal
 */
async function activeRuns(c, signal) {
  const [runs, monitors] = await Promise.all([
    listRuns({ ...c, offset: 0, limit: allRuns }, liveRuns, signal), list('/monitors', { type: 'run', active: true, limit: allRuns }, signal),
  ]);
  const troubled = new Map(monitors.items.filter((m) => m.checked_at && troubles.includes(m.status)).map((m) => [m.reference, m]));
  const verdict = (/** @type {Api.RunSummary} */ run) => troubled.get(run.id)?.status.toLowerCase() ?? (run.status === 'running' && 'working');
  const chosen = runs.items.filter((run) => ['', run.status, verdict(run)].includes(c.outcome));
  return rowsOf({ items: chosen.slice(c.offset, c.offset + c.limit), total: chosen.length }, (run) => runRow(run, troubled.get(run.id)));
}

/** @type {Record<string, {outcomes: string[], origins: string[], load: (c: Choice, signal: AbortSignal) => Promise<Rows>}>} */
export const sources = {
  jobs: {
    outcomes: verdicts,
    origins: ['launch'],
    load: async (c, signal) => rowsOf(await list('/jobs', { ...watched(c), stored: true }, signal), (job) => jobRow(job, c.past)),
  },
  runs: {
    outcomes: [...verdicts, ...liveRuns, ...endedRuns],
    origins: ['cli', 'web', 'api'],
    load: (c, signal) => (c.past ? pastRuns : activeRuns)(c, signal),
  },
  monitors: {
    outcomes: verdicts,
    origins: ['job', 'run', 'github_actions', 'process', 'probe'],
    load: async (c, signal) => rowsOf(await list('/monitors', { ...watched(c), type: c.origin, added: c.beside, look: c.look }, signal), monitorRow),
  },
};

/**
 * Work that has ended shows a monitor's deadline only if it came near it.
 * @param {Row[]} rows
 * @param {boolean} past
 */
export function workTable(rows, past) {
  return table(['Status', 'Name', 'Host', 'Detail', 'Started', 'Elapsed', 'Budget'], rows.map((row) => ({
    key: row.href,
    cells: [
      row.state, [h('a', { href: row.href }, row.name), h('small', {}, row.about)], row.host, row.detail && h('span', { class: 'clamp', title: row.detail }, muted(row.detail)),
      time(row.began), duration(row.took), row.budget && (!past || row.budget.near || row.budget.name !== 'deadline') && meter(row.budget),
    ],
  })), 'work');
}
