import { statusOf } from '../api/client';
import { usePlan } from '../api/queries';
import type { PlanRequest } from '../api/types';
import { useWrite } from '../api/writes';
import { isSound } from './Plan';

/** A write that is sent only for the version of the tenant whose plan she has seen. */
export function usePlannedWrite(
  name: string,
  request: PlanRequest,
  send: (etag: string | null | undefined) => Promise<unknown>,
  then: () => void,
  enabled = true,
) {
  const plan = usePlan(name, request, enabled);
  const write = useWrite(async () => {
    try {
      await send(plan.data?.etag);
    } catch (error) {
      if (statusOf(error) === 412) void plan.refetch();
      throw error;
    }
  }, then);
  return { plan, write, isReady: enabled && isSound(plan) && plan.data?.outcome !== 'Unchanged' };
}
