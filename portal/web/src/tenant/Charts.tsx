import { useMe } from '../api/queries';
import type { Tenant, Use } from '../api/types';
import { bytes, resourceName, words } from '../lib/format';
import { Icon } from '../ui/Icon';
import { Bar, Gauge } from '../ui/Meter';
import { Badge } from '../ui/Notice';
import { Card } from '../ui/Page';
import { Time } from '../ui/Time';
import { describeUse } from './use';

const chart = (use: Use) => ({ label: resourceName(use.resource), ...describeUse(use) });

export function Budget({ tenant: { budget } }: { tenant: Tenant }) {
  return (
    <Card title="Budget" hint={!!budget?.length && 'What all of its namespaces use together.'}>
      {budget?.length ? (
        <div className="gauges">
          {budget.map((use) => (
            <Gauge key={use.resource} {...chart(use)} />
          ))}
        </div>
      ) : (
        <p className="muted">
          {budget ? 'This tenant has no quota, so nothing limits it.' : 'The budget is not known.'}
        </p>
      )}
    </Card>
  );
}

export function Usage({ tenant }: { tenant: Tenant }) {
  const isMeasured = useMe().data?.install.usage;
  const { usage, services, storageLimitBytes } = tenant;
  const stores = [
    { label: 'Buckets', has: services.storage, size: usage?.storageBytes, max: storageLimitBytes },
    { label: 'Database', has: services.database, size: usage?.databaseBytes, max: null },
  ].filter((it) => it.has ?? it.size != null);
  if (!isMeasured || stores.length === 0) return null;

  const total = stores.reduce((sum, it) => sum + (it.size ?? 0), 0);
  return (
    <Card
      title="Stored data"
      hint={
        usage?.observedAt && (
          <>
            Measured <Time at={usage.observedAt} />.
            {stores.some((it) => !it.max) && ' With no limit, a bar is a share of the total.'}
          </>
        )
      }
    >
      {stores.map(({ label, size, max }) => (
        <Bar
          key={label}
          label={label}
          share={!max}
          percent={size && Math.max(1, Math.floor((size / (max || total)) * 100))}
          text={
            size == null
              ? 'Not measured yet'
              : `${bytes(size)}${max ? ` of ${bytes(max)}` : ', with no limit'}`
          }
        />
      ))}
    </Card>
  );
}

export function Namespaces({ tenant: { shares } }: { tenant: Tenant }) {
  if (shares.length === 0) return null;
  return (
    <Card title="Namespaces" flush>
      <ul className="items">
        {shares.map(({ namespace, origin, left, reason, quota }) => (
          <li key={namespace} className="stack tight">
            <div className="row">
              <Icon name="namespace" />
              <h3>{namespace}</h3>
              {origin === 'Home' && <Badge tone="neutral">Home</Badge>}
              {origin === 'Request' && <Badge tone="neutral">Requested by the team</Badge>}
              {left && <Badge tone="warn">Closed, with its contents kept</Badge>}
              {reason && <Badge tone="bad">{words(reason)}</Badge>}
            </div>
            {/* A single namespace's quota is the budget, which is shown above. */}
            {shares.length > 1 && !!quota?.length && (
              <div className="bars">
                {quota.map((use) => (
                  <Bar key={use.resource} {...chart(use)} />
                ))}
              </div>
            )}
          </li>
        ))}
      </ul>
    </Card>
  );
}
