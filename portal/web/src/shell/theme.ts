import { useSyncExternalStore } from 'react';

const KEY = 'tenure.theme';
const system = matchMedia('(prefers-color-scheme: dark)');
const changes = new EventTarget();

export function applyStoredTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? 'system';
}

const isDark = () => (localStorage.getItem(KEY) ?? (system.matches ? 'dark' : '')) === 'dark';

/** Choosing what the system has goes back to following the system. */
export function toggleTheme() {
  const wantsDark = !isDark();
  if (wantsDark === system.matches) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, wantsDark ? 'dark' : 'light');
  applyStoredTheme();
  changes.dispatchEvent(new Event('change'));
}

function subscribe(listener: () => void) {
  const sources: EventTarget[] = [system, changes];
  sources.forEach((it) => it.addEventListener('change', listener));
  return () => sources.forEach((it) => it.removeEventListener('change', listener));
}

export const useIsDark = () => useSyncExternalStore(subscribe, isDark);
