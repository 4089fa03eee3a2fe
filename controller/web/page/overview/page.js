// The overview: what works, what is stuck, and what waits for a person.
import { get } from '../lib/api.js';
import { h, patch, slot } from '../lib/dom.js';
import { ago, amount, between, joined, plural, why, words } from '../lib/format.js';
import { toMonitor, toOverview, toRun, toWork } from '../lib/links.js';
import { live, refresh } from '../lib/live.js';
import { badge, card, code, empty, muted, pager, table, toneOf } from '../lib/parts.js';
import { sources, workTable } from './rows.js';

const pageSize = 25;
const views = { '': 'All', jobs: 'Jobs', runs: 'Runs', monitors: 'Monitors', steps: 'Waiting steps' };

const midnight = () => new Date(new Date().setHours(0, 0, 0, 0)).toISOString();

/** @param {import('../main.js').Visit} visit */
export function show({ root, query, signal }) {
  document.title = 'Overview · jobmon';
  const [summary, lists] = [slot(), slot()];
  const view = Object.hasOwn(views, query.get('view') ?? '') ? query.get('view') ?? '' : '';
  const hosts = h('datalist', { id: 'hosts' });
  const suggest = (/** @type {Api.HostNames} */ names) => patch(hosts, names.hosts.map((value) => h('option', { value })));
  root.addEventListener('focusin', () => get('/hosts', {}, signal).then(suggest, () => {}), { once: true });
  const failure = live(signal, async () => {
    /** @type {[Api.Overview, any]} */
    const [overview, content] = await Promise.all([
      get('/overview', { since: midnight() }, signal), view === 'steps' ? waitingSteps(query, signal) : work(view, query, signal),
    ]);
    patch(summary, tiles(overview), attention(overview));
    patch(lists, content);
    // The benchmark reads when the first load was painted.
    if (!performance.getEntriesByName('overview').length) requestAnimationFrame(() => setTimeout(() => performance.mark('overview')));
  });
  root.append(h('h1', { class: 'unseen' }, 'Overview'), failure, summary, toolbar(view, query), hosts, lists);
}

/** @param {Api.Overview} overview */
function tiles({ active, awaiting, done, look }) {
  /** @type {(label: string, count: number, state: string, href: string) => Node} */
  const tile = (label, count, state, href) => h('a', { class: `tile ${count ? toneOf(state).tone : 'quiet'}`, href },
    h('span', {}, h('span', { class: 'shape', 'aria-hidden': 'true' }, toneOf(state).shape), label), h('strong', {}, amount(count)));
  const askedByRuns = awaiting.items.every((request) => request.kind === 'run');
  return h('div', { class: 'tiles' },
    tile('Active now', active, 'working', toOverview({})),
    tile('Awaiting you', awaiting.total, 'waiting', toOverview(askedByRuns ? { view: 'steps' } : { view: 'monitors' })),
    tile('Done today', done, 'done', toOverview({ outcome: 'done', only: 'today' })),
    tile('Needs a look', look.total, 'stalled', toOverview({ view: 'monitors', only: 'look' })));
}

/** @param {Api.Overview} overview */
function attention({ awaiting, look }) {
  /** @type {(key: string, state: Node, href: string, title: string, detail: string) => Node} */
  const item = (key, state, href, title, detail) => h('li', { 'data-key': key }, state, h('div', {}, h('a', { href }, title), h('small', { class: 'clamp' }, detail)));
  /** @type {(title: string, page: {items: unknown[], total: number}, items: Node[]) => any} */
  const list = (title, page, items) => page.total > 0 &&
    card(title, page.total > items.length && muted(`${items.length} of ${amount(page.total)}`), h('ul', { class: 'attention' }, items));
  return (awaiting.total > 0 || look.total > 0) && h('div', { class: 'side-by-side', 'data-key': 'attention' },
    list('Awaiting you', awaiting, awaiting.items.map((request) => item(
      request.id, badge('waiting', request.type === 'ask' ? 'Answer' : words(request.type)), (request.kind === 'run' ? toRun : toMonitor)(request.subject),
      request.prompt, joined(`${request.kind} ${request.subject}`, `asked ${ago(between(request.asked_at))}`)))),
    list('Needs a look', look, look.items.map((monitor) => item(
      monitor.id, badge(monitor.attention ?? ''), toWork(monitor) || toMonitor(monitor.id), monitor.name ? `${monitor.name} on ${monitor.host}` : monitor.source,
      why(monitor.reason, monitor.detail)))));
}

/**
 * The filters live in the address.
 * @param {string} view
 * @param {URLSearchParams} query
 */
