// A fitting control for each type of value. The server alone checks values.
import { ApiError } from './api.js';
import { h, patch } from './dom.js';

/**
 * @typedef {object} Spec
 * @property {string} name
 * @property {string} [label] The name, if left out.
 * @property {string} [type] A plan's type of input, or "text" for several lines.
 * @property {string[]} [options] An enum's values, or suggestions.
 * @property {string} [default]
 * @property {string} [placeholder]
 * @property {boolean} [required]
 * @property {string} [description]
 */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {HTMLElement} element
 * @property {() => string} value As it would be typed.
 * @property {() => boolean} changed Whether the person has given a value.
 * @property {(reason: string) => void} mark Shows an error, or for "" none.
 * @property {() => void} focus
 */

/** @type {Record<string, string>} */
const hints = {
  host: 'One host: a name, user@name or a URL.',
  hosts: 'Hosts or @groups, with commas between.',
  file: 'A path on the machine that runs jobmon.',
  secret: 'Say where the secret is kept. Never type the secret itself.',
  json: 'Any JSON value.',
};

/** @type {Record<string, [string, string]>} */
const secretPlaces = { env: ['Variable', 'NAME'], file: ['File', 'path'], keychain: ['Keychain', 'service/account'] };

let serial = 0;

/** @param {Spec} spec @param {Record<string, any>} common @returns {{input: HTMLElement, parts?: any, value: () => string}} */
function control(spec, common) {
  const initial = spec.default ?? '';
  if (spec.type === 'boolean') {
    const input = h('input', { ...common, type: 'checkbox', checked: initial.toLowerCase() === 'true' });
    return { input, value: () => String(input.checked) };
  }
  if (spec.type === 'enum') {
    const input = h('select', common, !initial && h('option', { value: '' }, 'Choose…'),
      spec.options?.map((option) => h('option', { value: option, selected: option === initial }, option)));
    return { input, value: () => input.value };
  }
  const typed = { ...common, placeholder: spec.placeholder, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false' };
  if (spec.type === 'json' || spec.type === 'text' || initial.includes('\n')) {
    const input = h('textarea', { ...typed, rows: Math.min(12, Math.max(3, initial.split('\n').length)), class: spec.type === 'json' && 'mono' }, initial);
    return { input, value: () => input.value };
  }
  if (spec.type === 'secret') {
    const scheme = initial.split(':')[0] || 'env';
    const input = h('input', { ...typed, value: initial.slice(scheme.length + 1), placeholder: secretPlaces[scheme]?.[1] });
    /** @type {HTMLSelectElement} */
    const place = h('select', { 'aria-label': `Where ${spec.name} is kept`, onchange: () => (input.placeholder = secretPlaces[place.value][1]) },
      Object.entries(secretPlaces).map(([value, [label]]) => h('option', { value, selected: value === scheme }, label)));
    return { input, parts: h('div', { class: 'pair' }, place, input), value: () => input.value && `${place.value}:${input.value}` };
  }
  const list = spec.options && h('datalist', { id: common.id + '-list' }, spec.options.map((value) => h('option', { value })));
  const input = h('input', { ...typed, value: initial, list: list?.id, inputmode: spec.type === 'number' && 'decimal' });
  return { input, parts: [input, list], value: () => input.value };
}

/** @param {Spec} spec @returns {Field} */
export function field(spec) {
  const id = `field-${++serial}`;
  const { input, parts, value } = control(spec, { id, name: spec.name, 'aria-required': spec.required && 'true', 'aria-describedby': `${id}-help ${id}-error` });
  const first = value();
  const label = h('label', { for: id }, spec.label ?? spec.name, spec.required && h('span', { class: 'required' }, 'required'));
  const error = h('p', { class: 'error', id: id + '-error', role: 'alert' });
  /** @param {string} reason */
  const mark = (reason) => {
    input.setAttribute('aria-invalid', String(reason !== ''));
    patch(error, reason && `✕ ${reason}`);
  };
  const element = h('div', { class: 'field', oninput: () => mark('') },
    spec.type === 'boolean' ? h('div', { class: 'check' }, input, label) : [label, parts ?? input],
    h('p', { class: 'help', id: id + '-help' }, [spec.description, hints[spec.type ?? '']].filter(Boolean).join(' ')), error);
  // A box that is not ticked is an answer too.
  const changed = () => value() !== first || (spec.type === 'boolean' && spec.default === undefined);
  const focus = () => {
    input.closest('details')?.setAttribute('open', '');
    input.focus();
  };
  return { name: spec.name, element, value, changed, mark, focus };
}

/**
 * The values that were given, so that a default stays one.
 * @param {Field[]} fields
 */
export const given = (fields) => Object.fromEntries(fields.filter((f) => f.changed()).map((f) => [f.name, f.value()]));

/**
 * The field that an error is about.
 * @param {unknown} error
 * @param {Field[]} inputs
 * @param {Field[]} limits
 */
export function culprit(error, inputs, limits) {
  const fault = error instanceof ApiError && error.report.input_validation;
  const at = fault && (fault.kind === 'limit' ? limits : inputs).find((f) => f.name === fault.field);
  return at ? { field: /** @type {Field} */ (at), reason: String(fault.reason) } : null;
}

/**
 * Puts an error on its field, and reports whether it has one.
 * @param {Field[]} inputs
 * @param {Field[]} [limits]
 */
export const blaming = (inputs, limits = []) => (/** @type {unknown} */ error) => {
  const found = culprit(error, inputs, limits);
  found?.field.mark(found.reason);
  found?.field.focus();
  return found !== null;
};
