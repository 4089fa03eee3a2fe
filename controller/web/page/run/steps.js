// A run's steps and their lanes.
import { h } from '../lib/dom.js';
import { amount, between, duration, joined, plural, visible } from '../lib/format.js';
import { toJob, toLanes } from '../lib/links.js';
import { badge, card, code, facts, laneBadge, muted, outcome, time, toneOf, troubles } from '../lib/parts.js';
import { controls } from './controls.js';
import { checks, workFacts } from './work.js';

/** A step with more lanes than this is folded, behind its counts. */
const narrow = 6;

/** @param {Api.RunStepStatus[]} steps */
const laneTroubles = (steps) => troubles.filter((status) => steps.some((step) => step.lanes.some((lane) => lane.status === status)));

/** @param {Api.RunStatus} run */
export const runState = (run) => outcome(run.pausing ? 'pausing' : run.status, run.completion_state, laneTroubles(run.steps));

/** @param {Api.RunStatus} run */
export function steps(run) {
  return card('Steps', muted(`${run.steps_done} of ${run.steps_total} done`), h('ol', { class: 'steps' }, run.steps.map((step) => stepItem(run, step))));
}

/** @param {Api.RunStatus} run @param {Api.RunStepStatus} step */
function stepItem(run, step) {
  const only = step.strategy ? undefined : step.lanes[0];
  const about = joined(
    step.kind, only?.host, step.strategy, step.score !== undefined && `score ${amount(step.score)}`, step.route && `took ${step.route.join(', ') || 'no step'}`,
    run.generation > 1 && step.state !== 'pending' && step.generation !== run.generation && `kept from ${step.generation ? `generation ${step.generation}` : 'its parent'}`,
    step.started_at && duration(between(step.started_at, step.ended_at)), step.state === 'pending' && step.needs && `after ${step.needs.join(', ')}`);
  const lanes = () => h('ol', { class: 'lanes' }, step.lanes.map((lane) => laneItem(run, lane)));
  return h('li', { 'data-key': step.id, 'data-step': step.id },
    h('div', { class: 'line' },
      h('span', { class: 'badges' }, badge(step.state)), h('h3', {}, step.id), step.completion_state === 'partial' && badge('partial'),
      step.lanes.some(failedAdvisory) && badge('failed', 'Advisory gate failed'), step.paused && badge('paused'), laneTroubles([step]).map((status) => (only ? badge(status) : laneBadge(status))), muted(about),
      h('div', { class: 'controls' }, only && logLink(only), controls(step.verbs, { run, name: `step ${step.id}`, target: { step: step.id }, lane: step.lanes[0] }, 'small'))),
    h('div', { class: 'under' },
      (step.reason || only?.detail) && h('p', { class: 'muted' }, step.reason || only?.detail),
      only && laneFindings(only),
      step.strategy && step.counts.total > 0 && [
        counts(step.counts),
        step.counts.total <= narrow ? lanes() : step.lanes.length > 0 && h('details', {},
          h('summary', {}, step.lanes.length < step.counts.total ? `${plural(step.lanes.length, 'lane')} most worth a look` : plural(step.lanes.length, 'lane')), lanes()),
        step.counts.total > narrow && h('a', { href: toLanes(run.id, { step: step.id }) }, `All ${plural(step.counts.total, 'lane')}`),
      ]));
}

/**
 * The four ends of a lane are always named; the other states, while any lane has them.
 * @param {Api.RunLaneCounts} c
 */
