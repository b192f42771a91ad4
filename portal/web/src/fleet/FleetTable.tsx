import { Link } from 'react-router';
import type { TenantRow } from '../api/types';
import { awaited } from '../deletion/state';
import { bytes, tenantPath } from '../lib/format';
import { PhaseBadge } from '../tenant/status';
import { Time } from '../ui/Time';

export function FleetTable({ rows, showsUsage }: { rows: TenantRow[]; showsUsage: boolean }) {
  return (
    <table className="fleet">
      <thead>
        <tr>
          <th scope="col">Tenant</th>
          <th scope="col">Status</th>
          {['Profile', 'Namespaces', ...(showsUsage ? ['Data'] : []), 'Created'].map((title) => (
            <th key={title} scope="col" className="wide-only">
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row.name} className={attentionClass(row)}>
            <th scope="row">
              <Link className="name-link" to={tenantPath(row.name)}>
                {row.displayName}
              </Link>
              <p className="muted small">
                {[row.name !== row.displayName && row.name, !row.managed && 'read-only']
                  .filter(Boolean)
                  .join(' · ')}
              </p>
            </th>
            <td>
              <PhaseBadge tenant={row} />
              <Why row={row} />
            </td>
            <td className="wide-only">{row.profile}</td>
            <td className="wide-only">{row.namespaces}</td>
            {showsUsage && (
              <td className="wide-only small">
                <Data usage={row.usage} />
              </td>
            )}
            <td className="wide-only muted">{row.created && <Time at={row.created} />}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function attentionClass({ attention }: TenantRow) {
  if (!attention) return undefined;
  return `attention tone-${attention === 'Held' || attention === 'Failing' ? 'bad' : 'warn'}`;
}

function Why({ row }: { row: TenantRow }) {
  const dated = (text: string, at: string) => (
    <p className="why muted small">
      {text} <Time at={at} />.
    </p>
  );
  if (row.deletion === 'Waiting' && row.purgeAfter) {
    return dated('The grace period ends', row.purgeAfter);
  }
  if (row.phase === 'Suspended') return null;
  if (row.phase === 'Ready') return row.suspendAt && dated('It will be suspended', row.suspendAt);
  return <p className="why muted small">{awaited(row)}</p>;
}

function Data({ usage }: { usage: TenantRow['usage'] }) {
  const { storageBytes, databaseBytes } = usage ?? {};
  if (storageBytes == null && databaseBytes == null) {
    return <span className="muted">Not measured</span>;
  }
  const size = (number: number | null | undefined, where: string) =>
    number != null && (
      <p>
        {bytes(number)} <span className="muted">{where}</span>
      </p>
    );
  return (
    <>
      {size(storageBytes, 'in buckets')}
      {size(databaseBytes, 'in the database')}
    </>
  );
}
