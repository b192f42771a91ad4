import { keepPreviousData, QueryClient, useInfiniteQuery, useQuery } from '@tanstack/react-query';
import { isOpen, isRowMoving } from '../lib/motion';
import { answer, api, statusOf } from './client';
import { noteSignedIn } from './session';
import type { Phase, PlanRequest, Spec } from './types';

export const queryClient = new QueryClient({
  defaultOptions: {
    // Only a lost connection is worth a retry: polling takes care of the rest.
    queries: { retry: (count, error) => statusOf(error) === 0 && count < 1, networkMode: 'always' },
    mutations: { networkMode: 'always' },
  },
});

const SLOW = 10_000;
const pace = (isMoving: boolean | undefined) => (isMoving ? 1_000 : SLOW);

export const named = (name: string) => ({ params: { path: { name } } });

export const useMe = () =>
  useQuery({
    queryKey: ['me'],
    queryFn: async () => {
      const me = await answer(api.GET('/api/v1/me'));
      noteSignedIn();
      return me;
    },
    staleTime: 60_000,
    // Her rights are unknown while the API server is down.
    refetchInterval: ({ state }) => (state.data?.can ? false : SLOW),
  });

export const useStatus = () =>
  useQuery({
    queryKey: ['status'],
    queryFn: () => answer(api.GET('/api/v1/status')),
    staleTime: SLOW / 2,
    refetchInterval: SLOW,
  });

export const useProfiles = () =>
  useQuery({
    queryKey: ['profiles'],
    queryFn: () => answer(api.GET('/api/v1/profiles')),
    staleTime: 60_000,
  });

export interface FleetFilter {
  search?: string;
  phase?: Phase;
  attention?: boolean;
  offset: number;
  limit: number;
}

export const useFleet = (query: FleetFilter, expectsChange: boolean) =>
  useQuery({
    queryKey: ['live', 'fleet', query],
    queryFn: () => answer(api.GET('/api/v1/tenants', { params: { query } })),
    placeholderData: keepPreviousData,
    refetchInterval: ({ state }) => pace(expectsChange || state.data?.items.some(isRowMoving)),
  });

export const useRequests = (enabled: boolean) =>
  useQuery({
    queryKey: ['live', 'requests'],
    queryFn: () => answer(api.GET('/api/v1/requests')),
    enabled,
    refetchInterval: ({ state }) => pace(state.data?.items.some(isOpen)),
  });

export const fetchTenant = (name: string) => answer(api.GET('/api/v1/tenants/{name}', named(name)));

export const useTenant = (name: string) =>
  useQuery({
    queryKey: ['live', 'tenant', name],
    queryFn: () => fetchTenant(name),
    refetchInterval: ({ state: { data } }) =>
      pace(isOpen(data?.request) || (!!data?.tenant && isRowMoving(data.tenant))),
  });

/** For what she decides on: never from the cache, and never swapped while she reads it. */
const ONCE = { gcTime: 0, refetchOnWindowFocus: false, refetchOnReconnect: false };

export const useTenantOnce = (name: string) =>
  useQuery({ queryKey: ['once', name], queryFn: () => fetchTenant(name), ...ONCE });

export const usePlan = (name: string, body: PlanRequest, enabled = true) =>
  useQuery({
    queryKey: ['plan', name, body],
    queryFn: () => answer(api.POST('/api/v1/tenants/{name}/plan', { ...named(name), body })),
    enabled,
    ...ONCE,
  });

export const useCheck = (name: string, spec: Spec, create: boolean) =>
  useQuery({
    queryKey: ['check', name, spec, create],
    queryFn: () =>
      answer(api.POST('/api/v1/tenants/{name}/check', { ...named(name), body: { spec, create } })),
    enabled: name !== '',
    placeholderData: keepPreviousData,
    ...ONCE,
  });

export const useHistory = (name: string) =>
  useInfiniteQuery({
    queryKey: ['live', 'history', name],
    queryFn: ({ pageParam }) =>
      answer(
        api.GET('/api/v1/tenants/{name}/history', {
          params: { path: { name }, query: { before: pageParam, limit: 25 } },
        }),
      ),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: (page) => page.next,
    refetchInterval: ({ state }) => pace(state.data?.pages[0]?.items.some(isOpen)),
  });

export const usePeople = (name: string) =>
  useQuery({
    queryKey: ['live', 'people', name],
    queryFn: () => answer(api.GET('/api/v1/tenants/{name}/people', named(name))),
  });

export const useDeletions = () =>
  useQuery({
    queryKey: ['live', 'deletions'],
    queryFn: () => answer(api.GET('/api/v1/retained')),
    // An Undo shows here only once the cluster has it, so this list is never polled slowly.
    refetchInterval: ({ state }) => (state.data ? 2_000 : SLOW),
  });
