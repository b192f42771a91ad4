import { useState } from 'react';
import { violationsOf } from '../api/client';
import { usePeople } from '../api/queries';
import type { Person } from '../api/types';
import { useWrite, writes } from '../api/writes';
import { sentence } from '../lib/format';
import { Button } from '../ui/Button';
import { Dialog } from '../ui/Dialog';
import { Select, TextField } from '../ui/Fields';
import { Badge } from '../ui/Notice';
import { Card } from '../ui/Page';
import { Empty, Loaded, Refusal } from '../ui/States';
import { toast } from '../ui/toasts';
import { Kubeconfig } from './Kubeconfig';
import { useView } from './useView';

type Role = Person['role'];

const announce = ({ username, role }: Person) =>
  toast(`${username} is now ${role === 'Admin' ? 'an admin' : 'a member'}.`);

export function People() {
  const { name, can } = useView();
  return (
    <div className="columns">
      <div className="stack">
        <Card title="People" hint="Admins run the tenant's namespaces. Members can look." flush>
          {can.viewPeople ? (
            <PeopleTable name={name} mayManage={can.managePeople} />
          ) : (
            <Empty icon="lock" title="You do not have access to this">
              Only the tenant's admins see who is in it.
            </Empty>
          )}
        </Card>
        {can.managePeople && <AddPerson name={name} />}
      </div>
      <Kubeconfig name={name} />
    </div>
  );
}

function PeopleTable({ name, mayManage }: { name: string; mayManage: boolean }) {
  const people = usePeople(name);
  const [leaving, setLeaving] = useState<Person>();
  const setRole = useWrite(
    ({ username, role }: Person) => writes.addPerson(name, username, role),
    announce,
  );
  const manage = (person: Person) => (
    <>
      <select
        aria-label={`Role of ${person.username}`}
        value={
          setRole.isPending && setRole.variables.id === person.id
            ? setRole.variables.role
            : person.role
        }
        onChange={(event) => setRole.mutate({ ...person, role: event.target.value as Role })}
      >
        <option>Admin</option>
        <option>Member</option>
      </select>
      <Button
        look="quiet"
        icon="trash"
        aria-label={`Remove ${person.username}`}
        onClick={() => setLeaving(person)}
      />
    </>
  );
  return (
    <>
      <Refusal error={setRole.error} />
      <Loaded query={people} what="the people">
        {({ items, truncated }) =>
          items.length === 0 ? (
            <Empty icon="people" title="Nobody is in this tenant yet">
              Its first admin can then add the rest of the team.
            </Empty>
          ) : (
            <>
              <ul className="items people">
                {items.map((person) => (
                  <li key={person.id} className="row apart">
                    <div>
                      <h3>{person.name || person.username}</h3>
                      <p className="muted small">
                        {person.username}
                        {person.email && ` · ${person.email}`}
                      </p>
                    </div>
                    <div className="row">
                      {mayManage ? manage(person) : <Badge tone="neutral">{person.role}</Badge>}
                    </div>
                  </li>
                ))}
              </ul>
              {truncated && (
                <p className="pager muted">There are more people. Keycloak lists them all.</p>
              )}
            </>
          )
        }
      </Loaded>
      {leaving && (
        <RemovePerson name={name} person={leaving} onClose={() => setLeaving(undefined)} />
      )}
    </>
  );
}

function AddPerson({ name }: { name: string }) {
  const [account, setAccount] = useState('');
  const [role, setRole] = useState<Role>('Member');
  const add = useWrite(
    () => writes.addPerson(name, account.trim(), role),
    (person) => {
      setAccount('');
      announce(person);
    },
  );
  const violation = violationsOf(add.error).find((it) => it.field === 'account');
  return (
    <Card title="Add a person" hint="They need an account already. No invitation is sent.">
      <form
        className="add-person"
        onSubmit={(event) => {
          event.preventDefault();
          add.mutate();
        }}
      >
        <TextField
          label="User name or e-mail address"
          required
          value={account}
          onChange={setAccount}
          error={violation && sentence(violation.message)}
        />
        <Select<Role>
          label="Role"
          value={role}
          onChange={setRole}
          options={[
            ['Member', 'Member'],
            ['Admin', 'Admin'],
          ]}
        />
        <Button type="submit" look="primary" icon="plus" busy={add.isPending}>
          Add
        </Button>
      </form>
      {!violation && <Refusal error={add.error} />}
    </Card>
  );
}

function RemovePerson(props: { name: string; person: Person; onClose: () => void }) {
  const { name, person, onClose } = props;
  const remove = useWrite(
    () => writes.removePerson(name, person.id),
    ({ message }) => {
      toast(sentence(message));
      onClose();
    },
  );
  return (
    <Dialog
      title={`Remove ${person.username} from ${name}`}
      onClose={onClose}
      onSubmit={remove.mutate}
      confirm={
        <Button type="submit" look="danger" busy={remove.isPending}>
          Remove
        </Button>
      }
    >
      <p>
        Their access to Kubernetes ends when their current token expires. Their account, and their
        place in other tenants, stay as they are.
      </p>
      {person.role === 'Admin' && (
        <p className="muted">
          An admin could read the tenant's Secrets, so consider having its credentials rotated.
        </p>
      )}
      <Refusal error={remove.error} />
    </Dialog>
  );
}
