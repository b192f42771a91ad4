import { useState } from 'react';
import { useNavigate, useSearchParams } from 'react-router';
import { useMe, useTenantOnce } from '../api/queries';
import type { Me, Spec } from '../api/types';
import { useWrite, writes } from '../api/writes';
import { tenantPath } from '../lib/format';
import { Page } from '../ui/Page';
import { Empty, Forbidden, HOME, Loaded, Refusal } from '../ui/States';
import { LeaveGuard, SAVED } from './LeaveGuard';
import { TenantForm } from './TenantForm';

export function CreatePage() {
  const me = useMe().data;
  const from = useSearchParams()[0].get('from');
  return (
    <Page title="Create a tenant" trail={[{ label: 'Tenants', to: '/tenants' }]}>
      {me?.can && !me.can.createTenants ? (
        <Forbidden>You may not create tenants.</Forbidden>
      ) : me?.install.readOnly ? (
        <Empty icon="lock" title="This portal is read-only" action={HOME}>
          It has no registry, so tenants are created with kubectl or in Git.
        </Empty>
      ) : (
        me && (from ? <SecondTry me={me} name={from} /> : <CreateForm me={me} />)
      )}
    </Page>
  );
}

/** Starts from the settings of a creation that has failed. */
function SecondTry({ me, name }: { me: Me; name: string }) {
  return (
    <Loaded query={useTenantOnce(name)} what="the earlier settings">
      {({ spec }) => <CreateForm me={me} start={{ name, spec: spec ?? {} }} />}
    </Loaded>
  );
}

function CreateForm({ me, start }: { me: Me; start?: { name: string; spec: Spec } }) {
  const navigate = useNavigate();
  const [name, setName] = useState(start?.name ?? '');
  const [spec, setSpec] = useState<Spec>(start?.spec ?? {});
  const create = useWrite(
    () => writes.create(name, spec),
    () => void navigate(tenantPath(name), { state: SAVED }),
  );
  return (
    <>
      <TenantForm
        {...{ me, name, spec, setName, setSpec }}
        isNew
        cancelTo="/tenants"
        onReview={create.reset}
        submit={{ label: 'Create the tenant', run: create.mutate, isPending: create.isPending }}
      >
        <Refusal error={create.error} />
      </TenantForm>
      {(name !== '' || Object.keys(spec).length > 0) && <LeaveGuard />}
    </>
  );
}
