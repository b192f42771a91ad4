import { statusOf } from '../api/client';
import { fetchTenant } from '../api/queries';
import { writes } from '../api/writes';

/**
 * For a write that only ever saves data, and so suits whatever version of the tenant is current.
 * A deletion that reaches the cluster between the read and the write changes the etag.
 */
const onCurrent = (write: typeof writes.retain) => async (name: string) => {
  const attempt = async () => write(name, (await fetchTenant(name)).etag);
  return attempt().catch((error: unknown) => {
    if (statusOf(error) === 412) return attempt();
    throw error;
  });
};

export const undo = onCurrent(writes.undoDeletion);

export const keepData = onCurrent(writes.retain);
