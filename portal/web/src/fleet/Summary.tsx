import { Link, useSearchParams } from 'react-router';
import type { Phase } from '../api/types';
import { PHASES } from '../tenant/status';
import { Icon } from '../ui/Icon';

interface Counts {
  all: number;
  attention: number;
  phases: Partial<Record<Phase, number>>;
}

const SHOWN = ['Ready', 'Suspended', 'Terminating'] as const;

export function Summary({ counts }: { counts: Counts }) {
  const current = useSearchParams()[0].get('status') ?? '';
  const tiles = [
    { status: '', label: 'All tenants', tone: 'info', icon: 'grid', count: counts.all },
    {
      status: 'attention',
      label: 'Need attention',
      tone: 'bad',
      icon: 'alert',
      count: counts.attention,
    },
    ...SHOWN.map((phase) => ({
      status: phase,
      ...PHASES[phase],
      count: counts.phases[phase] ?? 0,
    })),
  ] as const;
  return (
    <nav className="summary" aria-label="Summary">
      {tiles.map(({ status, label, tone, icon, count }) => (
        <Link
          key={status}
          className="card"
          to={status ? `?status=${status}` : '/tenants'}
          aria-current={status === current || undefined}
        >
          <strong>{count.toLocaleString('en')}</strong>
          <span className={`tile tone-${count > 0 ? tone : 'neutral'}`}>
            <Icon name={icon} />
          </span>
          <span className="label">{label}</span>
        </Link>
      ))}
    </nav>
  );
}
