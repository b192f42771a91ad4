import type { Tenant, TenantView } from '../api/types';
import { DeletionPanel } from '../deletion/DeletionPanel';
import { isBeingDeleted } from '../deletion/state';
import { moment, sentence, words } from '../lib/format';
import { isOpen } from '../lib/motion';
import { ButtonLink } from '../ui/Button';
import { Notice } from '../ui/Notice';
import { Card, Facts } from '../ui/Page';
import { Empty, Sentences } from '../ui/States';
import { Budget, Namespaces, Usage } from './Charts';
import { explain } from './explain';
import { Health, Progress } from './Health';
import { RequestNotice } from './RequestNotice';
import { Services } from './Services';
import { useView } from './useView';

export function Overview() {
  const view = useView();
  const { tenant } = view;
  const isDeleting = isBeingDeleted(view);
  return (
    <>
      <RequestNotice request={view.request} />
      {isDeleting && <DeletionPanel view={view} />}
      {!isDeleting && <Progress view={view} />}
      {!tenant && <Absent view={view} />}
      {tenant && !isDeleting && <Troubles tenant={tenant} />}
      {tenant && view.readOnly && (
        <Notice tone="neutral" icon="lock" title="This tenant is read-only here">
          <p>{sentence(view.readOnly)}</p>
        </Notice>
      )}
      {view.unknown.length > 0 && (
        <Notice tone="warn" title="Some of this could not be read">
          <Sentences of={view.unknown} />
        </Notice>
      )}
      {tenant && (
        <div className="columns">
          <div className="stack">
            <Budget tenant={tenant} />
            <Usage tenant={tenant} />
            <Namespaces tenant={tenant} />
            <Services tenant={tenant} />
          </div>
          <div className="stack">
            <Health tenant={tenant} />
            <Details tenant={tenant} />
          </div>
        </div>
      )}
    </>
  );
}

function Troubles({ tenant }: { tenant: Tenant }) {
  // What is merely on its way is shown as progress.
  const blockers =
    tenant.phase === 'Provisioning' ? [] : tenant.blockers.map((it) => ({ ...it, ...explain(it) }));
  return (
    <>
      {blockers.map(({ condition, reason, problem, remedy }) => (
        <Notice
          key={condition + reason + problem}
          tone={tenant.phase === 'Degraded' ? 'bad' : 'warn'}
          title={words(reason)}
        >
          <p>{problem}</p>
          {remedy && (
            <p>
              <strong>What to do:</strong> {remedy}
            </p>
          )}
        </Notice>
      ))}
      {tenant.phase === 'Suspended' && (
        <Notice tone="neutral" icon="pause" title="This tenant is suspended">
          <p>It runs nothing and its credentials do not work. It keeps all of its data.</p>
        </Notice>
      )}
      {!tenant.suspended && tenant.suspendAt && (
        <Notice
          tone={tenant.attention === 'TrialEnding' ? 'warn' : 'info'}
          icon="clock"
          title={`This tenant will be suspended on ${moment(tenant.suspendAt)}`}
        >
          <p>Its pods will stop then, and it will keep its data.</p>
        </Notice>
      )}
    </>
  );
}

function Details({ tenant }: { tenant: Tenant }) {
  const policies = { Delete: 'Its data is destroyed', Retain: 'Its data is kept' };
  return (
    <Card title="Details">
      <Facts
        of={{
          Profile: tenant.profile,
          'Pod Security': tenant.podSecurity,
          'If deleted': tenant.deletionPolicy && policies[tenant.deletionPolicy],
          Protection: tenant.deletionProtection && 'It cannot be deleted',
          'Managed by': tenant.managed ? 'This portal' : (tenant.managedBy ?? 'kubectl or GitOps'),
          Created: tenant.created && moment(tenant.created),
          'Tenant ID': tenant.tenantId && <code>{tenant.tenantId}</code>,
        }}
      />
    </Card>
  );
}

function Absent({ view: { name, request, can } }: { view: TenantView }) {
  if (isOpen(request)) return null;
  if (request?.outcome === 'Failed' && ['Create', 'Update'].includes(request.kind)) {
    const edit = can.edit && (
      <ButtonLink look="primary" to={`/new?from=${name}`}>
        Correct it and try again
      </ButtonLink>
    );
    return (
      <Empty icon="alert" title="This tenant was not created" action={edit}>
        Its settings are still stored.
      </Empty>
    );
  }
  const isKept = request?.kind === 'Retain';
  return (
    <div className="card">
      <Empty
        icon={isKept ? 'archive' : 'trash'}
        title={isKept ? 'This tenant is deleted, and its data is kept' : 'This tenant is gone'}
        action={<ButtonLink to="/deletions">See what is retained</ButtonLink>}
      >
        Its history stays here. Whatever was retained can be restored or purged.
      </Empty>
    </div>
  );
}
