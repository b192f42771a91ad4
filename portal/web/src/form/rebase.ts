import type { FieldChange, Spec } from '../api/types';
import { getIn, isRecord } from './paths';

/** Equality that ignores the order of keys. */
export function isSame(a: unknown, b: unknown): boolean {
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => isSame(item, b[index]));
  }
  if (!isRecord(a) || !isRecord(b)) return a === b;
  return Object.keys({ ...a, ...b }).every((key) => isSame(a[key], b[key]));
}

/** What makes an item of a list the same one after an edit. */
function identity(item: unknown) {
  if (!isRecord(item)) return JSON.stringify(item);
  return JSON.stringify([item.name, item.kind, item.type, item.subject, item.role]);
}

/** A list's items by their identity, unless two share one. */
function keyed(list: unknown) {
  const items: unknown[] = Array.isArray(list) ? list : [];
  const map = new Map(items.map((item) => [identity(item), item]));
  return map.size === items.length ? map : undefined;
}

/**
 * Carries her edits of `base` over to `theirs`. Where both changed one value hers is kept, and
 * `clashes` says what it replaces.
 */
export function rebase(base: Spec, mine: Spec, theirs: Spec) {
  const clashes: FieldChange[] = [];

  function merge(field: string, base: unknown, mine: unknown, theirs: unknown): unknown {
    if (isSame(mine, base) || isSame(mine, theirs)) return theirs;
    if (isSame(theirs, base)) return mine;
    // An empty map or list is left out of a spec, but an item that is left out is removed.
    const both = field.endsWith(']') ? [mine, theirs] : [mine, theirs].filter((it) => it != null);
    if (both.every(isRecord)) {
      const keys = new Set(both.flatMap((it) => Object.keys(it)).concat(Object.keys(base ?? {})));
      const entries = [...keys].map((key) => {
        const [b, m, t] = [base, mine, theirs].map((it) => getIn(it, [key]));
        return [key, merge(`${field}.${key}`, b, m, t)] as const;
      });
      return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    }
    const [b, m, t] = [base, mine, theirs].map(keyed);
    if (both.every(Array.isArray) && b && m && t) {
      return [...new Set([...t.keys(), ...m.keys()])]
        .map((key, index) => merge(`${field}[${index}]`, b.get(key), m.get(key), t.get(key)))
        .filter((item) => item !== undefined);
    }
    clashes.push({ field, from: theirs, to: mine });
    return mine;
  }

  return { spec: merge('spec', base, mine, theirs) as Spec, clashes };
}
