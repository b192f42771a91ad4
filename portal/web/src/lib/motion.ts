import type { HistoryEntry, TenantRow } from '../api/types';
import { now } from './clock';

/** Whether the request is still being carried out. */
export const isOpen = (request: HistoryEntry | null | undefined) =>
  request?.outcome === 'Pending' || request?.outcome === 'Stalled';

/** Whether the tenant is likely to change within seconds. */
export function isRowMoving({ phase, deletion, purgeAfter }: TenantRow) {
  if (deletion === 'Held') return false;
  if (deletion === 'Waiting' && purgeAfter) return Date.parse(purgeAfter) - now() < 15_000;
  return phase === 'Pending' || phase === 'Provisioning' || phase === 'Terminating';
}
