import { useMutation } from '@tanstack/react-query';
import { useRef } from 'react';
import { answer, api } from './client';
import { named, queryClient } from './queries';
import type { Person, Spec } from './types';

type Etag = string | null | undefined;

const guarded = <Path>(path: Path, etag: Etag) => ({
  params: { path, header: { 'If-Match': etag ?? '' } },
});

export const writes = {
  create: (name: string, spec: Spec) =>
    answer(api.POST('/api/v1/tenants', { body: { name, spec } })),
  update: (name: string, etag: Etag, spec: Spec) =>
    answer(api.PUT('/api/v1/tenants/{name}', { ...guarded({ name }, etag), body: { spec } })),
  delete: (name: string, etag: Etag, confirm: string) =>
    answer(
      api.DELETE('/api/v1/tenants/{name}', {
        params: { ...guarded({ name }, etag).params, query: { confirm } },
      }),
    ),
  rotate: (name: string, etag: Etag) =>
    answer(api.POST('/api/v1/tenants/{name}/rotate', guarded({ name }, etag))),
  suspend: (name: string, etag: Etag, at?: string) =>
    answer(
      api.POST('/api/v1/tenants/{name}/suspend', { ...guarded({ name }, etag), body: { at } }),
    ),
  resume: (name: string, etag: Etag, until?: string) =>
    answer(
      api.POST('/api/v1/tenants/{name}/resume', { ...guarded({ name }, etag), body: { until } }),
    ),
  retain: (name: string, etag: Etag) =>
    answer(api.POST('/api/v1/tenants/{name}/retain', guarded({ name }, etag))),
  undoDeletion: (name: string, etag: Etag) =>
    answer(api.POST('/api/v1/tenants/{name}/restore', guarded({ name }, etag))),
  confirmDeletion: (name: string, etag: Etag, body: { confirm: string; now: boolean }) =>
    answer(api.POST('/api/v1/tenants/{name}/confirm-delete', { ...guarded({ name }, etag), body })),
  restoreRetained: (slug: string, etag: Etag) =>
    answer(api.POST('/api/v1/retained/{slug}/restore', guarded({ slug }, etag))),
  purge: (slug: string, etag: Etag, confirm: string) =>
    answer(
      api.POST('/api/v1/retained/{slug}/purge', {
        ...guarded({ slug }, etag),
        body: { confirm },
      }),
    ),
  addPerson: (name: string, account: string, role: Person['role']) =>
    answer(api.POST('/api/v1/tenants/{name}/people', { ...named(name), body: { account, role } })),
  removePerson: (name: string, id: string) =>
    answer(api.DELETE('/api/v1/tenants/{name}/people/{id}', { params: { path: { name, id } } })),
};

const refresh = () => queryClient.invalidateQueries({ queryKey: ['live'] });

/** Runs a write. `then` is called once the pages on show have been read again. */
export function useWrite<Result, Input = void>(
  write: (input: Input) => Promise<Result>,
  then?: (result: Result) => void,
) {
  // The second click of a double click comes before the button is busy.
  const running = useRef(false);
  const mutation = useMutation({
    mutationFn: write,
    onSettled: () => {
      running.current = false;
    },
    onSuccess: async (result) => {
      await refresh();
      then?.(result);
    },
    onError: () => void refresh(),
  });
  const mutate = (input: Input) => {
    if (running.current) return;
    running.current = true;
    mutation.mutate(input);
  };
  return { ...mutation, mutate };
}
