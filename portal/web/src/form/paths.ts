/** A place in a spec. */
export type Path = (string | number)[];

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export function getIn(value: unknown, [key, ...rest]: Path): unknown {
  if (key === undefined) return value;
  if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined;
  return getIn((value as Record<string | number, unknown>)[key], rest);
}

const isEmpty = (value: unknown) =>
  value === undefined || (typeof value === 'object' && !Object.keys(value ?? {}).length);

/**
 * A copy with one place changed, so that fields which the form does not know stay as they are.
 * `undefined` removes the field or the item, and with it whatever that leaves empty.
 */
export function setIn(value: unknown, [key, ...rest]: Path, to: unknown): unknown {
  if (key === undefined) return to;
  const inner = setIn(getIn(value, [key]), rest, to);
  if (typeof key === 'number') {
    const items: unknown[] = Array.isArray(value) ? value : [];
    return inner === undefined ? items.toSpliced(key, 1) : items.toSpliced(key, 1, inner);
  }
  const all = Object.entries({ ...(isRecord(value) ? value : {}), [key]: inner });
  return Object.fromEntries(all.filter(([it]) => it !== key || !isEmpty(inner)));
}

/** The place as a violation names it, such as `spec.quota.hard[requests.cpu]`. */
export const fieldOf = (path: Path) =>
  path.reduce<string>(
    (field, key, index) =>
      typeof key === 'number' || path[index - 1] === 'hard'
        ? `${field}[${key}]`
        : `${field}.${key}`,
    'spec',
  );
