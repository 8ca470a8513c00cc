// The checks passed for one client. This finds the other clients that would fail, or go elsewhere.
import { type Fault, fault, isFault } from '../../diagnosis/fault.ts';
import { reachesTrustedServer } from '../../kube/net/dial.ts';
import { proxyUrl } from '../../kube/net/tunnel.ts';
import { cached, grouped } from '../../lib/maps.ts';
import type { Run, With } from '../check.ts';
import { readToken } from '../credentials/token.ts';
import { displayName, NEED_A_KUBECONFIG } from './options.ts';
import { otherClients } from './registry.ts';
import { describeMaterial, serverUrl, type Target } from './target.ts';

type Checked = With<'view' | 'target' | 'route'>;

/** Makes one warning that lists what each differing client would do. No credentials are sent for them. */
export async function findDivergence(seen: Checked, run: Run): Promise<Fault | undefined> {
  const others = otherClients(seen, run.settings).filter(({ client }) => !NEED_A_KUBECONFIG.includes(client));
  const triedRoutes = new Map<string, Promise<string | undefined>>();
  const differenceOf = async (target: Target | Fault): Promise<string | undefined> => {
    if (isFault(target)) return describeFailure(target);
    const inConfig = configDifference(target, seen);
    return inConfig ?? cached(triedRoutes, proxyOf(target), () => routeDifference(target, seen, run));
  };
  const differences = await Promise.all(
    others.map(async ({ client, target }) => ({
      name: displayName(client),
      would: await differenceOf(target),
    })),
  );
  const first = differences.find(({ would }) => would);
  if (!first) return undefined;
  const evidence = [...grouped(differences, ({ would }) => would ?? [])].map(
    ([would, clients]) => `${clients.map(({ name }) => name).join(', ')}: would ${would}`,
  );
  return fault('client-diverges', evidence, { facts: { name: first.name } });
}

function describeFailure({ evidence }: Fault): string {
  return `fail, because ${evidence[0]}`;
}

/** Says how a client's server or token differs from those that were checked, in words that follow "would". */
function configDifference(theirs: Target, { view, target }: Checked): string | undefined {
  if (theirs.refusal) return describeFailure(theirs.refusal);
  const server = serverUrl(theirs.server);
  if (server !== serverUrl(target.server)) return `connect to ${server}, from ${theirs.origin}`;
  if (!theirs.token || !target.token || describeMaterial(theirs.token) !== describeMaterial(target.token))
    return "not use the pod's mounted token";
  const token = readToken(theirs.token, view, { trim: !theirs.rawToken });
  return isFault(token) ? describeFailure(token) : undefined;
}

function proxyOf({ proxy }: Target): string {
  return proxy ? proxyUrl(proxy) : 'direct';
}

/** Tries the route of a client that chooses another proxy, or none. An init container does not wait for that. */
async function routeDifference(theirs: Target, seen: Checked, run: Run): Promise<string | undefined> {
  if (proxyOf(theirs) === proxyOf(seen.target)) return undefined;
  const { proxy } = theirs;
  const route = proxy ? `through the proxy ${proxyUrl(proxy)}, from ${proxy.origin}` : 'without the proxy';
  if (run.settings.role === 'init') return `connect ${route}, which was not tried`;
  const works = await reachesTrustedServer({ ...seen.route, proxy }, run.attempt.briefly());
  return works ? undefined : `fail, because the apiserver cannot be reached ${route}`;
}
