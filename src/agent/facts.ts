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
    // The report that says kubereach is out of file descriptors calls this too, and must not fail.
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
  const isInPod = view?.env[HOST_VARIABLE] !== undefined;
  if (!isInPod) return false;
  // With hostNetwork, the kubelet says so in the first line of /etc/hosts, and the pod has its node's hostname.
  if (readText(view, '/etc/hosts')?.includes('(host network)')) return false;
  const hasNodesHostname = credentials?.token?.claims?.node === hostname();
  return !hasNodesHostname;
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
  const isInPod = env[HOST_VARIABLE] !== undefined;
  const podFromEnv = env.POD_NAME || (isInPod ? env.HOSTNAME : undefined);
  return {
    namespace: podNamespace(seen, mount),
    ...serviceAccountOf(claims?.subject),
    pod: claims?.pod?.name ?? (podFromEnv || undefined),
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
  // GODEBUG=tlsmlkem=0 makes a Go client's TLS hello fit one packet, so kubereach then sends a small one too.
  const smallHello = /\btls(mlkem|kyber)=0/.test(view.env.GODEBUG ?? '');
  const { cert, key } = credentials?.certificate ?? {};
  const tls = { name: serverName ?? server.host, roots: trust, cert, key, insecure, smallHello };
  const isHttps = server.scheme === 'https';
  return { server, proxy, tls: isHttps ? tls : undefined, resolver: () => readResolverConfig(view) };
}
