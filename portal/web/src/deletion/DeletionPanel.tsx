import { useId } from 'react';
import type { Tenant, TenantView } from '../api/types';
import { moment, sentence } from '../lib/format';
import { isOpen } from '../lib/motion';
import { Notice } from '../ui/Notice';
import { type StageState, Stages } from '../ui/Stages';
import { Answers } from './Answers';
import { Countdown } from './Countdown';
import { awaited, keepsData } from './state';

function describe(tenant: Tenant) {
  const { deletion, deletionPolicy, purgeAfter } = tenant;
  switch (deletion) {
    case 'Waiting':
      return {
        tone: 'warn',
        title: 'This tenant is being deleted',
        text: `${
          deletionPolicy === 'Retain' ? 'Its access ends' : 'Its data will be destroyed'
        } ${purgeAfter ? `on ${moment(purgeAfter)}` : 'after the grace period'}. Until then it keeps running, and an undo brings it back with the same credentials.`,
      };
    case 'Held':
      return {
        tone: 'bad',
        title: 'This deletion is held until somebody decides',
        text: `Nothing has been destroyed, and the tenant keeps running. ${awaited(tenant)}`,
      };
    case 'Purging':
      return {
        tone: 'bad',
        title: 'This tenant is being destroyed',
        text: `You can still save what has not gone yet. ${awaited(tenant)}`,
      };
    case 'Retaining':
      return {
        tone: 'info',
        title: 'Access is being withdrawn, and the data stays',
        text: awaited(tenant),
      };
    default:
      return {
        tone: 'warn',
        title: 'This tenant is about to be deleted',
        text: 'The grace period begins once the cluster has the request.',
      };
  }
}

export function DeletionPanel({ view }: { view: TenantView }) {
  const id = useId();
  const { tenant, request, can } = view;
  if (!tenant) return null;
  if (isOpen(request) && request?.kind === 'Restore') {
    return <Notice tone="info" icon="spinner" title="The deletion is being undone" />;
  }
  const { tone, title, text } = describe(tenant);
  const { deletion, purgeAfter } = tenant;
  const keeps = keepsData(tenant);
  const at = deletion ? { Waiting: 1, Held: 1, Purging: 2, Retaining: 2 }[deletion] : 0;
  const here: StageState = deletion === 'Held' ? 'stuck' : 'now';
  const names = [
    'Requested',
    deletion === 'Held' ? 'Held' : 'Grace period',
    ...(keeps ? ['Access ends', 'Data kept'] : ['Destroying', 'Gone']),
  ];
  return (
    <section className={`card deletion stack tone-${tone}`} aria-labelledby={id}>
      <div className="deletion-top">
        <div className="stack tight" role="status">
          <h2 id={id}>{title}</h2>
          <p className="muted">{text}</p>
        </div>
        {deletion === 'Waiting' && purgeAfter && <Countdown until={purgeAfter} />}
      </div>
      <Stages
        label="Stages of the deletion"
        stages={names.map((name, index) => ({
          name,
          state: index < at ? 'done' : index === at ? here : 'later',
        }))}
      />
      {tenant.blockers.map(
        ({ remedy }) =>
          remedy &&
          deletion === 'Purging' && (
            <p key={remedy}>
              <strong>What to do:</strong> {sentence(remedy)}
            </p>
          ),
      )}
      {can.restore || can.delete || (view.readOnly && can.viewHistory) ? (
        <Answers tenant={tenant} isProminent />
      ) : (
        <p>If this is a mistake, tell a platform admin at once: they can undo it.</p>
      )}
    </section>
  );
}