function toolbar(view, query) {
  const shown = view ? [sources[view]] : Object.values(sources);
  /** @param {Event} event */
  const onchange = ({ target }) => {
    const { name, value } = /** @type {HTMLInputElement} */ (target);
    query.set(name, value.trim());
    for (const page of ['active', 'past']) query.delete(page);
    history.pushState(null, '', toOverview(Object.fromEntries(query)));
    refresh();
  };
  /** @type {(name: string, label: string, options: string[][]) => Node} */
  const select = (name, label, options) => h('label', {}, label, h('select', { name },
    [['', name === 'only' ? 'All' : 'Any'], ...options].map(([value, text]) => h('option', { value, selected: value === query.get(name) }, text))));
  /** @param {string[]} values */
  const options = (values) => [...new Set(values)].map((value) => [value, { cli: 'CLI', api: 'API', github_actions: 'GitHub Actions' }[value] ?? words(value)]);
  return h('div', { class: 'toolbar' },
    h('nav', { class: 'tabs', 'aria-label': 'Kind of work' },
      Object.entries(views).map(([name, label]) => h('a', { href: toOverview({ view: name }), 'aria-current': name === view && 'true' }, label))),
    view !== 'steps' && h('div', { class: 'filters', role: 'search', onchange },
      select('outcome', 'Outcome', options(shown.flatMap((source) => source.outcomes))),
      h('label', {}, 'Host', h('input', { name: 'host', type: 'search', list: 'hosts', placeholder: 'Any', value: query.get('host'), autocomplete: 'off' })),
      select('origin', 'Origin', options(shown.flatMap((source) => source.origins))),
      select('only', 'Show', [['today', 'Ended today'], ...(view === 'monitors' ? [['look', 'Needs a look']] : [])])));
}

/** @param {URLSearchParams} query @param {string} name */
const offsetOf = (query, name) => Math.max(0, Math.trunc(Number(query.get(name))) || 0);

/** @param {string} view @param {URLSearchParams} query @param {AbortSignal} signal */
async function work(view, query, signal) {
  const [outcome, host, origin, only] = ['outcome', 'host', 'origin', 'only'].map((name) => query.get(name) ?? '');
  const filtered = Boolean(outcome || host || origin || only);
  const chosen = Object.entries(sources).filter(([name, source]) =>
    (!view || view === name) && (!outcome || source.outcomes.includes(outcome)) && (!origin || source.origins.includes(origin)));

  /** @param {'active' | 'past'} part */
  const section = async (part) => {
    const offset = view ? offsetOf(query, part) : 0;
    const choice = { past: part === 'past', beside: !view && !origin, look: only === 'look', outcome, host, origin, since: only === 'today' ? midnight() : '', offset, limit: pageSize };
    const pages = only === 'today' && part === 'active' ? [] : await Promise.all(chosen.map(([, source]) => source.load(choice, signal)));
    const total = pages.reduce((sum, page) => sum + page.total, 0);
    const rows = pages.flatMap((page) => page.rows);
    if (!view) rows.sort((a, b) => Date.parse(b.began ?? '9999') - Date.parse(a.began ?? '9999')).splice(pageSize);
    const paging = view
      ? pager({ offset, shown: rows.length, total, size: pageSize }, (next) => toOverview({ ...Object.fromEntries(query), [part]: next }))
      : total > rows.length && h('div', { class: 'pager' }, muted(`The newest ${rows.length}. See all`),
        pages.map((page, i) => page.total > 0 && h('a', { href: toOverview({ ...Object.fromEntries(query), view: chosen[i][0] }) }, plural(page.total, chosen[i][0].slice(0, -1)))));
    const nothing = filtered ? 'None matches these filters.' : { active: 'Nothing is running.', past: 'Nothing has ended yet.' }[part];
    return { total, card: card(words(part), muted(amount(total)), total ? workTable(rows, choice.past) : empty(nothing), paging) };
  };

  const [active, past] = await Promise.all([section('active'), section('past')]);
  if (active.total + past.total > 0) return [only !== 'today' && active.card, past.card];
  if (filtered) return card('No match', null, empty('Nothing matches these filters. ', h('a', { href: toOverview({ view }) }, 'Clear them')));
  return card('Nothing yet', null, empty(`This controller has no ${view || 'jobs, runs or monitors'}. `, {
    runs: h('a', { href: '#/new' }, 'Start a run'),
    monitors: ['Add one with ', code('jobmon monitor add --file FILE')],
  }[view] ?? ['Start a job with ', code('jobmon launch HOST -- COMMAND'), !view && [', or ', h('a', { href: '#/new' }, 'start a run')]], '.'));
}

/** @param {URLSearchParams} query @param {AbortSignal} signal */
async function waitingSteps(query, signal) {
  const offset = offsetOf(query, 'offset');
  /** @type {Api.RunNodes} */
  const { nodes, total } = await get('/nodes', { offset, limit: pageSize }, signal);
  return card('Waiting and quarantined steps', muted(amount(total)),
    total === 0 ? empty('No step of any run waits for you or is quarantined.') : table(['Status', 'Step', 'Host', 'Detail'], nodes.map((node) => ({
      key: `${node.run} ${node.label}`,
      cells: [badge(node.state), [h('a', { href: toRun(node.run) }, node.label), h('small', {}, joined(node.plan, node.run))], node.host, muted(node.detail)],
    })), 'work'),
    pager({ offset, shown: nodes.length, total, size: pageSize }, (next) => toOverview({ view: 'steps', offset: next })));
}
