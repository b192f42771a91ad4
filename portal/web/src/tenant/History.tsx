import { useHistory } from '../api/queries';
import type { HistoryEntry } from '../api/types';
import { moment, span } from '../lib/format';
import { Changes } from '../plan/Changes';
import { Button } from '../ui/Button';
import { Icon } from '../ui/Icon';
import { Card } from '../ui/Page';
import { Empty, Loaded, Sentences } from '../ui/States';
import { KINDS, OutcomeBadge } from './status';
import { useName } from './useView';

export function History() {
  const history = useHistory(useName());
  return (
    <Card title="History" hint="Who asked for what, and what came of it. Newest first." flush>
      <Loaded query={history} what="the history">
        {({ pages }) => {
          const entries = pages.flatMap((page) => page.items);
          return entries.length === 0 ? (
            <Empty icon="clock" title="Nothing has been asked for here">
              Changes that are made with kubectl or in Git do not pass through the portal.
            </Empty>
          ) : (
            <ol className="items">
              {entries.map((entry) => (
                <Entry key={entry.id} entry={entry} />
              ))}
            </ol>
          );
        }}
      </Loaded>
      {history.hasNextPage && (
        <div className="pager">
          <Button busy={history.isFetchingNextPage} onClick={() => void history.fetchNextPage()}>
            Show earlier requests
          </Button>
        </div>
      )}
    </Card>
  );
}

function Entry({ entry }: { entry: HistoryEntry }) {
  const { kind, requestedBy, requestedAt, finishedAt } = entry;
  const seconds = finishedAt ? (Date.parse(finishedAt) - Date.parse(requestedAt)) / 1000 : 0;
  return (
    <li className="with-tile">
      <span className="tile">
        <Icon name={KINDS[kind].icon} />
      </span>
      <div className="stack tight">
        <div>
          <div className="row apart">
            <h3>{KINDS[kind].title}</h3>
            <OutcomeBadge request={entry} />
          </div>
          <p className="muted small">
            {requestedBy && `${requestedBy} · `}
            <time dateTime={requestedAt}>{moment(requestedAt)}</time>
            {seconds >= 1 && entry.outcome === 'Succeeded' && ` · took ${span(seconds)}`}
          </p>
        </div>
        {entry.detail && <p>{entry.detail}</p>}
        <Sentences of={[entry.failure, entry.retrying].filter((it) => it != null)} />
        <Changes of={entry.changes} />
      </div>
    </li>
  );
}
