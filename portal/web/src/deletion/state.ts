import type { TenantRow, TenantView } from '../api/types';

import { isOpen } from '../lib/motion';
import { explain } from '../tenant/explain';

/** True from the moment that a deletion is stored, which is before the cluster knows of it. */
export function isBeingDeleted({ tenant, request }: TenantView) {
  if (!tenant) return false;
  const isAsked = isOpen(request) && ['Delete', 'Retain'].includes(request?.kind ?? '');
  return isAsked || tenant.phase === 'Terminating' || !!tenant.deletion;
}

/** What the tenant waits for. The controller's words for a hold are about kubectl, not these pages. */
export const awaited = ({ reason, message }: TenantRow) =>
  reason === 'DeletionHeld'
    ? 'Too many tenants were being deleted at once, or this one was protected.'
    : explain({ reason, message }).problem;

/** Whether its data stays, as things stand. */
export const keepsData = ({ deletion, deletionPolicy }: TenantRow) =>
  deletion === 'Retaining' || deletionPolicy === 'Retain';
