// Starting a run: choosing a plan, its inputs and limits, and what would run.
import { act, get } from '../lib/api.js';
import { attempt } from '../lib/dialog.js';
import { h, patch, slot } from '../lib/dom.js';
import { blaming, culprit, field, given } from '../lib/fields.js';
import { joined, plural, words } from '../lib/format.js';
import { toForm, toRun } from '../lib/links.js';
import { badge, button, card, code, empty, heading, muted, problem } from '../lib/parts.js';
import { workFacts } from './work.js';

/** A preview spells out so many lanes of a step. */
const shownLanes = 50;

/** @param {import('../main.js').Visit} visit */
export async function show({ root, query, signal }) {
  const plan = query.get('plan');
  if (!plan) return choose(root, signal, '');
  try {
    const [form, hosts] = await Promise.all([get('/plans/form', { plan }, signal), get('/hosts', {}, signal)]);
    fill(root, form, hosts);
  } catch (error) {
    await choose(root, signal, plan, error);
  }
}

/** @param {HTMLElement} root @param {AbortSignal} signal @param {string} tried @param {unknown} [error] */
async function choose(root, signal, tried, error) {
  /** @type {Api.PlanList} */
  const { dir, plans } = await get('/plans', {}, signal);
  const file = field({ name: 'plan', label: 'Path of a plan file', type: 'file', default: tried });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    if (file.value() === tried) dispatchEvent(new Event('hashchange'));
    else location.assign(toForm(file.value()));
  };
  root.append(heading({ kind: 'New run', title: 'Choose a plan' }), h('div', { class: 'columns' },
    card('Plans', muted(dir), plans.length === 0 ? empty('No valid plan is in this directory or just below it.') : h('ul', { class: 'attention' },
      plans.map((p) => h('li', {}, h('div', {}, h('a', { href: toForm(p.path) }, p.name), h('small', {}, joined(p.path, p.description))))))),
    card('Another plan', null, h('form', { class: 'body stack', onsubmit }, file.element, Boolean(error) && problem(error), h('div', { class: 'controls' }, h('button', {}, 'Open'))))));
}

/** @param {HTMLElement} root @param {Api.RunForm} form @param {Api.HostNames} names */
function fill(root, form, names) {
  /** @type {Record<string, string[]>} */
  const suggestions = { host: names.hosts, hosts: [...names.groups.map((group) => '@' + group), ...names.hosts] };
  const inputs = form.inputs.map((input) => field({ ...input, options: input.options ?? suggestions[input.type] }));
  const limits = form.limits.map((limit) => field({
    name: limit.name, label: words(limit.name.replace('.', ': ')), type: limit.kind, options: limit.options, default: limit.value,
    description: `${limit.description} ${limit.source === 'plan' ? 'The plan sets' : 'The default is'} ${limit.value}.`,
  }));
  const [failure, preview, overrides] = [slot(), slot(), muted()];
  const request = () => ({ plan: form.path, inputs: given(inputs), limits: given(limits) });
  const blame = blaming(inputs, limits);

  let latest = 0;
  /** Fills the preview in. A value that is only missing yet is no error. */
  const look = async (insist = false) => {
    const turn = ++latest;
    const changed = Object.keys(given(limits)).length;
    patch(overrides, changed ? `${changed} changed for this run` : joined(...form.limits.filter((limit) => limit.value !== '0').map((limit) => `${limit.name}=${limit.value}`)));
    try {
      const prepared = await act('/plans/dry-run', request());
      if (turn === latest) patch(preview, planned(prepared, insist));
    } catch (error) {
      const at = culprit(error, inputs, limits);
      if (turn !== latest) return;
      if (at?.field.changed()) at.field.mark(at.reason);
      patch(preview, card('What will run', null, at ? empty('The preview needs a valid value for ', code(at.field.name), '.') : h('div', { class: 'body' }, problem(error))));
      if (insist) blame(error);
    }
  };
  const start = () => attempt(failure, async () => location.assign(toRun((await act('/runs', request())).id)), blame);
  // Enter in a field is a dry run: only the Start button starts anything.
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    look(true);
  };
  root.append(
    heading({ kind: 'New run', title: form.plan, about: [form.description, h('small', {}, form.path)] }),
    h('div', { class: 'columns even' },
      card('Inputs', null, h('form', { class: 'body stack', novalidate: true, onsubmit, onchange: () => look() },
        inputs.length ? inputs.map((input) => input.element) : muted('This plan takes no inputs.'),
        h('details', { class: 'fold' }, h('summary', {}, 'Limits ', overrides), h('div', { class: 'stack' }, limits.map((limit) => limit.element))),
        failure, h('div', { class: 'controls' }, button('Start', start, 'primary'), h('button', {}, 'Dry run')))),
      preview));
  look();
}

/** @param {Api.RunPrepared} prepared @param {boolean} asked */
function planned({ steps }, asked) {
  return card('What will run', h('span', { role: 'status' }, asked ? badge('passed', 'Dry run passed; nothing was started') : muted(plural(steps.length, 'step'))),
    h('ol', { class: 'steps' }, steps.map((step) => h('li', { 'data-key': step.id },
      h('div', { class: 'line' }, h('h3', {}, step.id), step.skipped && badge('skipped'), muted(joined(
        step.kind, step.needs && `after ${step.needs.join(', ')}`, step.if && `if ${step.if}`, step.each ? `for each of ${step.each}` : step.strategy && plural(step.lanes.length, 'lane'),
        step.strategy, step.attempts > 1 && `up to ${step.attempts} attempts`))),
      step.problem && h('p', { class: 'error' }, '✕ ', step.problem),
      step.routes?.map((route) => h('div', {}, code(route))),
      step.lanes.slice(0, 1).map(workFacts),
      step.lanes.length > 1 && h('details', {}, h('summary', {}, plural(step.lanes.length - 1, 'more lane')),
        h('div', { class: 'stack' }, step.lanes.slice(1, shownLanes).map(workFacts), step.lanes.length > shownLanes && muted(`and ${step.lanes.length - shownLanes} more`)))))));
}
