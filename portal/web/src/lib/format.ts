export const count = (number: number, one: string, many = `${one}s`) =>
  `${number.toLocaleString('en')} ${number === 1 ? one : many}`;

export const list = (items: string[]) => new Intl.ListFormat('en-GB').format(items);

/** Tenure's messages are clauses. One that begins with a field or a command keeps its case. */
export function sentence(clause: string) {
  const text = clause
    .trim()
    .replace(/^(?!kubectl)[a-z](?=[a-z]*[ ,])/, (first) => first.toUpperCase());
  return text === '' || /[.!?]$/.test(text) ? text : `${text}.`;
}

/** `ProfileNotFound` as "Profile not found". */
export const words = (reason: string) =>
  reason.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

export function bytes(size: number) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  return `${Number((size / 1024 ** power).toFixed(1))} ${units[power] ?? ''}`;
}

/** Whole days, hours, minutes and seconds. */
export function splitSeconds(total: number) {
  const seconds = Math.max(0, Math.floor(total));
  return [
    { unit: 'day', value: Math.floor(seconds / 86_400) },
    { unit: 'hour', value: Math.floor(seconds / 3_600) % 24 },
    { unit: 'minute', value: Math.floor(seconds / 60) % 60 },
    { unit: 'second', value: seconds % 60 },
  ];
}

/** A span in its largest unit and the next, such as "2 days 4 hours". */
export function span(seconds: number, units = 2) {
  const parts = splitSeconds(seconds);
  const first = parts.findIndex((it) => it.value > 0);
  if (first < 0) return '0 seconds';
  const shown = parts.slice(first, first + units).filter((it) => it.value > 0);
  return shown.map((it) => count(it.value, it.unit)).join(' ');
}

/** A profile's grace period, such as `1h30m`, in seconds. */
export function parseSpan(text: string) {
  const part = (unit: string) => Number(new RegExp(`(\\d+)${unit}`).exec(text)?.[1] ?? 0);
  return part('h') * 3_600 + part('m') * 60 + part('s');
}

export function relative(time: string, now: number) {
  const seconds = (Date.parse(time) - now) / 1000;
  if (seconds > 0) return seconds < 60 ? 'in under a minute' : `in ${span(seconds)}`;
  return seconds > -60 ? 'just now' : `${span(-seconds, 1)} ago`;
}

export const moment = (time: string) =>
  new Date(time).toLocaleString(undefined, {
    year: 'numeric',
    month: 'short',
    day: 'numeric',
    hour: '2-digit',
    minute: '2-digit',
    timeZoneName: 'short',
  });

/** A time as `<input type="datetime-local">` holds it. */
export function toLocalInput(time: string | null | undefined) {
  if (!time) return '';
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function fromLocalInput(text: string) {
  const date = new Date(text);
  return Number.isNaN(date.getTime()) ? undefined : date.toISOString().replace(/\.\d+Z$/, 'Z');
}

/** Any value of a spec, on one line. */
export function plain(value: unknown): string {
  if (Array.isArray(value)) return value.map(plain).join('; ');
  if (typeof value !== 'object' || value === null) return String(value);
  const entry = ([key, it]: [string, unknown]) =>
    typeof it === 'object' ? `${key}: {${plain(it)}}` : `${key}: ${plain(it)}`;
  return Object.entries(value).map(entry).join(', ');
}

const RESOURCES = new Map([
  ['requests.cpu', 'CPU requested'],
  ['limits.cpu', 'CPU limit'],
  ['requests.memory', 'Memory requested'],
  ['limits.memory', 'Memory limit'],
  ['requests.storage', 'Volume space'],
  ['requests.nvidia.com/gpu', 'GPUs'],
  ['persistentvolumeclaims', 'Volumes'],
  ['pods', 'Pods'],
]);

export const resourceName = (key: string) => RESOURCES.get(key) ?? key;

export const tenantPath = (name: string, page = '') =>
  `/tenants/${encodeURIComponent(name)}${page && `/${page}`}`;
