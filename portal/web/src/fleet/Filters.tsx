import { useNavigate, useSearchParams } from 'react-router';
import { withParam } from '../lib/address';
import { PHASES } from '../tenant/status';
import { SearchBox } from '../ui/SearchBox';

export function Filters() {
  const [params] = useSearchParams();
  const navigate = useNavigate();
  return (
    <div className="filters" role="search">
      <SearchBox label="Search tenants" />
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
