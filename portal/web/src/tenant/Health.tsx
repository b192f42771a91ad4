import type { Tenant, TenantView } from '../api/types';
import { sentence, words } from '../lib/format';
import { isOpen } from '../lib/motion';
import { Badge } from '../ui/Notice';
import { Card } from '../ui/Page';
import { type Stage, Stages } from '../ui/Stages';

import { explain } from './explain';

const PARTS = new Map([
  ['NamespaceReady', 'Namespaces'],
  ['IdentityReady', 'Sign-in'],
  ['StorageReady', 'Buckets'],
  ['DatabaseReady', 'Database'],
  ['SecretAccessReady', 'Secret access'],
  ['ObjectsReady', "Profile's objects"],
]);

const UNUSED = ['NotRequested', 'NotConfigured'];

const partsOf = (tenant: Tenant | null | undefined) =>
  [...PARTS].flatMap(([type, name]) => {
    const condition = tenant?.conditions.find((it) => it.type === type);
    return condition && !UNUSED.includes(condition.reason) ? [{ name, ...condition }] : [];
  });

export function Health({ tenant }: { tenant: Tenant }) {
  const parts = partsOf(tenant);
  // The summary that a tenant's own people may read has no parts.
  if (parts.length === 0) return null;
  return (
    <Card title="Health">
      <ul className="stack tight">
        {parts.map(({ name, status, reason, message }) => {
          const works = status === 'True';
          const isPlain = works && ['Provisioned', 'Granted'].includes(reason);
          const trouble = tenant.phase === 'Degraded' ? 'bad' : 'info';
          return (
            <li key={name}>
              <div className="row apart">
                {name}
                <Badge tone={isPlain ? 'good' : works ? 'neutral' : trouble}>
                  {isPlain ? 'Working' : words(reason)}
                </Badge>
              </div>
              {!isPlain && <p className="muted small">{explain({ reason, message }).problem}</p>}
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

/** Follows a tenant from the stored request until it is ready. */
export function Progress({ view: { tenant, request } }: { view: TenantView }) {
  const isComing = isOpen(request) && ['Create', 'Restore'].includes(request?.kind ?? '');
  if (tenant ? tenant.phase !== 'Provisioning' : !isComing) return null;
  const stages: Stage[] = [
    { name: 'Accepted', state: 'done' },
    { name: 'In the cluster', state: tenant ? 'done' : 'now' },
    ...partsOf(tenant).map(({ name, status }): Stage => ({
      name,
      state: status === 'True' ? 'done' : 'now',
    })),
    { name: tenant?.suspended ? 'Suspended' : 'Ready', state: 'later' },
  ];
  return (
    <Card
      title={tenant?.suspended ? 'Being suspended' : 'Being set up'}
      hint={tenant?.message ? sentence(tenant.message) : 'This page follows along by itself.'}
    >
      <Stages label="Progress" stages={stages} />
    </Card>
  );
}
