import { Notice } from '../ui/Notice';
import { SpecList, SpecSelect, SpecSet, SpecText } from './controls';
import { useDraft } from './draft';
import { getIn, type Path } from './paths';

export function Access() {
  const { spec, me } = useDraft();
  const { identity, roles } = me.install;
  const namespaces = (spec.additionalNamespaces ?? []).map((it) => it.name).filter(Boolean);
  return (
    <>
      {identity && (
        <Notice tone="info" icon="people" title="Most tenants need nothing here">
          <p>You add a team's admins and members on the tenant's page, under People and access.</p>
        </Notice>
      )}
      <SpecList
        path={['owners']}
        title="Other owners"
        hint="Users, groups and service accounts that run every namespace of the tenant."
        noun="owner"
        blank={{ kind: 'User', name: '' }}
      >
        {(item) => <Subject path={item} />}
      </SpecList>
      <SpecList
        path={['access']}
        title="Narrower roles"
        hint="A role in some of its namespaces only."
        noun="role"
        blank={{
          subject: { kind: 'User', name: '' },
          role: roles.includes('view') ? 'view' : roles[0],
          namespaces: ['home'],
        }}
      >
        {(item) => (
          <>
            <Subject path={[...item, 'subject']} />
            <SpecSelect
              path={[...item, 'role']}
              label="Role"
              options={roles.map((it) => [it, it])}
            />
            <SpecSet
              path={[...item, 'namespaces']}
              legend="Where"
              options={[
                ['*', 'Everywhere'],
                ['home', 'Home'],
                ...namespaces.map((it) => [it, it] as const),
              ]}
            />
          </>
        )}
      </SpecList>
      {identity && (
        <SpecList
          path={['identity', 'domains']}
          title="E-mail domains"
          hint="The domains of its Keycloak Organization. A domain belongs to one tenant."
          noun="domain"
          blank=""
        >
          {(item) => <SpecText path={item} label="Domain" required />}
        </SpecList>
      )}
    </>
  );
}

function Subject({ path }: { path: Path }) {
  const { spec, me } = useDraft();
  const kind = getIn(spec, [...path, 'kind']);
  const isAccount = kind === 'ServiceAccount';
  const prefix = kind === 'Group' ? me.install.groupsPrefix : me.install.usernamePrefix;
  return (
    <>
      <SpecSelect
        path={[...path, 'kind']}
        label="Kind"
        options={[
          ['User', 'User'],
          ['Group', 'Group'],
          ['ServiceAccount', 'Service account'],
        ]}
      />
      <SpecText
        path={[...path, 'name']}
        label="Name in Kubernetes"
        hint={!isAccount && prefix && `From Keycloak, it begins with “${prefix}”.`}
        required
      />
      {(isAccount || getIn(spec, [...path, 'namespace']) != null) && (
        <SpecText path={[...path, 'namespace']} label="Its namespace" placeholder="The home" />
      )}
    </>
  );
}
