import { useSearchParams } from 'react-router';
import { useFleet, useMe, useRequests } from '../api/queries';
import { withParam } from '../lib/address';
import { count } from '../lib/format';
import { isOpen } from '../lib/motion';
import { Button, ButtonLink } from '../ui/Button';
import { Notice } from '../ui/Notice';
import { Card, Page } from '../ui/Page';
import { Empty, Loaded } from '../ui/States';
import { PAGE_SIZE, readFilter } from './filter';
import { Filters } from './Filters';
import { FleetTable } from './FleetTable';
import { Requests } from './Requests';
import { Summary } from './Summary';

export function FleetPage() {
  const me = useMe().data;
  const [params] = useSearchParams();
  const filter = readFilter(params);
  const seesAll = !!me?.can?.listTenants;
  const seesOwn = !!me?.can && !seesAll;
  const requests = useRequests(seesAll).data?.items ?? [];
  const fleet = useFleet(filter, requests.some(isOpen));
  const create = me?.can?.createTenants && !me.install.readOnly && (
    <ButtonLink look="primary" icon="plus" to="/new">
      Create a tenant
    </ButtonLink>
  );

  const nothing = (all: number) =>
    all > 0 ? (
      <Empty
        icon="search"
        title="No tenant matches"
        action={<ButtonLink to="/tenants">Show all tenants</ButtonLink>}
      >
        Try another name, or another status.
      </Empty>
    ) : seesAll ? (
      <Empty icon="grid" title="There are no tenants yet">
        A tenant gives a team its namespaces, sign-in, buckets and database, within one budget.
      </Empty>
    ) : (
      <Empty icon="people" title="You are not in any tenant yet">
        Ask one of your team's admins to add you, and then sign in again.
      </Empty>
    );

  return (
    <Page
      title={seesOwn ? 'Your tenants' : 'Tenants'}
      lead={seesOwn ? 'The tenants that you belong to.' : 'What needs attention comes first.'}
      actions={create}
    >
      {seesAll && me.install.readOnly && (
        <Notice tone="neutral" icon="lock" title="This portal is read-only">
          <p>It has no registry, so tenants are changed with kubectl or in Git.</p>
        </Notice>
      )}
      {seesAll && fleet.data && <Summary counts={fleet.data.counts} />}
      {requests.length > 0 && <Requests requests={requests} />}
      <Card title={seesOwn ? 'Tenants' : 'Fleet'} action={<Filters />} flush>
        <Loaded query={fleet} what="the tenants">
          {({ items, total, counts }) =>
            items.length === 0 ? (
              nothing(counts.all)
            ) : (
              <>
                <FleetTable rows={items} showsUsage={!!me?.install.usage} />
                <Pager offset={filter.offset} total={total} />
              </>
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}

function Pager({ offset, total }: { offset: number; total: number }) {
  const [params] = useSearchParams();
  const page = offset / PAGE_SIZE + 1;
  const last = Math.min(offset + PAGE_SIZE, total);
  const turn = (label: string, to: number, isThere: boolean) =>
    isThere ? (
      <ButtonLink to={withParam(params, 'page', to > 1 ? String(to) : '')}>{label}</ButtonLink>
    ) : (
      <Button disabled>{label}</Button>
    );
  return (
    <div className="pager row apart">
      <p className="muted" role="status">
        {total > PAGE_SIZE && `${offset + 1} to ${last} of `}
        {count(total, 'tenant')}
      </p>
      {total > PAGE_SIZE && (
        <nav className="row" aria-label="Pages">
          {turn('Previous', page - 1, page > 1)}
          {turn('Next', page + 1, last < total)}
        </nav>
      )}
    </div>
  );
}
