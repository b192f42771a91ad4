import type { ReactNode } from 'react';
import type { Tenant } from '../api/types';
import { Icon, type IconName } from '../ui/Icon';
import { Card, Facts } from '../ui/Page';

const code = (text: string) => <code>{text}</code>;

export function Services({ tenant }: { tenant: Tenant }) {
  const { identity, storage, database } = tenant.services;
  if (!identity && !storage && !database) return null;
  const secret = (name: string) => (
    <>
      In the Secret {code(name)}, in {code(tenant.namespace)}
    </>
  );
  return (
    <Card title="Services" hint="Credentials stay in the cluster, and are never shown here." flush>
      <ul className="items">
        {identity && (
          <Service
            icon="people"
            title="Sign-in"
            facts={{
              Organization: code(identity.organization),
              Issuer: code(identity.issuer),
              Admins: code(identity.adminsGroup),
              Members: code(identity.membersGroup),
            }}
          />
        )}
        {storage && (
          <Service
            icon="bucket"
            title="Object storage"
            facts={{
              Buckets: storage.buckets.map((name) => <p key={name}>{code(name)}</p>),
              Endpoint: code(storage.endpoint),
              Region: code(storage.region),
              Keys: secret(storage.secretName),
            }}
          />
        )}
        {database && (
          <Service
            icon="database"
            title="PostgreSQL"
            facts={{
              Database: code(database.name),
              Server: code(`${database.host}:${database.port}`),
              Login: secret(database.secretName),
            }}
          />
        )}
      </ul>
    </Card>
  );
}

function Service(props: { icon: IconName; title: string; facts: Record<string, ReactNode> }) {
  return (
    <li className="stack tight">
      <div className="row">
        <Icon name={props.icon} />
        <h3>{props.title}</h3>
      </div>
      <Facts of={props.facts} />
    </li>
  );
}
