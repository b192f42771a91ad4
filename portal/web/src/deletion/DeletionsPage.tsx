import { Link, useSearchParams } from 'react-router';
import { useDeletions } from '../api/queries';
import type { TenantRow } from '../api/types';
import { useWrite } from '../api/writes';
import { count, list, tenantPath } from '../lib/format';
import { PhaseBadge } from '../tenant/status';
import { Button, ButtonLink } from '../ui/Button';
import { Card, Page } from '../ui/Page';
import { SearchBox } from '../ui/SearchBox';
import { Empty, Loaded, Refusal } from '../ui/States';
import { toast } from '../ui/toasts';
import { Answers } from './Answers';
import { TimeLeft } from './Countdown';
import { RetainedItem } from './RetainedItem';
import { awaited, keepsData } from './state';
import { undo } from './undo';

export function DeletionsPage() {
  const deletions = useDeletions();
  const search = useSearchParams()[0].get('search')?.trim().toLowerCase() ?? '';
  const fits = (...names: string[]) => names.some((it) => it.toLowerCase().includes(search));
  return (
    <Page
      title="Deletions"
      lead="Everything that has been deleted and can still be brought back."
      actions={<SearchBox label="Search deletions" />}
    >
      <Loaded query={deletions} what="the deletions">
        {(all) => {
          const deleting = all.deleting.filter((it) => fits(it.name, it.displayName, it.slug));
          const items = all.items.filter((it) => fits(it.name, it.slug));
          if (search && deleting.length + items.length === 0) {
            return (
              <Empty
                icon="search"
                title="No deletion matches"
                action={<ButtonLink to="/deletions">Show all deletions</ButtonLink>}
              >
                A tenant that has been destroyed is no longer listed.
              </Empty>
            );
          }
          const held = deleting.filter((it) => it.deletion === 'Held');
          const going = deleting.filter((it) => it.deletion !== 'Held');
          return (
            <>
              {held.length > 0 && <Held tenants={held} />}
              <Card
                title="Under way"
                hint="A tenant keeps running through its grace period, and an undo costs it nothing."
                flush
              >
                {going.length > 0 ? (
                  <Deleting tenants={going} />
                ) : (
                  <Empty
                    icon="clock"
                    title={search ? 'None of these matches' : 'No deletion is under way'}
                  >
                    A deleted tenant counts down its grace period here.
                  </Empty>
                )}
              </Card>
              <Card
                title="Retained"
                hint="These tenants are gone, and their data stays until you purge it."
                flush
              >
                {items.length > 0 ? (
                  <ul className="items">
                    {items.map((item) => (
                      <RetainedItem key={item.slug} item={item} />
                    ))}
                  </ul>
                ) : (
                  <Empty
                    icon="archive"
                    title={search ? 'None of these matches' : 'Nothing is retained'}
                  >
                    Choose to keep the data when you delete a tenant, and it is listed here.
                  </Empty>
                )}
              </Card>
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

/** One refusal must not leave the others deleted. */
async function undoEach(names: string[]) {
  const failed: string[] = [];
  for (const name of names) await undo(name).catch(() => failed.push(name));
  if (failed.length > 0) throw new Error(`Could not undo ${list(failed)}. Try each by itself.`);
  return names.length;
}

function Held({ tenants }: { tenants: TenantRow[] }) {
  const names = tenants.filter((it) => it.managed).map((it) => it.name);
  const undoAll = useWrite(undoEach, (done) =>
    toast(`You asked to undo ${count(done, 'deletion')}.`),
  );
  return (
    <Card
      title="Held for a decision"
      hint="A guard stopped these, as when many tenants are deleted at once. Nothing is destroyed until somebody confirms."
      action={
        names.length > 1 && (
          <Button
            look="primary"
            icon="undo"
            busy={undoAll.isPending}
            onClick={() => undoAll.mutate(names)}
          >
            Undo {count(names.length, 'deletion')}
          </Button>
        )
      }
      flush
    >
      <Refusal error={undoAll.error} />
      <Deleting tenants={tenants} />
    </Card>
  );
}

function Deleting({ tenants }: { tenants: TenantRow[] }) {
  return (
    <ul className="items">
      {tenants.map((tenant) => (
        <li key={tenant.name} className="deleting">
          <div>
            <div className="row">
              <Link className="name-link" to={tenantPath(tenant.name)}>
                {tenant.displayName}
              </Link>
              {tenant.displayName !== tenant.name && <span className="muted">{tenant.name}</span>}
              <PhaseBadge tenant={tenant} />
            </div>
            <p className="muted small">
              {tenant.deletion === 'Waiting' && tenant.purgeAfter ? (
                <TimeLeft until={tenant.purgeAfter} />
              ) : (
                awaited(tenant)
              )}
              {keepsData(tenant) && ' Its data will be kept.'}
              {!tenant.managed && ' It is managed outside this portal, so answer with kubectl.'}
            </p>
          </div>
          <Answers tenant={tenant} />
        </li>
      ))}
    </ul>
  );
}
