import { type Fault, fault } from '../../diagnosis/fault.ts';
import { passed } from '../../diagnosis/outcome.ts';
import { isIp } from '../../kube/net/address.ts';
import type { ProbeError } from '../../kube/net/attempt.ts';
import { resolveHost } from '../../kube/net/dns.ts';
import { clusterDomain, type ResolverConfig, readResolverConfig } from '../../kube/view/resolver-config.ts';
import { listed } from '../../lib/words.ts';
import { defineCheck } from '../check.ts';
import { routeTo } from '../facts.ts';

const MISREAD_URL = 'its URL is misread: remove any quotes or spaces, and percent-encode the password';

/** Looks up the host that the client connects to: the apiserver's, or its proxy's. */
export const dns = defineCheck({
  name: 'dns',
  timed: true,
  needs: ['view', 'target'],
  gives: ['route', 'addresses'],
  async run(seen, { attempt }) {
    const route = routeTo(seen);
    const { host } = route.proxy ?? route.server;
    if (!host) return { fault: fault('dns-failed', [MISREAD_URL]), value: { route } };
    if (isIp(host))
      return { detail: `${host} needs no lookup`, skipped: true, value: { route, addresses: [host] } };
    const resolved = await resolveHost(host, route.resolver, attempt);
    if ('error' in resolved)
      return { fault: lookupFault('dns-failed', host, resolved.error, route.resolver()), value: { route } };
    const { addresses } = resolved;
    return { detail: `${host} is ${listed(addresses, 4)}`, value: { route, addresses } };
  },
});

const SERVICE_NAME = 'kubernetes.default.svc';

/** Looks up the kubernetes Service by name, because Fluent Bit and many scripts connect to that and not to its address. */
export const clusterDns = defineCheck({
  name: 'cluster-dns',
  under: 'dns',
  applies: ({ role }) => role === 'once' || role === 'sidecar',
  needs: ['view'],
  async run({ view }, { settings, history, attempt }) {
    // A startup probe may be waiting for a sidecar's first success, which a dead nameserver must not delay.
    const isStartingUp = settings.role === 'sidecar' && !history.lastGood;
    if (isStartingUp || attempt.isShortOfTime) return undefined;
    const config = readResolverConfig(view);
    const domain = clusterDomain(config);
    if (!domain) return undefined;
    // The other domains of the search list would only cost queries that are sure to fail.
    const direct = (): ResolverConfig => ({ ...config, search: [domain], ndots: 5 });
    const resolved = await resolveHost(SERVICE_NAME, direct, attempt.limitedTo(attempt.stepMs / 2));
    if (!('error' in resolved)) return passed(`${SERVICE_NAME} is ${listed(resolved.addresses, 4)}`);
    const warning = lookupFault('cluster-dns-failed', SERVICE_NAME, resolved.error, config);
    return passed(`${SERVICE_NAME} does not resolve`, warning);
  },
});

function lookupFault(
  code: 'dns-failed' | 'cluster-dns-failed',
  host: string,
  error: ProbeError,
  { nameservers, search }: ResolverConfig,
): Fault {
  const config = `Nameservers: ${listed(nameservers) || 'none'}. Search list: ${listed(search) || 'none'}.`;
  if (error.code === 'ENOTFOUND') return fault(code, [`${host}: no such host`, config]);
  const variant = ['ESERVFAIL', 'EREFUSED'].includes(error.code) ? 'server-failure' : 'no-answer';
  // The Service's name gets only half of a step's time, so a slow nameserver may still answer the workload.
  const likely = code === 'cluster-dns-failed' && error.code === 'TIMEOUT';
  return fault(code, [`${host}: the lookup failed (${error.message})`, config], { variant, likely });
}
