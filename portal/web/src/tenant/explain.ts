import { sentence } from '../lib/format';

interface Trouble {
  reason: string;
  message?: string | null;
  remedy?: string | null;
}

/**
 * What is wrong, and what to do. A broken rule has both in its message, as
 * `FIELD: RULE; REMEDY (REASON)`. Any other message is left whole.
 */
export function explain({ reason, message, remedy }: Trouble) {
  const text = message ?? '';
  const [, rule, advice] = /^spec\S*: ([^;\n]+); ([^\n]+) \(\w+\)$/.exec(text) ?? [];
  const isRule = rule && advice && !remedy && text.indexOf(`(${reason})`) === text.lastIndexOf('(');
  return isRule
    ? { problem: sentence(rule), remedy: sentence(advice) }
    : { problem: sentence(text), remedy: remedy ? sentence(remedy) : undefined };
}
