import { useState } from 'react';
import { useNavigate } from 'react-router';
import { statusOf } from '../api/client';
import { useMe, useTenantOnce } from '../api/queries';
import type { FieldChange, Me, Spec, TenantView } from '../api/types';
import { useWrite, writes } from '../api/writes';
import { isBeingDeleted } from '../deletion/state';
import { sentence, tenantPath } from '../lib/format';
import { Changes } from '../plan/Changes';
import { useName } from '../tenant/useView';
import { Button } from '../ui/Button';
import { Notice } from '../ui/Notice';
import { Page } from '../ui/Page';
import { Empty, Forbidden, Loaded, Refusal } from '../ui/States';
import { toast } from '../ui/toasts';
import { LeaveGuard, SAVED } from './LeaveGuard';
import { isSame, rebase } from './rebase';
import { TenantForm } from './TenantForm';

export function EditPage() {
  const name = useName();
  const me = useMe().data;
  const query = useTenantOnce(name);
  return (
    <Page
      title={`Edit ${name}`}
      trail={[
        { label: 'Tenants', to: '/tenants' },
        { label: query.data?.tenant?.displayName ?? name, to: tenantPath(name) },
      ]}
    >
      <Loaded query={query} what="the tenant">
        {(view) =>
          me && <Gate key={name} me={me} view={view} reread={() => void query.refetch()} />
        }
      </Loaded>
    </Page>
  );
}

interface Props {
  me: Me;
  view: TenantView;

  reread: () => void;
}

function Gate(props: Props) {
  // Only the first reading decides: an obstacle that comes later must not take her input away.
  const [first] = useState(props.view);
  const obstacle = isBeingDeleted(first) ? 'It is being deleted.' : first.readOnly;
  if (obstacle) {
    return (
      <Empty icon="lock" title="This tenant cannot be edited here">
        {sentence(obstacle)}
      </Empty>
    );
  }
  if (!first.can.edit || !first.spec) return <Forbidden>You may not edit this tenant.</Forbidden>;
  return <EditForm {...props} latest={props.view.spec ?? first.spec} />;
}

function EditForm({ me, view, latest, reread }: Props & { latest: Spec }) {
  const { name, etag, request } = view;
  const navigate = useNavigate();
  const [base, setBase] = useState(latest);
  const [spec, setSpec] = useState(latest);
  const [known, setKnown] = useState(request?.id);
  // A change by kubectl leaves no request, so the latest is not always the cause.
  const cause = request?.id === known ? undefined : request;
  const [merged, setMerged] = useState<FieldChange[]>();
  // The view's etag is sent only while its spec is the one that she started from. A plan's etag
  // would not do: it may be of a change that she has never seen.
  const isBehind = !isSame(base, latest);
  const save = useWrite(
    () =>
      writes.update(name, etag, spec).catch((error: unknown) => {
        if (statusOf(error) === 412) reread();
        throw error;
      }),
    () => {
      toast(`Your changes to ${name} are stored.`);
      void navigate(tenantPath(name), { state: SAVED });
    },
  );
  const merge = () => {
    const result = rebase(base, spec, latest);
    setSpec(result.spec);
    setBase(latest);
    setKnown(request?.id);
    setMerged(result.clashes);
    save.reset();
  };
  return (
    <>
      <TenantForm
        {...{ me, name, spec, setSpec }}
        isNew={false}
        cancelTo={tenantPath(name)}
        onReview={() => {
          save.reset();
          reread();
        }}
        submit={{
          label: 'Save the changes',
          run: save.mutate,
          isPending: save.isPending,
          isBlocked: isBehind,
        }}
      >
        {isBehind ? (
          <Notice
            tone="warn"
            title={`${cause?.requestedBy ?? 'Somebody else'} changed this tenant while you were editing`}
            action={<Button onClick={merge}>Combine both changes</Button>}
          >
            <p>Nothing of yours is saved or lost. Combine the two, and review the plan again.</p>
            <Changes of={cause?.changes ?? []} />
          </Notice>
        ) : (
          <Refusal error={save.error} />
        )}
        {!isBehind && merged && <Merged clashes={merged} />}
      </TenantForm>
      {!isSame(spec, base) && <LeaveGuard />}
    </>
  );
}

function Merged({ clashes }: { clashes: FieldChange[] }) {
  if (clashes.length === 0) return <Notice tone="good" title="Both changes are combined" />;
  return (
    <Notice tone="warn" title="You both changed the same thing">
      <p>The rest is combined. If you save, yours replaces theirs here:</p>
      <Changes of={clashes} />
    </Notice>
  );
}
