import { useState } from 'react';
import type { TenantRow } from '../api/types';
import { useWrite } from '../api/writes';
import { Button } from '../ui/Button';
import { Code } from '../ui/Code';
import { Refusal } from '../ui/States';
import { toast } from '../ui/toasts';
import { DestroyDialog, KeepDialog } from './AnswerDialogs';
import { keepsData } from './state';
import { undo } from './undo';

interface Props {
  tenant: TenantRow;

  isProminent?: boolean;
}

/** What can be done about a deletion that is under way. */
export function Answers({ tenant, isProminent }: Props) {
  const { name, deletion } = tenant;
  const keeps = keepsData(tenant);
  const [dialog, setDialog] = useState<'keep' | 'destroy'>();
  const close = () => setDialog(undefined);
  const undoing = useWrite(
    () => undo(name),
    () => toast(`You asked to undo the deletion of ${name}.`),
  );
  if (!tenant.managed) {
    return (
      <Code what={`the commands for ${name}`}>
        {[
          `kubectl tenure restore ${name}  # undo it`,
          `kubectl tenure retain ${name}  # keep the data`,
          ...(deletion === 'Held' ? [`kubectl tenure confirm-delete ${name}  # let it go on`] : []),
        ].join('\n')}
      </Code>
    );
  }
  return (
    <>
      <div className="row" role="group" aria-label={`The deletion of ${name}`}>
        <Button
          look={isProminent ? 'primary' : 'plain'}
          icon="undo"
          busy={undoing.isPending}
          onClick={() => undoing.mutate()}
        >
          {deletion === 'Purging' ? 'Restore what is left' : 'Undo'}
        </Button>
        {(!keeps || deletion === 'Waiting') && (
          <Button icon="archive" onClick={() => setDialog('keep')}>
            {keeps ? 'End access now' : 'Keep the data'}
          </Button>
        )}
        {(deletion === 'Held' || (deletion === 'Waiting' && !keeps)) && (
          <Button look="wary" icon="trash" onClick={() => setDialog('destroy')}>
            {deletion === 'Held' ? 'Confirm deletion' : 'Destroy now'}
          </Button>
        )}
      </div>
      <Refusal error={undoing.error} />
      {dialog === 'keep' && <KeepDialog tenant={tenant} onClose={close} />}
      {dialog === 'destroy' && <DestroyDialog tenant={tenant} onClose={close} />}
    </>
  );
}
