// One monitor: what it asks, its evidence, and its history with each delivery.
import { act, get, path } from '../lib/api.js';
import { confirm } from '../lib/dialog.js';
import { h, patch, slot } from '../lib/dom.js';
import { command, joined, plural, words } from '../lib/format.js';
import { toWork } from '../lib/links.js';
import { live } from '../lib/live.js';
import { badge, button, card, code, empty, facts, feed, heading, lastSeen, meter, muted, time } from '../lib/parts.js';

/** @param {import('../main.js').Visit} visit */
export function show({ root, parts: [id], signal }) {
  const page = slot();
  root.append(live(signal, async () => {
    /** @type {Api.Monitor} */
    const monitor = await get(path`/monitors/${id}`, { history: true }, signal);
    patch(page, header(monitor), monitor.requests.map((request) => approval(monitor, request)), evidence(monitor),
      h('div', { class: 'columns' }, history(monitor), h('div', { class: 'stack' }, watching(monitor), decided(monitor))));
  }), page);
}

/** @param {Api.Monitor} monitor */
function header(monitor) {
  const [url, work] = [path`/monitors/${monitor.id}`, toWork(monitor)];
  const cancel = monitor.ended_at ? 'Dismiss' : 'Stop watching';
  /** @type {(label: string, verb: string, text: string) => any} */
  const control = (label, verb, text) => monitor.verbs.includes(verb) &&
    button(label, () => confirm({ title: `${label}?`, body: h('p', {}, text), confirm: label, send: () => act(`${url}/${verb}`) }));
  return heading({
    kind: 'Monitor', title: monitor.source, state: badge(monitor.state),
    about: [joined(monitor.id, monitor.name), work && [' · ', h('a', { href: work }, `Open the ${monitor.type}`)]],
    controls: [
      control('Retry', 'retry', 'The monitor looks again at once. One that had ended gets fresh remedies and deadlines.'),
      control(cancel, 'cancel', 'The monitor ends and stops asking for attention. The work itself is not touched.'),
    ],
  });
}

/** @param {Api.Monitor} monitor @param {Api.StoreRequest} request */
function approval(monitor, request) {
  const { type, host, command: argv, dir, env, sudo, timeout, pin, advised } = request.action;
  const url = path`/monitors/${monitor.id}/requests/${request.id}`;
  const action = () => facts([
    ['Action', joined(type, advised && 'chosen by a model')], host && ['Host', host], argv && ['Command', code(command(argv))], dir && ['Directory', code(dir)],
    env && ['Variables', code(command(env))], sudo && ['Account', 'root'], timeout && ['Timeout', timeout], pin && ['About', pin], ['Asked', time(request.asked_at)],
  ], 'pairs');
  /** @type {(label: string, look: string) => Node} */
  const decide = (label, look) => button(label, () => confirm({
    title: `${label} this action?`, body: action(), confirm: label, danger: look === 'danger', send: () => act(`${url}/${label.toLowerCase()}`),
  }), look);
  return h('div', { class: 'asking', 'data-key': request.id }, card('Needs you', null, h('div', { class: 'body stack' },
    h('p', { class: 'prompt' }, request.prompt), action(), h('div', { class: 'controls' }, decide('Approve', 'primary'), decide('Reject', 'danger'), muted('An approval works once, for exactly this.')))));
}

/** @param {Api.Monitor} monitor */
function evidence({ evidence: e, checked_at: checked, ended_at: ended, next_step: next }) {
  return card('Evidence', muted(checked ? ['as of ', time(checked)] : 'not checked yet'),
    facts([['The work', lastSeen(e.status, Boolean(ended))], e.reason && ['Reason', e.reason], ['Phase', e.phase], ['Progress', e.progress], ['Began', time(e.began_at)], e.job && ['Target', e.job.target]]),
    (e.detail || next) && facts([e.detail && ['Detail', e.detail], next && ['Next step', next]], 'pairs body ruled'));
}

/** @param {Api.Monitor} m */
function watching(m) {
  const actions = Object.entries(m.spec.actions ?? {});
  return card('Watching', null, h('div', { class: 'body stack' }, m.budget && meter(m.budget), facts([
    ['Every', m.spec.every], m.ended_at ? ['Ended', time(m.ended_at)] : ['Next check', m.next_check_at ? time(m.next_check_at) : 'none is due'],
    m.soft_deadline_at && ['Soft deadline', time(m.soft_deadline_at)], m.hard_deadline_at && ['Hard deadline', time(m.hard_deadline_at)],
    ['Attempt', m.attempt], m.remedies && ['Remedies tried', m.remedies],
    ...actions.map(([when, list]) => /** @type {[string, any]} */ ([words(when), list.map((/** @type {Api.MonitorAction} */ action) => action.type).join(', ')])),
  ], 'pairs')));
}

/** @param {Api.Monitor} monitor */
function decided({ past_requests: past }) {
  return past.length > 0 && card('Past requests', null, feed([...past].reverse().map((request) => ({
    key: request.id, at: request.answered_at ?? request.asked_at, title: request.prompt,
    detail: request.answered_by ? joined(`${request.answer} by ${request.answered_by}`, request.state) : request.state,
  }))));
}

/** @param {Api.MonitorDelivery} d */
const delivery = (d) => h('div', { class: 'delivery' }, badge(d.state), ' ',
  joined(d.channel, d.tries > 1 && `${d.tries} tries`, d.error), d.next_at && [' · next try ', time(d.next_at)]);

/** @param {Api.Monitor} monitor */
function history({ history = [] }) {
  return card('History', muted(plural(history.length, 'event')), history.length === 0 ? empty('Nothing has happened yet.') : feed([...history].reverse().map((event) => ({
    key: String(event.seq), at: event.at, state: ['status', 'settled'].includes(event.event) ? event.data?.status : event.event, title: h('strong', {}, words(event.event)),
    detail: [
      event.message, event.deliveries?.map(delivery),
      event.event === 'logs' && event.data?.map((/** @type {{name: string, text: string}} */ log) => h('details', {}, h('summary', {}, log.name), h('pre', { tabindex: 0 }, log.text))),
    ],
  }))));
}
