import { useSyncExternalStore } from 'react';

let message = '';
let timer: ReturnType<typeof setTimeout> | undefined;
const listeners = new Set<() => void>();

/** Says that something worked, to screen readers too. It outlives the page that said it. */
export function toast(text: string) {
  message = text;
  clearTimeout(timer);
  if (text) timer = setTimeout(() => toast(''), 8_000);
  listeners.forEach((listener) => listener());
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useToast = () => useSyncExternalStore(subscribe, () => message);
