import { useSearchParams } from 'react-router';
import { useMe } from '../api/queries';
import type { TenantView } from '../api/types';
import { isBeingDeleted } from '../deletion/state';
import { tenantPath } from '../lib/format';
import { Button, ButtonLink } from '../ui/Button';
import { RotateDialog, SuspensionDialog } from './ActionDialogs';

/** The dialog that is open is in the address, so that a link can propose an action. */
export function Actions({ view }: { view: TenantView }) {
  const [params, setParams] = useSearchParams();
  const canSuspend = useMe().data?.install.suspension;
  const { name, tenant, can } = view;
  if (!tenant || view.readOnly || isBeingDeleted(view)) return null;

  const action = can.edit && params.get('action');
  const open = (action: string) => () => setParams({ action }, { replace: true });
  const close = () => setParams({}, { replace: true });
  const hasCredentials = !!(tenant.services.storage ?? tenant.services.database);
  return (
    <>
      {can.edit && (
        <>
          <ButtonLink icon="edit" to={tenantPath(name, 'edit')}>
            Edit
          </ButtonLink>
          {hasCredentials && (
            <Button icon="key" onClick={open('rotate')}>
              Rotate credentials
            </Button>
          )}
          {(tenant.suspended || canSuspend) && (
            <Button
              icon={tenant.suspended ? 'play' : 'pause'}
              look={tenant.suspended ? 'primary' : 'plain'}
              onClick={open(tenant.suspended ? 'resume' : 'suspend')}
            >
              {tenant.suspended ? 'Resume' : 'Suspend'}
            </Button>
          )}
        </>
      )}
      {can.delete && (
        <ButtonLink look="wary" icon="trash" to={tenantPath(name, 'delete')}>
          Delete
        </ButtonLink>
      )}
      {action === 'rotate' && <RotateDialog name={name} onClose={close} />}
      {action === 'suspend' && <SuspensionDialog action="Suspend" name={name} onClose={close} />}
      {action === 'resume' && <SuspensionDialog action="Resume" name={name} onClose={close} />}
    </>
  );
}
