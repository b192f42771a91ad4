import { useNow } from '../lib/clock';
import { span, splitSeconds } from '../lib/format';

const useSecondsUntil = (time: string) => Math.ceil((Date.parse(time) - useNow(500)) / 1000);

export function Countdown({ until }: { until: string }) {
  const seconds = useSecondsUntil(until);
  return (
    <div className="countdown" role="timer" aria-label="Time left to undo">
      {splitSeconds(seconds)
        .slice(seconds < 86_400 ? 1 : 0)
        .map(({ unit, value }) => (
          <span key={unit}>
            <strong>{String(value).padStart(2, '0')}</strong> {value === 1 ? unit : `${unit}s`}{' '}
          </span>
        ))}
    </div>
  );
}

export function TimeLeft({ until }: { until: string }) {
  const seconds = useSecondsUntil(until);
  return (
    <span className="ticking" role="timer">
      {seconds > 0 ? `${span(seconds, 3)} left to undo.` : 'The grace period is over.'}
    </span>
  );
}
