import * as z from 'zod/mini';
import { UsageError } from '../../lib/errors.ts';
import { choice, type Option, withDefault } from '../../lib/options/option.ts';
/** Apart from the rules themselves, so that the default path need not load them. */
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

/** A client whose rules kubereach models. */
export type KnownClient = (typeof CLIENT_NAMES)[number];
export type ClientName = KnownClient;

/** The default is client-go's own way, and many know it by that name. */
export const IN_CLUSTER_NAMES = ['in-cluster', 'client-go'];

const anyName = choice(
  [...CLIENT_NAMES, 'client-go'],
  `judge by this client's rules: client-go (the default's other name), ${CLIENT_NAMES.slice(1).join(', ')}`,
);

export const clientOption: Option<ClientName> = withDefault('in-cluster', {
  ...anyName,
  schema: z.pipe(
    anyName.schema,
    z.transform((name) => (name === 'client-go' ? 'in-cluster' : name)),
  ),
});

export function requireClientFor(args: string[] | undefined, client: ClientName): void {
  if (args?.length && client === 'in-cluster') {
    throw new UsageError(
      "arguments after -- are a client's own; name it with --client, as in --client kubectl",
    );
  }
}
