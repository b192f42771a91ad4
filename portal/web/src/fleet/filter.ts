import type { FleetFilter } from '../api/queries';
import type { Phase } from '../api/types';
import { PHASES } from '../tenant/status';

export const PAGE_SIZE = 25;

/** The filter that an address asks for. What makes no sense in it is ignored. */
export function readFilter(params: URLSearchParams): FleetFilter {
  const status = params.get('status') ?? '';
  const page = Number(params.get('page'));
  return {
    search: params.get('search')?.trim() || undefined,
    phase: Object.hasOwn(PHASES, status) ? (status as Phase) : undefined,
    attention: status === 'attention' || undefined,
    offset: Number.isSafeInteger(page) && page > 1 ? (page - 1) * PAGE_SIZE : 0,
    limit: PAGE_SIZE,
  };
}
