// Calls and event streams of the HTTP API.
import { check, doubt, sleep, token, trusted } from './connection.js';

/** @typedef {Record<string, string | number | boolean | string[] | null | undefined>} Query */

/** An error as the server reported it. */
export class ApiError extends Error {
  /** @param {Api.ErrorReport} report */
  constructor(report) {
    super(report.host ? `${report.host}: ${report.error}` : report.error);
    this.report = report;
  }
}

/**
 * A template tag that keeps each value within its part of a path.
 * @param {TemplateStringsArray} text
 * @param {string[]} values
 */
export const path = (text, ...values) => String.raw(text, ...values.map(encodeURIComponent));

/**
 * Leaves out what is empty.
 * @param {string} base
 * @param {Query} query
 */
export function withQuery(base, query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().filter(Boolean).map((item) => [name, String(item)]));
  return pairs.length ? `${base}?${new URLSearchParams(pairs)}` : base;
}

/** @param {string} url @param {RequestInit} init @param {Record<string, string>} [headers] */
async function send(url, init, headers) {
  await trusted();
  const response = await fetch('api' + url, { ...init, headers: { ...headers, Authorization: 'Bearer ' + token() } });
  if (response.status === 401) doubt();
  if (!response.ok) throw new ApiError(await response.json());
  return response;
}

/**
 * Repeats a reading across lost connections.
 * @template T
 * @param {() => Promise<T>} read
 * @param {AbortSignal} signal
 */
async function outlast(read, signal) {
  for (;;) {
    try {
      return await read();
    } catch (error) {
      if (error instanceof ApiError || signal.aborted) throw error;
      doubt();
      await sleep(250);
    }
  }
}

/** @param {string} url @param {Query} query @param {AbortSignal} signal @returns {Promise<any>} */
export function get(url, query, signal) {
  return outlast(async () => (await send(withQuery(url, query), { signal })).json(), signal);
}

/** @param {string} url @param {Query} query @param {AbortSignal} signal @returns {Promise<{items: any[], total: number}>} */
export function list(url, query, signal) {
  return outlast(async () => {
    const response = await send(withQuery(url, query), { signal });
    return { items: await response.json(), total: Number(response.headers.get('X-Total-Count')) };
  }, signal);
}

/**
 * Sends a verb once, and never keeps it for later.
 * @param {string} url
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function act(url, body, method = 'POST') {
  if ((await check()) !== 'live') throw new Error('jobmon cannot be reached, so nothing was sent');
  try {
    return await (await send(url, { method, body: JSON.stringify(body) }, { 'Content-Type': 'application/json' })).json();
  } catch (error) {
    if (error instanceof ApiError) throw error;
    doubt();
    throw new Error('the connection was lost, and jobmon may or may not have done this; look before you repeat it');
  }
}

/**
 * Has the browser save a reply as a file. A plain link would need the token in
 * its address, which browsers attach to the saved file.
 * @param {string} url
 * @param {Query} query
 * @param {string} name
 */
export async function download(url, query, name) {
  const href = URL.createObjectURL(await (await send(withQuery(url, query), {})).blob());
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** The server speaks at least every 10 s. */
const silence = 25_000;

/**
 * Passes on a stream's events until its "end", each once, across lost
 * connections. A browser has few connections to share, so a hidden page has none.
 * @param {string} url
 * @param {Query} query
 * @param {AbortSignal} signal
 * @param {(name: string, data: any) => void} emit
 */
export function stream(url, query, signal, emit) {
  let lastId = '';
  return outlast(async () => {
    while (document.hidden) await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true }));
    signal.throwIfAborted();
    const attempt = new AbortController();
    const cut = () => attempt.abort();
    signal.addEventListener('abort', cut, { signal: attempt.signal });
    document.addEventListener('visibilitychange', cut, { signal: attempt.signal });
    let watchdog = setTimeout(cut, silence);
    try {
      const response = await send(withQuery(url, query), { signal: attempt.signal }, lastId ? { 'Last-Event-ID': lastId } : {});
      for await (const block of blocks(response)) {
        clearTimeout(watchdog);
        watchdog = setTimeout(cut, silence);
        const fields = Object.fromEntries(block.split('\n').map((line) => [line.slice(0, line.indexOf(':')), line.slice(line.indexOf(':') + 2)]));
        if (!fields.event) continue;
        if (fields.event === 'error') throw new ApiError(JSON.parse(fields.data));
        lastId = fields.id ?? lastId;
        emit(fields.event, JSON.parse(fields.data));
        if (fields.event === 'end') return;
      }
      throw new Error('the stream was cut');
    } finally {
      clearTimeout(watchdog);
      cut();
    }
  }, signal);
}

/**
 * Yields each whole event, and an empty one for any other sign of life.
 * @param {Response} response
 */
async function* blocks(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const whole = part.value.includes('\n') ? (rest + part.value).split('\n\n') : ['', rest + part.value];
    rest = whole.pop() ?? '';
    yield* whole;
  }
}
