// One run, live.
import { get, path } from '../lib/api.js';
import { h, patch, slot } from '../lib/dom.js';
import { amount, between, duration, plural } from '../lib/format.js';
import { toForm, toMonitor } from '../lib/links.js';
import { live } from '../lib/live.js';
import { card, code, empty, facts, feed, heading, meter, muted, scroller, time, toneOf } from '../lib/parts.js';
import { controls } from './controls.js';
import { eventReader } from './events.js';
import { generations, lineage } from './generations.js';
import { Questions } from './question.js';
import { runState, steps } from './steps.js';

/** The feed keeps the latest so many events. */
const feedLength = 200;

/** @param {import('../main.js').Visit} visit */
export function show({ root, parts: [id], signal }) {
  const url = path`/runs/${id}`;
  const [top, page, questions] = [slot(), slot(), new Questions()];
  /** @type {Api.PlanText | undefined} */
  let plan;
  /** @type {Api.StoreEvent[]} */
  let events = [];
  let total = 0;
  const catchUp = eventReader(id, signal, (news) => ([events, total] = [[...events, ...news].slice(-feedLength), total + news.length]));
  root.append(live(signal, async () => {
    /** @type {[Api.RunStatus, Api.PlanText, void]} */
    const [run, text] = await Promise.all([get(url, {}, signal), plan ?? get(url + '/plan', {}, signal), catchUp()]);
    plan = text;
    patch(top, header(run), explanation(run));
    questions.update(run);
    patch(page, h('div', { class: 'columns' },
      h('div', { class: 'stack' }, steps(run), executed(run, text)),
      h('div', { class: 'stack' }, meters(run), generations(run), lineage(run), eventFeed(events, total))));
  }), top, questions.element, page);
}

/** @param {Api.RunStatus} run */
function header(run) {
  return heading({
    kind: 'Run', title: run.plan, state: runState(run),
    about: [
      `${run.id} · started `, time(run.created_at), ` from ${run.origin} · ${run.completed_at ? 'took ' : ''}${duration(between(run.created_at, run.completed_at))}`,
      run.monitor && [' · ', h('a', { href: toMonitor(run.monitor) }, 'Monitor')],
    ],
    controls: controls(run.verbs, { run, name: 'this run', target: {} }),
  });
}

/** @param {Api.RunStatus} run */
function explanation(run) {
  const notes = [run.status !== 'needs-approval' && run.reason, run.pausing && 'Work that has begun is finishing.', run.stopping > 0 && `${plural(run.stopping, 'job')} still to be stopped.`].filter(Boolean);
  const { tone } = toneOf(run.completion_state === 'partial' && run.status === 'done' ? 'partial' : run.status);
  return notes.length > 0 && h('div', { class: `notice ${tone}`, 'data-key': 'reason' }, notes.map((note) => h('p', {}, note)));
}

/** @param {Api.RunStatus} run */
function meters(run) {
  return card('Limits', run.cost !== null && muted(`derived cost ${amount(run.cost)}`), h('div', { class: 'body stack' }, run.meters.map(meter)));
}

/** @param {Api.StoreEvent[]} events @param {number} total */
function eventFeed(events, total) {
  return card('Events', muted(total > events.length ? `the latest ${events.length} of ${amount(total)}` : amount(total)),
    events.length === 0 ? empty('Nothing has happened yet.') : scroller('Events', feed([...events].reverse().map((event) => ({
      key: String(event.seq), at: event.at, state: (event.event === 'lane-status' && event.data.status) || event.data?.state, title: event.message,
    })))));
}

/** @param {Api.RunStatus} run @param {Api.PlanText} plan */
function executed(run, plan) {
  /** @type {(title: string, settings: Api.PlanSetting[]) => any} */
  const values = (title, settings) => settings?.length > 0 && h('div', {}, h('h3', {}, title),
    facts(settings.map(({ name, value, source }) => [name, [code(value), ' ', muted(source === 'run' ? 'given for this run' : source === 'plan' ? 'from the plan' : 'default')]]), 'pairs'));
  return card('Plan as executed', h('a', { href: toForm(plan.path) }, 'New run of this file'), h('div', { class: 'body stack' },
    h('div', {}, run.description, h('small', {}, plan.path)), values('Inputs', run.inputs),
    h('details', { 'data-key': 'limits' }, h('summary', {}, 'Limits in force'), values('', run.limits)),
    h('details', { 'data-key': 'text' }, h('summary', {}, 'The plan’s text'), h('pre', { tabindex: 0 }, plan.text))));
}
