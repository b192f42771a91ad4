import { useStatus } from '../api/queries';
import type { HistoryEntry } from '../api/types';
import { Notice } from '../ui/Notice';
import { Sentences } from '../ui/States';
import { Time } from '../ui/Time';
import { KINDS } from './status';

/** What has become of the latest request, unless the tenant itself shows that. */
export function RequestNotice({ request }: { request: HistoryEntry | null | undefined }) {
  const isTemporalDown = useStatus().data?.temporal === 'Down';
  if (!request) return null;
  const subject = `The request to ${KINDS[request.kind].verb}`;
  const details = (
    <>
      <Sentences of={[request.failure, request.retrying].filter((it) => it != null)} />
      <p className="muted small">
        Asked for {request.requestedBy && `by ${request.requestedBy}, `}
        <Time at={request.requestedAt} />.
      </p>
    </>
  );
  if (request.outcome === 'Failed') {
    return (
      <Notice tone="bad" title={`${subject} has failed`}>
        {details}
      </Notice>
    );
  }
  if (request.outcome !== 'Pending' || (request.submittedAt && !request.retrying)) return null;
  return (
    <Notice
      tone={isTemporalDown || request.retrying ? 'warn' : 'info'}
      icon="clock"
      title={`${subject} is stored and waiting`}
    >
      <p>
        {isTemporalDown
          ? 'It will be carried out when Temporal is back. You need not ask again.'
          : 'You can leave this page: it will be carried out either way.'}
      </p>
      {isTemporalDown && request.kind === 'Restore' && (
        <p>
          That may be too late. To be sure, run <code>kubectl tenure restore {request.name}</code>.
        </p>
      )}
      {details}
    </Notice>
  );
}
