// The token, and whether it is safe to send it.

/** @typedef {'live' | 'lost' | 'refused'} State */

const given = new URLSearchParams(location.search).get('token');
if (given) {
  // Unlike a cookie, this storage belongs to one port.
  localStorage.setItem('token', given);
  history.replaceState(null, '', location.pathname + location.hash);
}

export const token = () => localStorage.getItem('token') ?? '';

/** @type {State} */
let state = 'live';
/** @type {((state: State) => void)[]} */
const listeners = [];
/** @type {Promise<void> | undefined} */
let checking;
/** The address that the server listened on at first, so that no other can answer for it. */
let address = '';

/** @param {(state: State) => void} listener */
export function onConnection(listener) {
  listeners.push(listener);
  listener(state);
}

export const isLive = () => state === 'live';

/** Resolves once the token may be sent. */
export const trusted = async () => checking;

/** @param {number} milliseconds @returns {Promise<void>} */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {ArrayBuffer} bytes */
const hex = (bytes) => [...new Uint8Array(bytes)].map((byte) => byte.toString(16).padStart(2, '0')).join('');

/**
 * Has the server prove that it knows the token.
 * @returns {Promise<State>}
 */
async function challenge() {
  const text = new TextEncoder();
  const nonce = hex(crypto.getRandomValues(new Uint8Array(16)));
  const limit = new AbortController();
  setTimeout(() => limit.abort(), 5000);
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

/** Holds the token back until the server has proved itself. Anyone may have taken its port. */
export function doubt() {
  checking ??= (async () => {
    for (let pause = 250; ; pause = Math.min(2 * pause, 2000)) {
      const found = await challenge();
      if (found !== state) {
        state = found;
        for (const listener of listeners) listener(state);
      }
      if (state === 'live') break;
      await sleep(pause);
    }
    checking = undefined;
  })();
}

challenge();

// A hidden page has no stream open, and so would not see its server go.
document.addEventListener('visibilitychange', () => document.hidden || doubt());
