// What a lane does, and how its checks went.
import { h } from '../lib/dom.js';
import { command, joined } from '../lib/format.js';
import { badge, code, facts, muted } from '../lib/parts.js';

/** @param {Api.PlanScript} script */
const scriptText = ({ text = '', parts = [] }) => text + parts.map((part, i) => (i % 2 ? `‹${part}›` : part)).join('');

/** @param {string} label @param {(Api.PlanScript | undefined)[]} [list] @returns {[string, any] | false} */
const scripts = (label, list = []) => list.some(Boolean) && [label, list.map((script) => script && h('div', {}, code(scriptText(script))))];

/** @param {Api.PlanWork} work */
export function workFacts(work) {
  return facts([
    work.host && ['Host', work.host], work.command && ['Command', code(command(work.command))], work.dir && ['Directory', code(work.dir)],
    work.options && ['Options', code(command(Object.entries(work.options).map((pair) => pair.join('='))))],
    work.env && ['Variables', code(command(work.env))],
    work.secret_env && ['Secrets', Object.entries(work.secret_env).map(([name, ref]) => h('div', {}, code(name), muted(' from '), code(ref)))],
    work.uploads && ['Uploads', code(command(work.uploads))], scripts('Ready', work.ready), scripts('Progress', [work.progress]), scripts('Verify', work.verify),
    scripts('Cleanup', [work.cleanup]), scripts('Checks', work.checks), scripts('Score', [work.score]), work.question && ['Asks', work.question],
  ], 'pairs');
}

/** @param {Api.RunCheck[]} [list] */
export function checks(list = []) {
  return list.length > 0 && h('ol', { class: 'ladder' }, list.map((check) => h('li', {},
    badge(check.passed ? 'passed' : 'failed'), h('span', {}, code(check.probe), ' ', muted(joined(check.host, check.summary))))));
}
