import { useNow } from '../lib/clock';
import { moment, relative } from '../lib/format';

export function Time({ at }: { at: string }) {
  // The ticking clock lags, so what has just happened would seem to be still to come.
  const now = useNow(15_000);
  const isFresh = Math.abs(Date.parse(at) - now) < 20_000;
  return (
    <time dateTime={at} title={moment(at)}>
      {isFresh ? 'just now' : relative(at, now)}
    </time>
  );
}
