import { useEffect, useRef } from 'react';
import { useNavigate, useSearchParams } from 'react-router';
import { PHASES } from '../tenant/status';
import { Icon } from '../ui/Icon';
import { withParam } from './filter';

export function Filters() {
  const [params] = useSearchParams();
  const navigate = useNavigate();
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  const search = params.get('search') ?? '';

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
    <div className="filters" role="search">
      <div className="search">
        <Icon name="search" />
        <input
          ref={input}
          type="search"
          aria-label="Search tenants"
          placeholder="Search"
          onChange={(event) => searchSoon(event.target.value)}
        />
      </div>
      <select
        aria-label="Status"
        value={params.get('status') ?? ''}
        onChange={(event) => void navigate(withParam(params, 'status', event.target.value))}
      >
        <option value="">Any status</option>
        <option value="attention">Needs attention</option>
        {Object.entries(PHASES).map(([phase, { label }]) => (
          <option key={phase} value={phase}>
            {label}
          </option>
        ))}
      </select>
    </div>
  );
}
