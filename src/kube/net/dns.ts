import type { Resolver } from 'node:dns/promises';
import type { ResolverConfig } from '../view/resolver-config.ts';
import { isIp } from './address.ts';
import { type Attempt, failed, failedWith, type Probed } from './attempt.ts';

export interface Resolved {
  addresses: string[];
}

const NO_SUCH_NAME = new Set(['ENOTFOUND', 'ENODATA']);
const IPV6_GRACE_MS = 250;

/**
 * Resolves as Go does in a container: /etc/hosts, then the search list. The system's resolver cannot be
 * cancelled and would hold the process at exit, so it is asked only once DNS has shown that it answers.
 */
export async function resolveHost(
  host: string,
  config: () => ResolverConfig,
  attempt: Attempt,
): Promise<Probed<Resolved>> {
  if (!host) return failed('MALFORMED', 'no host');
  if (isIp(host)) return { addresses: [host] };
  const { pinned, nameservers, ...searchRules } = config();
  const name = host.toLowerCase().replace(/\.$/, '');
  const addresses = pinned(name).filter(isIp);
  if (addresses.length > 0) return { addresses };
  if (name === 'localhost') return { addresses: ['127.0.0.1', '::1'] };

  const isFullyQualified = host.endsWith('.');
  const candidates = isFullyQualified ? [name] : withSearchDomains(name, searchRules);
  const fromDns = await query(candidates, nameservers, attempt);
  const isUnknownToDns = 'error' in fromDns && NO_SUCH_NAME.has(fromDns.error.code);
  if (!isUnknownToDns) return fromDns;
  const fromSystem = await askSystem(host, attempt);
  return 'error' in fromSystem ? fromDns : fromSystem;
}

/** Lists the names to ask for, in order. A name with at least `ndots` dots is tried as it is first, and any other last. */
function withSearchDomains(
  name: string,
  { search, ndots }: Pick<ResolverConfig, 'search' | 'ndots'>,
): string[] {
  const searched = search.map((domain) => `${name}.${domain}`);
  const dots = name.split('.').length - 1;
  return dots >= ndots ? [name, ...searched] : [...searched, name];
}

/** Asks the nameservers for each name in turn, until one has addresses. */
export async function query(
  names: string[],
  nameservers: string[],
  attempt: Attempt,
): Promise<Probed<Resolved>> {
  const dns = await import('node:dns/promises');
  return attempt.step<Resolved>((settle) => {
    const resolver = new dns.Resolver({ timeout: 1000, tries: 4 });
    if (nameservers.some(isIp)) resolver.setServers(nameservers.filter(isIp));
    const remaining = [...names];
    firstAnswer(resolver, remaining).then(settle);
    return () => {
      // Emptying the list keeps `firstAnswer` from going on to the next name.
      remaining.length = 0;
      resolver.cancel();
    };
  });
}

/** Takes names off `remaining` until one has addresses. A resolver's failure is reported in preference to "no such host". */
async function firstAnswer(resolver: Resolver, remaining: string[]): Promise<Probed<Resolved>> {
  let outcome = failed('ENOTFOUND', 'no such host');
  for (let name = remaining.shift(); name !== undefined; name = remaining.shift()) {
    const [ipv4, ipv6] = await askBothFamilies(resolver, name);
    const addresses = [ipv4, ipv6].flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []));
    if (addresses.length > 0) return { addresses };
    const { reason } = ipv4 as PromiseRejectedResult;
    if (!NO_SUCH_NAME.has(reason.code)) outcome = failedWith(reason);
  }
  return outcome;
}

type Answer = PromiseSettledResult<string[]>;

/** Asks for IPv4 and IPv6 at once. Some resolvers never answer for IPv6, so that is cancelled soon after an IPv4 answer. */
async function askBothFamilies(resolver: Resolver, name: string): Promise<[ipv4: Answer, ipv6: Answer]> {
  const ipv4 = resolver.resolve4(name);
  const cancelSoon = (): NodeJS.Timeout => setTimeout(() => resolver.cancel(), IPV6_GRACE_MS);
  const cancelTimer = ipv4.then(cancelSoon).catch(() => undefined);
  const answers = await Promise.allSettled([ipv4, resolver.resolve6(name)]);
  clearTimeout(await cancelTimer);
  return answers;
}

/** Resolves a name with the system's resolver, since a laptop has more sources than DNS, such as mDNS or a VPN. */
async function askSystem(host: string, attempt: Attempt): Promise<Probed<Resolved>> {
  const dns = await import('node:dns/promises');
  return attempt.step<Resolved>((settle) => {
    dns.lookup(host, { all: true }).then(
      (found) => settle({ addresses: found.map((entry) => entry.address) }),
      (error) => settle(failedWith(error)),
    );
    return () => {};
  });
}
