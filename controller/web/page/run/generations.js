// A run's generations, and the runs that it is kin to.
import { h } from '../lib/dom.js';
import { amount, joined } from '../lib/format.js';
import { toDiff, toLanes, toRun } from '../lib/links.js';
import { badge, card, feed, muted, scroller } from '../lib/parts.js';
import { controls } from './controls.js';
import { checks } from './work.js';

/** @param {Api.RunGeneration} g */
const origin = (g) => ({
  start: 'the start', fork: 'a fork', gate: `gate ${g.step} failed`, changes: `changes requested at ${g.step}`, rerun: `a rerun from ${g.from?.join(', ')}`,
})[g.origin] ?? g.origin;

/** @param {Api.RunStatus} run */
export function generations(run) {
  return card('Generations', null, scroller('Generations', feed([...run.generations].reverse().map((g) => ({
    key: String(g.number), at: g.opened_at, state: g.number === run.generation ? run.status : '',
    title: h('div', { class: 'line' },
      h('a', { href: toLanes(run.id, { generation: g.number }) }, `Generation ${g.number}`),
      g.score !== null && h('span', {}, `score ${amount(g.score)}`), g.number === run.best_generation && badge('done', 'Best')),
    detail: [
      h('div', {}, joined(`Origin: ${origin(g)}`, g.parent > 0 && `parent ${g.parent}`, g.seed !== g.parent && `seeded from ${g.seed}`)),
      g.note && h('div', {}, `“${g.note}”`), g.failed_checks && [h('div', {}, 'It was handed these checks from before:'), checks(g.failed_checks)],
      run.generations.length > 1 && h('div', { class: 'controls' },
        g.parent > 0 && h('a', { class: 'button small', href: toDiff(`${run.id}@${g.parent}`, `${run.id}@${g.number}`) }, `Diff with ${g.parent}`),
        controls(run.verbs.filter((verb) => verb === 'fork'), { run, name: `generation ${g.number}`, target: { generation: g.number } }, 'small')),
    ],
  })))));
}

/** @param {Api.RunStatus} run */
export function lineage({ id, forked_from: parent, forks }) {
  /** @type {(before: string, other: string, after: string, diff: string) => Node} */
  const kin = (before, other, after, diff) => h('div', { class: 'line' },
    h('span', {}, muted(before), h('a', { href: toRun(other) }, other), muted(after)), h('div', { class: 'controls' }, h('a', { class: 'button small', href: diff }, 'Diff')));
  return (parent || forks.length > 0) && card('Lineage', null, h('div', { class: 'body stack' },
    parent && kin('Forked from ', parent.run, `, generation ${parent.generation}`, toDiff(`${parent.run}@${parent.generation}`, id)),
    forks.map((fork) => kin('Fork ', fork.run, ` of generation ${fork.generation}`, toDiff(`${id}@${fork.generation}`, fork.run)))));
}
