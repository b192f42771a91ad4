import { useState } from 'react';
import type { TenantRow } from '../api/types';
import { useWrite, writes } from '../api/writes';
import { Plan } from '../plan/Plan';
import { usePlannedWrite } from '../plan/usePlannedWrite';
import { Button } from '../ui/Button';
import { Dialog } from '../ui/Dialog';
import { Check, TypeTheName } from '../ui/Fields';
import { Refusal } from '../ui/States';
import { toast } from '../ui/toasts';
import { keepsData } from './state';
import { keepData } from './undo';

interface Props {
  tenant: TenantRow;
  onClose: () => void;
}

// It waits for no plan, because a purge may be running.
export function KeepDialog({ tenant, onClose }: Props) {
  const { name, deletion } = tenant;
  const [isKept] = useState(keepsData(tenant));
  const keep = useWrite(
    () => keepData(name),
    () => {
      toast(`You asked to keep the data of ${name}.`);
      onClose();
    },
  );
  return (
    <Dialog
      title={isKept ? `End access to ${name} now` : `Keep the data of ${name}`}
      onClose={onClose}
      onSubmit={keep.mutate}
      confirm={
        <Button type="submit" look="primary" busy={keep.isPending}>
          {isKept ? 'End access now' : 'Keep the data'}
        </Button>
      }
    >
      <p>
        The tenant's access and credentials end at once. Its namespaces, buckets and database stay,
        and are listed under Deletions until you restore or purge them.
      </p>
      {deletion === 'Purging' && <p>What has been destroyed already does not come back.</p>}
      <Refusal error={keep.error} />
    </Dialog>
  );
}

export function DestroyDialog({ tenant: { name, deletion }, onClose }: Props) {
  const [isHeld] = useState(deletion === 'Held');
  const [now, setNow] = useState(!isHeld);
  const [typed, setTyped] = useState('');
  const { plan, write, isReady } = usePlannedWrite(
    name,
    { action: 'Delete' },
    (etag) => writes.confirmDeletion(name, etag, { confirm: typed, now }),
    () => {
      toast(`You confirmed the deletion of ${name}.`);
      onClose();
    },
  );
  return (
    <Dialog
      title={isHeld ? `Confirm the deletion of ${name}` : `Destroy ${name} now`}
      onClose={onClose}
      onSubmit={write.mutate}
      confirm={
        <Button
          type="submit"
          look="danger"
          disabled={!isReady || typed !== name}
          busy={write.isPending}
        >
          {now ? 'Destroy now' : 'Let the deletion go on'}
        </Button>
      }
    >
      <p className="muted">
        {now
          ? 'This ends the grace period. What is destroyed cannot be brought back.'
          : 'The deletion goes on when the grace period ends, or at once if that has passed.'}
      </p>
      <Plan query={plan} confirms />
      {isHeld && (
        <Check label="Also skip the rest of the grace period" checked={now} onChange={setNow} />
      )}
      <TypeTheName name={name} value={typed} onChange={setTyped} />
      <Refusal error={write.error} />
    </Dialog>
  );
}
