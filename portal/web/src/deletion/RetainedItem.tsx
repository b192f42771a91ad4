import { useState } from 'react';
import { useNavigate } from 'react-router';
import type { Kept, Retained } from '../api/types';
import { useWrite, writes } from '../api/writes';
import { list, sentence, tenantPath } from '../lib/format';
import { isOpen } from '../lib/motion';
import { RequestNotice } from '../tenant/RequestNotice';
import { Button } from '../ui/Button';
import { Dialog } from '../ui/Dialog';
import { TypeTheName } from '../ui/Fields';
import { Icon, type IconName } from '../ui/Icon';
import { Badge, Notice } from '../ui/Notice';
import { Refusal, Sentences } from '../ui/States';
import { Time } from '../ui/Time';
import { toast } from '../ui/toasts';

const PARTS: Record<Kept['part'], { label: string; icon: IconName }> = {
  Namespace: { label: 'Namespace', icon: 'namespace' },
  Identity: { label: 'Organization', icon: 'people' },
  Storage: { label: 'Bucket', icon: 'bucket' },
  Database: { label: 'Database', icon: 'database' },
};

function Things({ label, things }: { label: string; things: Kept[] }) {
  return (
    <ul className="kept" aria-label={label}>
      {things.map(({ part, name, remnant }) => (
        <li key={part + name}>
          <Icon name={PARTS[part].icon} />
          <span className="muted">{PARTS[part].label} </span>
          <code>{name}</code>
          {remnant && <span className="muted">(only its {remnant})</span>}
        </li>
      ))}
    </ul>
  );
}

export function RetainedItem({ item }: { item: Retained }) {
  // A dialog keeps the record as she saw it, so that a change meanwhile is refused.
  const [dialog, setDialog] = useState<{ action: 'restore' | 'purge'; item: Retained }>();
  const close = () => setDialog(undefined);
  const { name, since, request, readOnly } = item;
  const doing = isOpen(request) && request?.kind;
  const isBusy = doing === 'Restore' || doing === 'Purge';
  return (
    <li className="stack tight">
      <div className="row apart">
        <div className="row">
          <h3>{name}</h3>
          {since && (
            <span className="muted">
              deleted <Time at={since} />
            </span>
          )}
          {isBusy && (
            <Badge tone="info" icon="spinner">
              {doing === 'Restore' ? 'Being restored' : 'Being purged'}
            </Badge>
          )}
        </div>
        {!readOnly && !isBusy && (
          <div className="row" role="group" aria-label={`The data of ${name}`}>
            <Button icon="undo" onClick={() => setDialog({ action: 'restore', item })}>
              Restore
            </Button>
            <Button look="wary" icon="trash" onClick={() => setDialog({ action: 'purge', item })}>
              Purge
            </Button>
          </div>
        )}
      </div>
      <Things label="Kept" things={item.kept} />
      {readOnly && <p className="muted small">{sentence(readOnly)}</p>}
      <Cautions item={item} />
      <RequestNotice request={request} />
      {dialog?.action === 'restore' && <RestoreDialog item={dialog.item} onClose={close} />}
      {dialog?.action === 'purge' && <PurgeDialog item={dialog.item} onClose={close} />}
    </li>
  );
}

function Cautions({ item: { gone, bindings, warnings } }: { item: Retained }) {
  if (gone.length + bindings.length + warnings.length === 0) return null;
  const lost = gone.map(({ part, name }) => `${PARTS[part].label} ${name}`);
  return (
    <Notice tone="warn" title="Worth knowing">
      {lost.length > 0 && <p>Already gone: {list(lost)}.</p>}
      {bindings.length > 0 && (
        <p>These role bindings are not Tenure's, and still let people in: {list(bindings)}.</p>
      )}
      <Sentences of={warnings} />
    </Notice>
  );
}

interface DialogProps {
  item: Retained;
  onClose: () => void;
}

function RestoreDialog({ item, onClose }: DialogProps) {
  const navigate = useNavigate();
  const restore = useWrite(
    () => writes.restoreRetained(item.slug, item.etag),
    ({ name }) => void navigate(tenantPath(name)),
  );
  return (
    <Dialog
      title={`Restore ${item.name}`}
      onClose={onClose}
      onSubmit={restore.mutate}
      confirm={
        <Button type="submit" look="primary" busy={restore.isPending}>
          Restore
        </Button>
      }
    >
      <p>The tenant comes back with its last settings, its people, and all of this:</p>
      <Things label="Restored" things={item.kept} />
      <p className="muted">
        It gets new credentials. If it is deleted again, it keeps its data, until you change that in
        its safeguards.
      </p>
      <Cautions item={item} />
      <Refusal error={restore.error} />
    </Dialog>
  );
}

function PurgeDialog({ item, onClose }: DialogProps) {
  const [typed, setTyped] = useState('');
  const purge = useWrite(
    () => writes.purge(item.slug, item.etag, typed),
    () => {
      toast(`You asked to purge the data of ${item.name}.`);
      onClose();
    },
  );
  return (
    <Dialog
      title={`Purge the data of ${item.name}`}
      onClose={onClose}
      onSubmit={purge.mutate}
      confirm={
        <Button type="submit" look="danger" disabled={typed !== item.name} busy={purge.isPending}>
          Purge for good
        </Button>
      }
    >
      <Notice tone="bad" title="There is no grace period, and no undo">
        <p>These are destroyed, with all that is in them:</p>
        <Things label="Destroyed" things={item.kept} />
      </Notice>
      <Sentences of={item.warnings} />
      <TypeTheName name={item.name} value={typed} onChange={setTyped} />
      <Refusal error={purge.error} />
    </Dialog>
  );
}
