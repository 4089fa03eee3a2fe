// "Needs you": one question at a time, with only the decisions that it allows.
import { act, path } from '../lib/api.js';
import { attempt, confirm } from '../lib/dialog.js';
import { h, slot } from '../lib/dom.js';
import { blaming, field } from '../lib/fields.js';
import { amount, words } from '../lib/format.js';
import { button, card, muted } from '../lib/parts.js';
import { workFacts } from './work.js';

/** A click that was meant for one question must not answer the next. */
const settling = 400;

/** Keeps a question, and what has been typed, for as long as it is open. */
export class Questions {
  element = slot();
  place = muted();
  /** @type {HTMLButtonElement} */
  other = button('Show another', () => this.show(this.open[(this.open.findIndex(({ id }) => id === this.shown) + 1) % this.open.length]), 'small');
  /** @type {Api.RunQuestion[]} */
  open = [];
  shown = '';
  run = '';

  /** @param {Api.RunStatus} run */
  update(run) {
    [this.run, this.open] = [run.id, run.requests];
    if (!this.open.some(({ id }) => id === this.shown)) this.show(this.open[0]);
    this.other.hidden = run.waiting < 2;
    this.place.textContent = run.waiting > 1 ? `${amount(run.waiting - 1)} more waiting` : '';
  }

  /** @param {Api.RunQuestion | undefined} question */
  show(question) {
    const hadFocus = this.element.contains(document.activeElement);
    this.shown = question?.id ?? '';
    this.element.replaceChildren();
    if (!question) return;
    const panel = h('div', { class: 'asking', tabindex: -1 }, card('Needs you', [this.place, this.other], form(this.run, question)));
    this.element.append(panel);
    if (hadFocus) panel.focus();
  }
}

/** @param {string} run @param {Api.RunQuestion} question */
function form(run, question) {
  const failure = slot();
  const value = question.field && field({ ...question.field, name: question.step ?? '', label: 'Your answer' });
  /** @param {string} decision @param {object} terms */
  const send = (decision, terms) => act(path`/runs/${run}/answer`, { request: question.id, decision, ...terms });

  /** @param {string} decision @param {string} text @param {boolean} danger */
  const withNote = (decision, text, danger) => () => {
    const note = field({ name: 'note', type: 'text', label: 'Note' });
    confirm({ title: `${words(decision)}?`, body: [h('p', {}, text), note.element], confirm: words(decision), danger, send: () => send(decision, { note: note.value() }) });
  };
  const edit = () => {
    const argv = field({ name: 'command', type: 'json', label: 'Command', default: JSON.stringify(question.work?.command, null, 1), description: 'The program and its arguments, as a list.' });
    confirm({ title: 'Edit the command', body: argv.element, confirm: 'Run this command', send: async () => send('edit', { command: JSON.parse(argv.value()) }) });
  };
  /** @type {Record<string, () => Node>} */
  const decisions = {
    answer: () => h('button', { class: 'primary' }, 'Answer'),
    approve: () => button('Approve', () => attempt(failure, () => send('approve', {})), 'primary'),
    edit: () => button('Edit', edit),
    'request-changes': () => button('Request changes', withNote('request-changes', 'A new generation repeats the earlier steps, and gets your note.', false)),
    reject: () => button('Reject', withNote('reject', 'The run ends as blocked.', true), 'danger'),
  };
  const choices = h('fieldset', { class: 'controls', disabled: true }, question.decisions.map((decision) => decisions[decision]?.()));
  setTimeout(() => (choices.disabled = false), settling);
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    if (value) attempt(failure, () => send('answer', { value: value.changed() ? value.value() : undefined }), blaming([value]));
  };
  return h('form', { class: 'body stack', novalidate: true, onsubmit },
    h('div', {}, h('p', { class: 'prompt' }, question.prompt), muted(`Step ${question.label}`)),
    question.work && workFacts({ ...question.work, question: undefined }), value?.element, failure, choices);
}
