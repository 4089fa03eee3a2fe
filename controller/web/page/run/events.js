// Reading a run's events.
import { get, path } from '../lib/api.js';

const pageSize = 5000;

/**
 * Gives a function that passes on the events since its last call.
 * @param {string} run
 * @param {AbortSignal} signal
 * @param {(events: Api.StoreEvent[]) => unknown} take
 */
export function eventReader(run, signal, take) {
  let after = 0;
  return async () => {
    for (let more = true; more; ) {
      /** @type {Api.StoreEvent[]} */
      const events = await get(path`/runs/${run}/events`, { after, limit: pageSize }, signal);
      [after, more] = [events.at(-1)?.seq ?? after, events.length === pageSize];
      take(events);
    }
  };
}
