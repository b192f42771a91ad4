import type { HistoryEntry, Phase, TenantRow } from '../api/types';
import type { IconName } from '../ui/Icon';
import { Badge, type Tone } from '../ui/Notice';

interface Look {
  label: string;
  tone: Tone;
  icon: IconName;
}

export const PHASES: Record<Phase, Look> = {
  Ready: { label: 'Ready', tone: 'good', icon: 'done' },
  Provisioning: { label: 'Provisioning', tone: 'info', icon: 'spinner' },
  Pending: { label: 'Pending', tone: 'warn', icon: 'clock' },
  Degraded: { label: 'Degraded', tone: 'bad', icon: 'alert' },
  Suspended: { label: 'Suspended', tone: 'neutral', icon: 'pause' },
  Terminating: { label: 'Deleting', tone: 'warn', icon: 'trash' },
};

const STAGES: Record<NonNullable<TenantRow['deletion']>, Look> = {
  Waiting: PHASES.Terminating,
  Held: { label: 'Deletion held', tone: 'bad', icon: 'lock' },
  Purging: { label: 'Being destroyed', tone: 'bad', icon: 'spinner' },
  Retaining: { label: 'Being retained', tone: 'info', icon: 'spinner' },
};

export const lookOf = ({ phase, deletion }: TenantRow) =>
  deletion ? STAGES[deletion] : PHASES[phase];

const badge = ({ label, tone, icon }: Look) => (
  <Badge tone={tone} icon={icon}>
    {label}
  </Badge>
);

export const PhaseBadge = ({ tenant }: { tenant: TenantRow }) => badge(lookOf(tenant));

const OUTCOMES: Record<HistoryEntry['outcome'], Look> = {
  Pending: { label: 'Under way', tone: 'info', icon: 'spinner' },
  Stalled: { label: 'Needs a person', tone: 'warn', icon: 'alert' },
  Succeeded: { label: 'Done', tone: 'good', icon: 'done' },
  Failed: { label: 'Failed', tone: 'bad', icon: 'alert' },
  Replaced: { label: 'Replaced by a later request', tone: 'neutral', icon: 'minus' },
};

export function OutcomeBadge({ request }: { request: HistoryEntry }) {
  const isQueued = request.outcome === 'Pending' && !request.submittedAt;
  return badge(
    isQueued ? { label: 'Waiting', tone: 'info', icon: 'clock' } : OUTCOMES[request.outcome],
  );
}

/** Each `verb` fits "the request to …". */
export const KINDS: Record<HistoryEntry['kind'], { title: string; verb: string; icon: IconName }> =
  {
    Create: { title: 'Create the tenant', verb: 'create this tenant', icon: 'plus' },
    Update: { title: 'Change the settings', verb: 'change its settings', icon: 'edit' },
    Rotate: { title: 'Rotate the credentials', verb: 'rotate its credentials', icon: 'key' },
    Suspend: { title: 'Suspend', verb: 'suspend it', icon: 'pause' },
    Resume: { title: 'Resume', verb: 'resume it', icon: 'play' },
    Delete: { title: 'Delete the tenant', verb: 'delete it', icon: 'trash' },
    Retain: { title: 'Delete, and keep the data', verb: 'keep its data', icon: 'archive' },
    ConfirmDelete: { title: 'Confirm the deletion', verb: 'confirm its deletion', icon: 'trash' },
    Restore: { title: 'Restore the tenant', verb: 'restore it', icon: 'undo' },
    Purge: { title: 'Purge the kept data', verb: 'purge its data', icon: 'trash' },
    AddPerson: { title: 'Add a person', verb: 'add a person', icon: 'people' },
    RemovePerson: { title: 'Remove a person', verb: 'remove a person', icon: 'people' },
    Unknown: { title: 'A request from a later release', verb: 'change it', icon: 'info' },
  };