function counts(c) {
  /** @type {[number, string, string][]} */
  const ends = [[c.succeeded, 'succeeded', 'succeeded'], [c.failed, 'failed', 'failed'], [c.canceled_by_strategy, 'canceled by strategy', ''], [c.never_started, 'never started', '']];
  /** @type {[number, string, string][]} */
  const others = [[c.canceled, 'canceled', ''], [c.running - c.unknown, 'running', 'running'], [c.unknown, 'unknown', 'unknown'], [c.waiting, 'waiting', 'waiting'], [c.pending, 'pending', 'pending']];
  const all = [...ends, ...others.filter(([count]) => count > 0)];
  return h('div', { class: 'fan' },
    h('div', { class: 'track', 'aria-hidden': 'true' }, all.map(([count, , state]) => count > 0 && h('div', { class: toneOf(state).tone, style: `flex-grow: ${count}` }))),
    h('ul', {}, all.map(([count, label]) => h('li', { class: count ? '' : 'muted' }, h('strong', {}, amount(count)), ` ${label}`))));
}

/**
 * A running lane's verdict, unless all is well.
 * @param {Api.RunNode} lane
 */
const verdict = (lane) => lane.status && lane.status !== 'WORKING' && badge(lane.status);

/**
 * Only an advisory gate succeeds with a check that failed.
 * @param {Api.RunNode} lane
 */
const failedAdvisory = (lane) => lane.kind === 'gate' && lane.state === 'succeeded' && lane.attempts?.at(-1)?.checks?.some((check) => !check.passed);

/** @param {Api.RunNode} lane @param {Api.RunAttempt} [attempt] */
function logLink(lane, attempt = lane.attempts?.at(-1)) {
  return lane.host && attempt?.job && attempt.launched && h('a', { class: 'button small', href: toJob(lane.host, attempt.job, { run: lane.run }), 'aria-label': `Log of ${lane.label}` }, 'Log');
}

/** @param {Api.RunStatus} run @param {Api.RunNode} lane */
export function laneItem(run, lane) {
  const target = { step: lane.step, lane: lane.lane < 0 ? undefined : lane.lane, generation: lane.generation || undefined };
  const outputs = visible(Object.entries(lane.outputs ?? {}).map((pair) => pair.join('=')).join(' ')).replace(/(?<=^.{160}).+/s, '…');
  return h('li', { 'data-key': lane.label },
    h('div', { class: 'line' },
      badge(lane.state), h('span', {}, lane.label), lane.paused && badge('paused'), verdict(lane), muted(joined(lane.host && !lane.label.includes(lane.host) && lane.host, lane.detail, outputs)),
      h('div', { class: 'controls' }, logLink(lane), controls(lane.verbs, { run, name: lane.label, target, lane }, 'small'))),
    h('div', { class: 'under' }, laneFindings(lane, true)));
}

/**
 * Checks, last lines, and outputs with each amendment beside its original.
 * @param {Api.RunNode} lane
 */
function laneFindings(lane, brief = false) {
  const { attempts = [], amendments = [], outputs = {} } = lane;
  const last = attempts.at(-1);
  const amended = amendments.map((a) => h('div', { class: 'amendment' },
    code(a.key), ' ', a.original === null ? muted('not set') : h('del', {}, code(a.original)), ' → ', h('ins', {}, code(a.value)), ' ',
    muted(`amended by ${a.by} at `, time(a.at), `: ${a.reason}`, a.attempt !== attempts.length && ` (attempt ${a.attempt})`)));
  const more = [
    !brief && Object.keys(outputs).length > 0 && facts(Object.entries(outputs).map(([key, value]) => [key, code(String(value))]), 'pairs'),
    attempts.length > 1 && attempts.map((attempt, i) => h('div', { class: 'line' }, muted(`Attempt ${i + 1}: `, joined(attempt.status, attempt.reason, attempt.detail)), logLink(lane, attempt))),
  ];
  const work = !brief && (lane.work?.command || lane.work?.checks) && workFacts(lane.work);
  return [
    checks(last?.checks?.filter((check) => !brief || !check.passed)), amended,
    last?.tail && h('details', { 'data-key': 'tail', open: !brief }, h('summary', {}, 'Last lines'), h('pre', { tabindex: 0 }, last.tail.join('\n'))),
    (work || more.some(Boolean)) && h('details', { 'data-key': 'more' }, h('summary', {}, 'Details'), h('div', { class: 'stack' }, work, more)),
  ];
}
