import { useState } from 'react';
import { writes } from '../api/writes';
import { fromLocalInput } from '../lib/format';
import { useDebounced } from '../lib/useDebounced';
import { Plan } from '../plan/Plan';
import { usePlannedWrite } from '../plan/usePlannedWrite';
import { Button } from '../ui/Button';
import { Dialog } from '../ui/Dialog';
import { Choices, TextField } from '../ui/Fields';
import { Refusal } from '../ui/States';
import { toast } from '../ui/toasts';

interface Props {
  name: string;
  onClose: () => void;
}

export function RotateDialog({ name, onClose }: Props) {
  const { plan, write, isReady } = usePlannedWrite(
    name,
    { action: 'Rotate' },
    (etag) => writes.rotate(name, etag),
    () => {
      toast(`You asked for new credentials for ${name}.`);
      onClose();
    },
  );
  return (
    <Dialog
      title={`Rotate the credentials of ${name}`}
      onClose={onClose}
      onSubmit={write.mutate}
      confirm={
        <Button type="submit" look="primary" disabled={!isReady} busy={write.isPending}>
          Rotate
        </Button>
      }
    >
      <p className="muted">
        New storage keys and a new database password go into the tenant's Secrets, and the old ones
        stop working. Restart workloads that read them only at start-up.
      </p>
      <Plan query={plan} />
      <Refusal error={write.error} />
    </Dialog>
  );
}

const WORDING = {
  Suspend: {
    about:
      'Its pods are stopped, its credentials end, and its people can only look. It keeps its objects, volumes, buckets and database.',
    legend: 'When',
    open: { label: 'Now', hint: 'Until somebody resumes it.' },
    dated: { label: 'On a date', hint: 'To end a trial. Its people are warned a week before.' },
    field: 'Suspend at',
  },
  Resume: {
    about:
      'Its people get their roles back, and its pods may start again. It gets new credentials, so update any copy that is kept outside the cluster.',
    legend: 'For how long',
    open: { label: 'With no new end date', hint: 'A date that is still to come stays.' },
    dated: { label: 'Until a date', hint: 'To extend a trial. It is then suspended again.' },
    field: 'Suspend again at',
  },
};

export function SuspensionDialog(props: Props & { action: 'Suspend' | 'Resume' }) {
  const { name, action, onClose } = props;
  const wording = WORDING[action];
  const [when, setWhen] = useState<'open' | 'dated'>('open');
  const [date, setDate] = useState('');
  const settledDate = useDebounced(date, 300);
  const at = when === 'dated' && date === settledDate ? fromLocalInput(date) : undefined;
  const isComplete = when === 'open' || !!at;
  const { plan, write, isReady } = usePlannedWrite(
    name,
    { action, at },
    (etag) => (action === 'Suspend' ? writes.suspend : writes.resume)(name, etag, at),
    () => {
      toast(`You asked to ${action.toLowerCase()} ${name}.`);
      onClose();
    },
    isComplete,
  );
  return (
    <Dialog
      title={`${action} ${name}`}
      onClose={onClose}
      onSubmit={write.mutate}
      confirm={
        <Button type="submit" look="primary" disabled={!isReady} busy={write.isPending}>
          {action}
        </Button>
      }
    >
      <p className="muted">{wording.about}</p>
      <Choices
        legend={wording.legend}
        value={when}
        onChange={setWhen}
        options={[
          { value: 'open', ...wording.open },
          { value: 'dated', ...wording.dated },
        ]}
      />
      {when === 'dated' && (
        <TextField
          type="datetime-local"
          label={wording.field}
          hint="In your time zone."
          value={date}
          onChange={setDate}
        />
      )}
      {isComplete && <Plan query={plan} />}
      <Refusal error={write.error} />
    </Dialog>
  );
}
