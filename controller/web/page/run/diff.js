// The differences between two generations, of one run or of two.
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { amount, plural } from '../lib/format.js';
import { toRun } from '../lib/links.js';
import { card, code, empty, heading, muted, table } from '../lib/parts.js';

const maxRows = 2000;

/** @param {import('../main.js').Visit} visit */
export async function show({ root, query, signal }) {
  /** @type {Api.RunDiff} */
  const { a, b, changes } = await get('/diff', { a: query.get('a'), b: query.get('b') }, signal);
  const name = (/** @type {Api.RunRef} */ ref) => `${a.run === b.run ? 'Generation' : `${ref.run}, generation`} ${ref.generation}`;
  const side = (/** @type {string | null} */ value) => (value === null ? muted('not there') : code(value));
  root.append(
    heading({ kind: 'Diff', title: 'What changed', about: [a, b].map((ref, i) => [i ? ' → ' : '', h('a', { href: toRun(ref.run) }, `${ref.run}@${ref.generation}`)]) }),
    card('Differences', muted(changes.length > maxRows ? `the first ${amount(maxRows)} of ${amount(changes.length)}` : plural(changes.length, 'fact')),
      changes.length === 0 ? empty('The two have the same plan, inputs, limits and results.')
        : table(['Fact', name(a), name(b)], changes.slice(0, maxRows).map((change) => ({ key: change.path, cells: [change.path, side(change.a), side(change.b)] })), 'diff')));
}
