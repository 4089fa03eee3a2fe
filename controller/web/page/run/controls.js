// The verbs of a run, a step and a lane. The server says which are valid now.
import { act, path } from '../lib/api.js';
import { confirm } from '../lib/dialog.js';
import { h, patch, slot } from '../lib/dom.js';
import { blaming, field, given } from '../lib/fields.js';
import { plural, words } from '../lib/format.js';
import { toRun } from '../lib/links.js';
import { button, code, facts, problem } from '../lib/parts.js';
import { checks } from './work.js';

/**
 * @typedef {object} Subject
 * @property {Api.RunStatus} run
 * @property {string} name What a person calls it.
 * @property {{step?: string, lane?: number, generation?: number}} target
 * @property {Api.RunNode} [lane] The one whose outputs can be amended.
 */

/** @param {Api.RunStatus} run @param {string} verb */
const urlOf = (run, verb) => path`/runs/${run.id}/${verb}`;

const reasonField = (required = false) => field({ name: 'reason', label: 'Reason', required, description: 'It is kept in the run’s history.' });

/**
 * Folded fields that show the values in force.
 * @param {string} title
 * @param {Api.PlanSetting[]} settings
 */
function settingFields(title, settings) {
  const fields = settings.map(({ name, value }) => field({ name, default: value }));
  return { fields, element: fields.length > 0 && h('details', { class: 'fold' }, h('summary', {}, title), h('div', { class: 'stack' }, fields.map((f) => f.element))) };
}

/** @param {string} verb @param {string} text @returns {(subject: Subject) => void} */
const goingOn = (verb, text) => ({ run, name, target }) => {
  const limits = settingFields('Change limits', run.limits);
  confirm({
    title: `${words(verb)} ${name}?`, body: [h('p', {}, text), limits.element], confirm: words(verb), blame: blaming([], limits.fields),
    send: () => act(urlOf(run, verb), { ...target, limits: given(limits.fields) }),
  });
};

/** @type {Record<string, (subject: Subject) => void>} */
const dialogs = {
  pause({ run, name, target }) {
    const [stop, reason] = [field({ name: 'cancel', type: 'boolean', label: 'Stop its running jobs now', description: 'They start again on resume.' }), reasonField()];
    confirm({
      title: `Pause ${name}?`, body: [h('p', {}, 'Nothing new starts. Work that has begun finishes.'), target.step && stop.element, reason.element], confirm: 'Pause',
      send: () => act(urlOf(run, 'pause'), { ...target, cancel: stop.value() === 'true', reason: reason.value() }),
    });
  },
  resume: goingOn('resume', 'It goes on from where it was paused.'),
  requeue: goingOn('requeue', 'What did not finish is tried again, with fresh attempts.'),
  cancel({ run, name, target }) {
    const reason = reasonField();
    confirm({
      title: `Cancel ${name}?`, confirm: target.step ? 'Cancel it' : 'Cancel run', danger: true, send: () => act(urlOf(run, 'cancel'), { ...target, reason: reason.value() }),
      body: [h('p', {}, 'Nothing new starts, and its jobs are stopped on their hosts.', !target.step && ' This is final.'), reason.element],
    });
  },
  amend({ run, name, target, lane }) {
    const outputs = Object.entries(lane?.outputs ?? {});
    const key = field({ name: 'key', label: 'Output', required: true, options: outputs.map(([output]) => output), default: outputs[0]?.[0] });
    const [value, reason] = [field({ name: 'value', label: 'New value', required: true }), reasonField(true)];
    confirm({
      title: `Amend an output of ${name}`, confirm: 'Amend',
      body: [h('p', {}, 'Later steps read the new value. The original stays on record.'), facts(outputs.map(([output, text]) => [output, code(String(text))]), 'pairs'), key.element, value.element, reason.element],
      send: () => act(urlOf(run, 'amend'), { ...target, key: key.value(), value: value.value(), reason: reason.value() }),
    });
  },
  rerun({ run, name, target }) {
    const failed = field({ name: 'failed_checks', type: 'boolean', label: 'Hand it the checks that failed' });
    const seed = field({ name: 'seed', type: 'enum', label: 'Generation to seed from', options: ['latest', 'best'], default: 'latest' });
    const [note, limits, preview] = [field({ name: 'note', label: 'Note for the repeated steps' }), settingFields('Change limits', run.limits), slot()];
    const request = () => ({ from: target.step, failed_checks: failed.value() === 'true', seed: seed.value(), note: note.value(), limits: given(limits.fields) });
    const look = () => act(urlOf(run, 'rerun') + '/preview', request()).then((/** @type {Api.RunRerunPreview} */ p) => patch(preview, h('div', { class: 'notice quiet' }, facts([
      ['Opens', `generation ${p.generation}, seeded from ${p.seed}`], ['Repeats', p.repeats.join(', ')], ['Keeps', p.keeps.join(', ') || 'nothing'],
      p.waits_for && ['Waits for', plural(p.waits_for, 'running job')], p.failed_checks.length && ['Hands on', checks(p.failed_checks)],
    ], 'pairs'))), (error) => patch(preview, problem(error)));
    confirm({
      title: `Rerun from ${name}?`, confirm: 'Rerun', send: () => act(urlOf(run, 'rerun'), request()), blame: blaming([], limits.fields),
      body: [preview, h('div', { class: 'stack', onchange: look }, failed.element, run.best_generation !== null && seed.element, note.element, limits.element)],
    });
    look();
  },
  fork({ run, target }) {
    const generation = target.generation ?? run.generation;
    const from = field({ name: 'from', type: 'enum', label: 'Repeat from step', options: run.steps.map((step) => step.id), description: 'If none is chosen: from where that generation began.' });
    const [inputs, limits] = [settingFields('Change inputs', run.inputs), settingFields('Change limits', run.limits)];
    confirm({
      title: `Fork generation ${generation}?`, confirm: 'Start the fork', blame: blaming(inputs.fields, limits.fields),
      body: [h('p', {}, 'A new run starts with the same plan, and keeps the results of the steps that it does not repeat.'), from.element, inputs.element, limits.element],
      send: async () => location.assign(toRun((await act(urlOf(run, 'fork'), { generation, from: from.value(), inputs: given(inputs.fields), limits: given(limits.fields) })).id)),
    });
  },
  rm({ run }) {
    confirm({
      title: 'Remove this run?', body: h('p', {}, 'Its history is deleted. Its jobs stay on their hosts.'), confirm: 'Remove', danger: true,
      send: () => act(path`/runs/${run.id}`, undefined, 'DELETE').then(() => location.assign('#/')),
    });
  },
};

/**
 * A button for each verb.
 * @param {string[]} verbs
 * @param {Subject} subject
 */
export function controls(verbs, subject, look = '') {
  return verbs.filter((verb) => Object.hasOwn(dialogs, verb)).map((verb) => {
    const label = verb === 'rm' ? 'Remove' : words(verb);
    const control = button(label, () => dialogs[verb](subject), verb === 'cancel' && !look ? 'danger' : look);
    control.ariaLabel = `${label} ${subject.name}`;
    return control;
  });
}
