// Values in words. What was not measured is "?", as in the status line.

/**
 * At most two units, as in 40s, 12m and 3h05m.
 * @param {number | null | undefined} seconds
 */
export function duration(seconds) {
  if (seconds == null) return '?';
  const whole = Math.max(0, Math.floor(seconds));
  /** @type {(large: number, unit: string, small: number, part: string) => string} */
  const two = (large, unit, small, part) => `${Math.floor(large)}${unit}${small ? String(small).padStart(2, '0') + part : ''}`;
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return two(whole / 60, 'm', whole % 60, 's');
  if (whole < 86400) return two(whole / 3600, 'h', Math.floor(whole / 60) % 60, 'm');
  return two(whole / 86400, 'd', Math.floor(whole / 3600) % 24, 'h');
}

/** @param {number | null | undefined} seconds */
export const ago = (seconds) => (seconds == null ? '?' : duration(seconds) + ' ago');

/**
 * Seconds from one time to another, or to now.
 * @param {string} from
 * @param {string | null} [to]
 */
export const between = (from, to) => ((to ? Date.parse(to) : Date.now()) - Date.parse(from)) / 1000;

/** @param {number} number */
const pad = (number) => String(number).padStart(2, '0');

/**
 * Local time of day.
 * @param {Date} date
 */
export const timeOfDay = (date) => [date.getHours(), date.getMinutes(), date.getSeconds()].map(pad).join(':');

/**
 * Local time, with the date unless it is today.
 * @param {string} text
 */
export function clock(text) {
  const date = new Date(text);
  if (date.toDateString() === new Date().toDateString()) return timeOfDay(date);
  return `${date.getFullYear()}-${pad(date.getMonth() + 1)}-${pad(date.getDate())} ${timeOfDay(date).slice(0, 5)}`;
}

/** @param {number} number */
export const amount = (number) => String(Number(number.toPrecision(12))).replace(/(?<!\.\d*)\B(?=(\d{3})+(?!\d))/g, ',');

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${amount(count)} ${noun}${count === 1 ? '' : 's'}`;

/**
 * Gives "Needs approval" for needs-approval.
 * @param {string} name
 */
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).toLowerCase().replace(/[-_]/g, ' ');

/**
 * Joins the parts that are there.
 * @param {unknown[]} parts
 */
export const joined = (...parts) => parts.filter(Boolean).join(' · ');

/**
 * A reason with its detail, said once.
 * @param {string | null} [reason]
 * @param {string | null} [detail]
 */
export const why = (reason, detail) => (reason && detail && !detail.startsWith(reason) ? `${reason}: ${detail}` : detail ?? reason ?? '');

/**
 * Shows an argument vector so that each argument's bounds are clear.
 * @param {string[]} argv
 */
export const command = (argv) => argv.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');

/**
 * Shows the characters that would hide or reorder text.
 * @param {string} text
 */
export const visible = (text) => text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
