import { fetchTenant } from '../api/queries';
import { writes } from '../api/writes';

// These two only ever save data, so they apply to whatever version of the tenant is current.

export const undo = async (name: string) =>
  writes.undoDeletion(name, (await fetchTenant(name)).etag);

export const keepData = async (name: string) => writes.retain(name, (await fetchTenant(name)).etag);
