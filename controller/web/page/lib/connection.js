// The token, whether it is safe to send it, and whether the server is there.

/** @typedef {'live' | 'lost' | 'refused'} State */

/** A server that hangs closes no connection, so a page in sight asks this often. */
const askEvery = 1000;
/** A server that takes this long counts as lost, though its answer is still awaited. */
const lateAfter = 3000;
const giveUpAfter = 10_000;

const given = new URLSearchParams(location.search).get('token');
if (given) {
  // Unlike a cookie, this storage belongs to one port.
  localStorage.setItem('token', given);
  history.replaceState(null, '', location.pathname + location.hash);
}

export const token = () => localStorage.getItem('token') ?? '';

/** @type {State} */
let state = 'live';
/** Whether the token is held back. */
let doubted = false;
const answers = new EventTarget();
/** @type {Promise<State> | undefined} */
let asking;
/** The address that the server listened on at first, so that no other can answer for it. */
let address = '';

/** @param {(state: State) => void} listener */
export function onConnection(listener) {
  answers.addEventListener('answer', () => listener(state));
  listener(state);
}

/** Resolves once the token may be sent. */
export async function trusted() {
  while (doubted) await new Promise((resolve) => answers.addEventListener('answer', resolve, { once: true }));
}

/** @param {number} milliseconds @returns {Promise<void>} */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {ArrayBuffer | Uint8Array} bytes */
const hex = (bytes) => [...new Uint8Array(bytes)].map((byte) => byte.toString(16).padStart(2, '0')).join('');

/**
 * Has the server prove that it knows the token.
 * @returns {Promise<State>}
 */
async function challenge() {
  const text = new TextEncoder();
  const nonce = hex(crypto.getRandomValues(new Uint8Array(16)));
  const limit = new AbortController();
  setTimeout(() => limit.abort(), giveUpAfter);
  const response = await fetch('proof?challenge=' + nonce, { signal: limit.signal }).catch(() => null);
  if (!response || response.status >= 500) return 'lost';
  try {
    const answer = await response.json();
    const key = await crypto.subtle.importKey('raw', text.encode(token()), { name: 'HMAC', hash: 'SHA-256' }, false, ['sign']);
    const wanted = await crypto.subtle.sign('HMAC', key, text.encode(`proof ${address || answer.address} ${nonce}`));
    if (answer.proof !== hex(wanted)) return 'refused';
    address = answer.address;
    return 'live';
  } catch {
    return 'refused';
  }
}

/** @param {State} found */
function become(found) {
  [state, doubted] = [found, found !== 'live'];
  answers.dispatchEvent(new Event('answer'));
}

/** Challenges the server now, one challenge at a time. */
export function check() {
  return (asking ??= (async () => {
    const late = setTimeout(() => become('lost'), lateAfter);
    const found = await challenge();
    clearTimeout(late);
    asking = undefined;
    become(found);
    return found;
  })());
}

/** Holds the token back until the server has proved itself. Anyone may have taken its port. */
export function doubt() {
  doubted = true;
  check();
}

check();
setInterval(() => document.hidden || check(), askEvery);

// A hidden page would not see its server go.
document.addEventListener('visibilitychange', () => document.hidden || doubt());
