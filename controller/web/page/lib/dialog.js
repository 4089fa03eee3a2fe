// Asking before a verb is sent.
import { h, patch, slot } from './dom.js';
import { refresh } from './live.js';
import { button, problem } from './parts.js';

/**
 * Runs a form's verb, once at a time, and shows why it failed.
 * @param {HTMLElement} failure
 * @param {() => Promise<unknown>} send
 * @param {(error: unknown) => boolean} [blame] Shows an error on its field, if it has one.
 */
export async function attempt(failure, send, blame) {
  if (failure.ariaBusy === 'true') return;
  failure.ariaBusy = 'true';
  patch(failure);
  try {
    await send();
  } catch (error) {
    if (!blame?.(error)) patch(failure, problem(error));
  }
  failure.ariaBusy = null;
  refresh();
}

/**
 * Opens a dialog that stays until its verb has worked or the person leaves it.
 * @param {{title: string, body: any, confirm: string, danger?: boolean, send: () => Promise<unknown>, blame?: (error: unknown) => boolean}} ask
 */
export function confirm({ title, body, confirm, danger, send, blame }) {
  const failure = slot();
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    attempt(failure, () => send().then(() => dialog.close()), blame);
  };
  /** @type {HTMLDialogElement} */
  const dialog = h('dialog', { 'aria-label': title, onclose: () => dialog.remove() },
    h('form', { class: 'stack', novalidate: true, onsubmit },
      h('h2', {}, title), body, failure,
      h('div', { class: 'controls' }, button('Go back', () => dialog.close()), h('button', { class: danger ? 'danger solid' : 'primary' }, confirm))));
  document.body.append(dialog);
  dialog.showModal();
}
