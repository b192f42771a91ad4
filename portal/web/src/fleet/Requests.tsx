import { Link } from 'react-router';
import type { HistoryEntry } from '../api/types';
import { count, sentence, tenantPath } from '../lib/format';
import { KINDS, OutcomeBadge } from '../tenant/status';
import { Card } from '../ui/Page';
import { Time } from '../ui/Time';

const SHOWN = 3;

/** Requests that have not reached the cluster yet, or have failed. */
export function Requests({ requests }: { requests: HistoryEntry[] }) {
  const rest = requests.slice(SHOWN);
  return (
    <Card title="Requests not carried out" flush>
      <List requests={requests.slice(0, SHOWN)} />
      {rest.length > 0 && (
        <details>
          <summary className="pager">{count(rest.length, 'more request')}</summary>
          <List requests={rest} />
        </details>
      )}
    </Card>
  );
}

function List({ requests }: { requests: HistoryEntry[] }) {
  return (
    <ul className="items">
      {requests.map((request) => {
        const why = request.failure ?? request.retrying;
        return (
          <li key={request.id}>
            <div className="row apart">
              <p>
                <Link className="name-link" to={tenantPath(request.name)}>
                  {request.name}
                </Link>{' '}
                <span className="muted">
                  · {KINDS[request.kind].title} · <Time at={request.requestedAt} />
                </span>
              </p>
              <OutcomeBadge request={request} />
            </div>
            {why && <p className="muted small">{sentence(why)}</p>}
          </li>
        );
      })}
    </ul>
  );
}
