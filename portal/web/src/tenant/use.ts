import type { Use } from '../api/types';
import { bytes, plain } from '../lib/format';

const SIZES = /memory|storage$/;

/** A share of a budget comes in thousandths of a core, or as a long number of bytes. */
function amount(resource: string, value: unknown) {
  const text = plain(value);
  if (/^\d+m$/.test(text) && !SIZES.test(resource)) return String(parseInt(text) / 1000);
  const [, digits, suffix = ''] = /^(\d+)(?:([KMGTP])i)?$/.exec(text) ?? [];
  if (!digits || !SIZES.test(resource)) return text;
  return bytes(Number(digits) * 1024 ** (suffix ? 'KMGTP'.indexOf(suffix) + 1 : 0));
}

/** What a chart of one quota key shows. What has not been counted is never called zero. */
export function describeUse({ resource, used, hard, percent, atLeast }: Use) {
  const of = `of ${amount(resource, hard)}`;
  // Something is used of a quota of zero, which gives no percentage.
  if (used != null) return { percent: percent ?? 100, text: `${amount(resource, used)} ${of}` };
  const known = atLeast == null ? 'Unknown,' : `At least ${amount(resource, atLeast)}`;
  return { percent: null, text: `${known} ${of}` };
}
