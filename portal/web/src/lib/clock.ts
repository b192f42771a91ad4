import { useEffect, useState } from 'react';

let skew = 0;

/** A countdown must follow the server's clock. The header is in whole seconds, hence the slack. */
export function noteServerTime(header: string | null) {
  const difference = Date.parse(header ?? '') - Date.now();
  if (!Number.isNaN(difference)) skew = Math.abs(difference) > 5_000 ? difference : 0;
}

export const now = () => Date.now() + skew;

export function useNow(everyMilliseconds: number) {
  const [time, setTime] = useState(now);
  useEffect(() => {
    const timer = setInterval(() => setTime(now()), everyMilliseconds);
    return () => clearInterval(timer);
  }, [everyMilliseconds]);
  return time;
}
