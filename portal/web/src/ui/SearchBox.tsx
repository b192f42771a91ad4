import { useEffect, useRef } from 'react';
import { useNavigate, useSearchParams } from 'react-router';
import { withParam } from '../lib/address';
import { Icon } from './Icon';

/** Edits `search` in the address. */
export function SearchBox({ label }: { label: string }) {
  const search = useSearchParams()[0].get('search') ?? '';
  const navigate = useNavigate();
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);

  // The address follows the box after a pause. The box follows the address when a link changes it.
  useEffect(() => {
    if (input.current && timer.current === undefined) input.current.value = search;
  }, [search]);
  useEffect(() => () => clearTimeout(timer.current), []);
  const searchSoon = (text: string) => {
    clearTimeout(timer.current);
    timer.current = setTimeout(() => {
      timer.current = undefined;
      const to = withParam(new URLSearchParams(location.search), 'search', text);
      void navigate(to, { replace: true, flushSync: true });
    }, 250);
  };

  return (
    <div className="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder="Search"
        onChange={(event) => searchSoon(event.target.value)}
      />
    </div>
  );
}
