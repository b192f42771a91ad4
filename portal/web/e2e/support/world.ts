import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';

export type Who =
  'admin' | 'operator' | 'acmeAdmin' | 'acmeMember' | 'otherAdmin' | 'outsider' | 'newcomer';

interface World {
  url: string;
  kubeconfig: string;
  kubectl: string;
  people: Record<Who, { username: string; password: string; email: string }>;
  /** `team` is that of `acmeAdmin` and `acmeMember`. `gitops` was applied with kubectl. */
  tenants: { team: string; other: string; gitops: string };
}

const file = process.env.TENURE_PORTAL_WORLD;
if (!file)
  throw new Error('TENURE_PORTAL_WORLD is not set: run `make portal`, and source .sandbox/env');

export const world = JSON.parse(readFileSync(file, 'utf8')) as World;

export const unique = (word: string) => `${word}-${randomBytes(3).toString('hex')}`;

/** Runs kubectl as the cluster's admin. */
export async function kubectl(args: string[], input?: object) {
  const run = promisify(execFile)(world.kubectl, ['--kubeconfig', world.kubeconfig, ...args]);
  run.child.stdin?.end(input && JSON.stringify(input));
  return (await run).stdout;
}

export const patch = (name: string, spec: object) =>
  kubectl(['patch', 'platformtenant', name, '--type=merge', '-p', JSON.stringify({ spec })]);

/** One field of a tenant as the cluster has it. Empty if there is no such tenant. */
export const inCluster = (name: string, path: string) =>
  kubectl(['get', 'platformtenant', name, '--ignore-not-found', '-o', `jsonpath={${path}}`]);

/** The keys and the password in a tenant's Secrets. */
export async function credentialsOf(name: string) {
  const namespace = await inCluster(name, '.status.namespace');
  const json = await kubectl(['get', 'secrets', '-n', namespace, '-o', 'json']);
  const { items } = JSON.parse(json) as { items: { data?: Record<string, string> }[] };
  return items
    .flatMap((secret) => Object.entries(secret.data ?? {}))
    .filter(([key]) => /password|access_?key|token/i.test(key))
    .map(([, value]) => Buffer.from(value, 'base64').toString());
}
