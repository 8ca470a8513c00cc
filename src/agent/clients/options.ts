// The clients' names. They are kept apart from the clients' rules, which a healthy start does not load.
import * as z from 'zod/mini';
import { UsageError } from '../../lib/errors.ts';
import { choice, type Option, withDefault } from '../../lib/options/option.ts';

export const CLIENT_NAMES = [
  'in-cluster',
  'kubectl',
  'helm',
  'tiller',
  'controller-runtime',
  'terraform',
  'terraform-v1',
  'terraform-helm',
  'terraform-helm-v1',
  'terraform-helm-v2',
  'python',
  'javascript',
  'java',
  'fabric8',
  'kube-rs',
] as const;

/** A client whose rules kubereach models. `in-cluster` is client-go's `rest.InClusterConfig`. */
export type KnownClient = (typeof CLIENT_NAMES)[number];

/** A value of --client. With `any`, the checks fail only if they would fail for every known client. */
export type ClientName = KnownClient | 'any';

/** The values of --client that take no arguments after `--`. */
export const IN_CLUSTER_NAMES = ['any', 'in-cluster', 'client-go'];

/** These fail in every pod that has no kubeconfig, so their failure is not worth a warning. */
export const NEED_A_KUBECONFIG: KnownClient[] = ['terraform-v1', 'terraform-helm-v1'];

/** The name by which people know a client. */
export function displayName(client: KnownClient): string {
  return client === 'in-cluster' ? 'client-go' : client;
}

const names = choice(
  ['any', 'client-go', ...CLIENT_NAMES],
  `the workload's client: ${CLIENT_NAMES.map(displayName).join(', ')}; with any, fail only if all of them would`,
);

export const clientOption: Option<ClientName> = withDefault('any', {
  ...names,
  schema: z.pipe(
    names.schema,
    z.transform((name) => (name === 'client-go' ? 'in-cluster' : name)),
  ),
});

export function requireClientFor(args: string[] | undefined, client: ClientName): void {
  if (args?.length && IN_CLUSTER_NAMES.includes(client)) {
    throw new UsageError(
      'arguments after -- are for a client; name it with --client, as in --client kubectl',
    );
  }
}
