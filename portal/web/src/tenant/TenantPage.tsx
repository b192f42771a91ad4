import { NavLink, Outlet } from 'react-router';
import { useTenant } from '../api/queries';
import { tenantPath } from '../lib/format';
import { Page } from '../ui/Page';
import { Loaded } from '../ui/States';
import { Actions } from './Actions';
import { PhaseBadge } from './status';
import { useName } from './useView';

export function TenantPage() {
  const name = useName();
  const query = useTenant(name);
  const view = query.data;
  const tenant = view?.tenant;
  const title = tenant?.displayName ?? view?.spec?.displayName ?? name;
  const tab = (page: string, label: string) => (
    <NavLink to={tenantPath(name, page)} end>
      {label}
    </NavLink>
  );
  return (
    <Page
      title={title}
      trail={[{ label: 'Tenants', to: '/tenants' }]}
      badge={
        <span role="status" aria-label="Phase">
          {tenant && <PhaseBadge tenant={tenant} />}
        </span>
      }
      lead={title !== name && name}
      actions={view && <Actions key={name} view={view} />}
    >
      <Loaded query={query} what="the tenant">
        {(view) => (
          <>
            <nav className="tabs" aria-label="Tenant">
              {tab('', 'Overview')}
              {tenant && tab('people', 'People and access')}
              {view.can.viewHistory && tab('history', 'History')}
              {view.yaml && tab('manifest', 'YAML')}
            </nav>
            <Outlet key={name} context={view} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
