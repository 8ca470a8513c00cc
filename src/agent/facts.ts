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

/** The pod's own namespace. Even with nothing mounted, its DNS search list gives it away. */
export function podNamespace({ view, credentials }: Observed, mount: string): string | undefined {
  if (!view) return undefined;
  try {
    const namespace =
      readText(view, join(mount, 'namespace'))?.trim() ||
      serviceAccountOf(credentials?.token?.claims?.subject)?.namespace ||
      view.env.POD_NAMESPACE ||
      /^([^.]+)\.svc\./.exec(readResolverConfig(view).search[0] ?? '')?.[1];
    return namespace && NAMESPACE_NAME.test(namespace) ? namespace : undefined;
  } catch (error) {
    // The report that says so must still be made.
    if (isOutOfDescriptors(error)) return undefined;
    throw error;
  }
}

/** Who the workload is, and the namespace in which its client acts when it names none. */
export function subjectOf(seen: Observed, mount: string): { username: string; namespace: string } {
  const namespace = seen.target?.namespace ?? podNamespace(seen, mount) ?? 'default';
  return { username: seen.identity?.username ?? 'USER', namespace };
}

/** What fixes are filled in with. */
export function podFacts(
  seen: Observed,
  mount: string,
): KnownFacts & Partial<Record<'namespace' | 'pod' | 'node', string>> {
  const { view, target, credentials } = seen;
  if (!view) return {};
  const claims = credentials?.token?.claims;
  const { env, uid, gid } = view;
  const hostname = env[HOST_VARIABLE] === undefined ? undefined : env.HOSTNAME;
  return {
    namespace: podNamespace(seen, mount),
    ...serviceAccountOf(claims?.subject),
    pod: claims?.pod?.name ?? (env.POD_NAME || hostname || undefined),
    node: claims?.node ?? (env.NODE_NAME || undefined),
    uid,
    gid,
    host: target?.server.host,
    port: target?.server.port,
  };
}

/** The way to the target, with as much trust and as many credentials as have been read. */
export function routeTo({ target, view, trust, credentials }: With<'target' | 'view'>): Route {
  const { server, proxy, serverName, insecure } = target;
  // The cure for a path that loses large hellos must work for us as it does for Go.
  const smallHello = /\btls(mlkem|kyber)=0/.test(view.env.GODEBUG ?? '');
  const { cert, key } = credentials?.certificate ?? {};
  return {
    server,
    proxy,
    tls:
      server.scheme === 'https'
        ? { name: serverName ?? server.host, roots: trust, cert, key, insecure, smallHello }
        : undefined,
    resolver: () => readResolverConfig(view),
  };
}
