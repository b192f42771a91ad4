import { useState } from 'react';
import { Navigate, useNavigate } from 'react-router';
import { useTenantOnce } from '../api/queries';
import type { TenantView } from '../api/types';
import { writes } from '../api/writes';
import { sentence, span, tenantPath } from '../lib/format';
import { Plan } from '../plan/Plan';
import { usePlannedWrite } from '../plan/usePlannedWrite';
import { useName } from '../tenant/useView';
import { Button, ButtonLink } from '../ui/Button';
import { Choices, TypeTheName } from '../ui/Fields';
import { Notice } from '../ui/Notice';
import { Card, Page } from '../ui/Page';
import { Empty, Forbidden, Loaded, Refusal } from '../ui/States';
import { isBeingDeleted } from './state';

export function DeletePage() {
  const name = useName();
  const query = useTenantOnce(name);
  return (
    <Page
      title={`Delete ${name}`}
      trail={[
        { label: 'Tenants', to: '/tenants' },
        { label: query.data?.tenant?.displayName ?? name, to: tenantPath(name) },
      ]}
    >
      <Loaded query={query} what="the tenant">
        {(view) => {
          if (!view.tenant || isBeingDeleted(view))
            return <Navigate to={tenantPath(name)} replace />;
          if (view.readOnly) {
            return (
              <Empty icon="lock" title="This tenant cannot be deleted here">
                {sentence(view.readOnly)}
              </Empty>
            );
          }
          if (!view.can.delete) return <Forbidden>You may not delete this tenant.</Forbidden>;
          if (view.tenant.deletionProtection) {
            const edit = view.can.edit && (
              <ButtonLink to={tenantPath(name, 'edit?step=safeguards')}>
                Edit its safeguards
              </ButtonLink>
            );
            return (
              <Empty icon="lock" title="This tenant is protected from deletion" action={edit}>
                Turn its protection off first, as a change of its own.
              </Empty>
            );
          }
          return <DeleteForm view={view} />;
        }}
      </Loaded>
    </Page>
  );
}

type Action = 'Delete' | 'Retain';

const CHOICES: { value: Action; label: string; hint: string }[] = [
  {
    value: 'Delete',
    label: 'Destroy the data',
    hint: 'After the grace period, it is gone for good.',
  },
  {
    value: 'Retain',
    label: 'Keep the data',
    hint: 'Only access ends. You can restore or purge it at any time.',
  },
];

function DeleteForm({ view: { name, tenant } }: { view: TenantView }) {
  const navigate = useNavigate();
  const [action, setAction] = useState<Action>('Delete');
  const [typed, setTyped] = useState('');
  const { plan, write, isReady } = usePlannedWrite(
    name,
    { action },
    (etag) => (action === 'Delete' ? writes.delete(name, etag, typed) : writes.retain(name, etag)),
    () => void navigate(tenantPath(name), { replace: true }),
  );
  const isKeptByPolicy = tenant?.deletionPolicy === 'Retain';
  const keeps = isKeptByPolicy || action === 'Retain';
  const grace = plan.data?.gracePeriodSeconds;

  return (
    <div className="columns">
      <div className="stack">
        <Card title="What should become of its data?">
          {isKeptByPolicy ? (
            <p>This tenant is set to keep its data. To destroy that too, purge it afterwards.</p>
          ) : (
            <Choices
              legend="Its namespaces, volumes, buckets and database"
              value={action}
              onChange={setAction}
              options={CHOICES}
            />
          )}
        </Card>
        <Card title="What will happen">
          <Plan query={plan} />
        </Card>
      </div>
      <form
        className="confirm-column"
        onSubmit={(event) => {
          event.preventDefault();
          write.mutate();
        }}
      >
        <Card title="Confirm">
          {grace != null && <Grace seconds={grace} keeps={keeps} />}
          <TypeTheName name={name} value={typed} onChange={setTyped} />
          <Refusal error={write.error} />
          <Button
            type="submit"
            look="danger"
            icon={keeps ? 'archive' : 'trash'}
            disabled={!isReady || typed !== name}
            busy={write.isPending}
          >
            {keeps ? 'Delete, and keep the data' : 'Delete this tenant'}
          </Button>
          <ButtonLink to={tenantPath(name)}>Cancel</ButtonLink>
        </Card>
      </form>
    </div>
  );
}

function Grace({ seconds, keeps }: { seconds: number; keeps: boolean }) {
  const isShort = seconds < 600 && !keeps;
  const title =
    seconds === 0
      ? 'There is no grace period'
      : `You have ${isShort ? 'only ' : ''}${span(seconds)} to undo this`;
  return (
    <Notice tone={isShort ? 'warn' : 'info'} icon="clock" title={title}>
      <p>
        {seconds > 0 && 'Until then the tenant keeps running, but starts no new workloads. '}
        {isShort && 'If you are in any doubt, keep the data.'}
      </p>
    </Notice>
  );
}
