// The addresses of the pages.
import { path, withQuery } from './api.js';

/** @param {import('./api.js').Query} query */
export const toOverview = (query) => withQuery('#/', query);

/** @param {string} host @param {string} job @param {{monitor?: string, run?: string}} owner Whose settings reach the host. */
export const toJob = (host, job, owner) => withQuery(path`#/jobs/${host}/${job}`, owner);

/** @param {string} id */
export const toMonitor = (id) => path`#/monitors/${id}`;

/** @param {string} id */
export const toRun = (id) => path`#/runs/${id}`;

/** @param {string} id @param {import('./api.js').Query} query */
export const toLanes = (id, query) => withQuery(path`#/runs/${id}/lanes`, query);

/** @param {string} a @param {string} b Each is RUN or RUN@GENERATION. */
export const toDiff = (a, b) => withQuery('#/diff', { a, b });

/** @param {string} plan */
export const toForm = (plan) => withQuery('#/new', { plan });

/**
 * The page of the work that a monitor watches, if it has one.
 * @param {Api.MonitorSummary | Api.Monitor} monitor
 */
export function toWork(monitor) {
  if (monitor.type === 'run') return toRun(monitor.reference);
  return monitor.type === 'job' && monitor.host ? toJob(monitor.host, monitor.reference, { monitor: monitor.id }) : '';
}
