import { hostname } from 'node:os';
import { join } from 'node:path';
import type { KnownFacts } from '../diagnosis/fault.ts';
import type { Route } from '../kube/net/dial.ts';
import { readResolverConfig } from '../kube/view/resolver-config.ts';
import { readText } from '../kube/view/view.ts';
import { isOutOfDescriptors } from '../lib/errors.ts';
import type { Observed, With } from './check.ts';
import { HOST_VARIABLE } from './clients/service-account.ts';
import { serviceAccountOf } from './credentials/claims.ts';
import { NAMESPACE_NAME } from './permissions/requirement.ts';

/** Captures the namespace in `shop.svc.cluster.local`. */
const SERVICE_DOMAIN = /^([^.]+)\.svc\./;

/** The pod's own namespace. If nothing is mounted, it is read from the DNS search list. */
export function podNamespace({ view, credentials }: Observed, mount: string): string | undefined {
  if (!view) return undefined;
  try {
    const namespace =
      readText(view, join(mount, 'namespace'))?.trim() ||
      serviceAccountOf(credentials?.token?.claims?.subject)?.namespace ||
      view.env.POD_NAMESPACE ||
      SERVICE_DOMAIN.exec(readResolverConfig(view).search[0] ?? '')?.[1];
    return namespace && NAMESPACE_NAME.test(namespace) ? namespace : undefined;
  } catch (error) {
    // The report of that very error must still be made.
    if (isOutOfDescriptors(error)) return undefined;
    throw error;
  }
}

/** Who the workload is, and the namespace in which its client acts when it names none. */
export function subjectOf(seen: Observed, mount: string): { username: string; namespace: string } {
  const namespace = seen.target?.namespace ?? podNamespace(seen, mount) ?? 'default';
  return { username: seen.identity?.username ?? 'USER', namespace };
}

/** Whether this is a pod with a network namespace of its own, and not a machine or a pod with hostNetwork. */
export function hasOwnNetwork({ view, credentials }: Observed): boolean {
  if (view?.env[HOST_VARIABLE] === undefined) return false;
  // The kubelet says so in the first line of /etc/hosts.
  const isHostNetwork = readText(view, '/etc/hosts')?.includes('(host network)');
  return !isHostNetwork && credentials?.token?.claims?.node !== hostname();
}

/** The facts that fixes are filled in with. */
export function podFacts(
  seen: Observed,
  mount: string,
): KnownFacts & Partial<Record<'namespace' | 'pod' | 'node', string>> {
  const { view, target, credentials } = seen;
  if (!view) return {};
  const claims = credentials?.token?.claims;
  const { env, uid, gid } = view;
  const podHostname = env[HOST_VARIABLE] === undefined ? undefined : env.HOSTNAME;
  return {
    namespace: podNamespace(seen, mount),
    ...serviceAccountOf(claims?.subject),
    pod: claims?.pod?.name ?? (env.POD_NAME || podHostname || undefined),
    node: claims?.node ?? (env.NODE_NAME || undefined),
    uid,
    gid,
    host: target?.server.host,
    port: target?.server.port,
  };
}

/** The route to the target, with the CA and the client certificate if they have been read. */
export function routeTo({ target, view, trust, credentials }: With<'target' | 'view'>): Route {
  const { server, proxy, serverName, insecure } = target;
  // This setting fixes a path that loses large hellos for Go, so it must do the same for kubereach.
  const smallHello = /\btls(mlkem|kyber)=0/.test(view.env.GODEBUG ?? '');
  const { cert, key } = credentials?.certificate ?? {};
  const tls = { name: serverName ?? server.host, roots: trust, cert, key, insecure, smallHello };
  const isHttps = server.scheme === 'https';
  return { server, proxy, tls: isHttps ? tls : undefined, resolver: () => readResolverConfig(view) };
}
