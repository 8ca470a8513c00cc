import { fault } from '../../diagnosis/fault.ts';
import { bodyOf } from '../../kube/api/reply.ts';
import { Session, type SessionSettings } from '../../kube/api/session.ts';
import { type Address, hostPort, isIp } from '../../kube/net/address.ts';
import type { Attempt } from '../../kube/net/attempt.ts';
import { dial, type Route } from '../../kube/net/dial.ts';
import { isVerified } from '../../kube/net/tls.ts';
import { listed, plural } from '../../lib/words.ts';
import { defineCheck, type History, type Observed, type Run } from '../check.ts';
import type { Sweep } from '../seen.ts';
import { degraded, notReady } from './readiness.ts';

const ADDRESS_LIMIT = 9;
const CONTROLS = 4;

/** Dials every apiserver on its own address. Each pass earns one probe, so on average that adds one connection. */
export async function sweepApiservers(
  { route, credentials }: Observed,
  { attempt, history }: Run,
  during?: string,
): Promise<Sweep | undefined> {
  const { apiservers = [], sweep: last } = history.seen;
  const earned = (last?.credit ?? ADDRESS_LIMIT) + history.passes - (last?.pass ?? 0);
  const credit = Math.min(earned, 2 * ADDRESS_LIMIT) - apiservers.length;
  // With little time left, every apiserver would look dead.
  const tooLate = attempt.remainingMs < attempt.stepMs / 2;
  if (!route || apiservers.length === 0 || credit < 0 || tooLate || attempt.pause) return undefined;
  const ask = (server: Address, part: Attempt): Promise<string | undefined> =>
    probe({ ...route, server }, credentials?.headers ?? {}, part);
  const first = await Promise.all(apiservers.map((server) => ask(server, attempt.limitedTo(attempt.stepMs))));
  const probes = apiservers.map(async (server, index) => {
    const [address, problem] = [hostPort(server), first[index]];
    const known = last?.probes.some((earlier) => earlier.address === address && earlier.problem);
    if (!problem || known || first.every(Boolean)) return { address, problem };
    // One apiserver is not singled out for one connection that failed.
    const again = await Promise.all(Array.from({ length: CONTROLS }, () => ask(server, attempt.briefly())));
    return { address, problem: again.every(Boolean) ? problem : undefined };
  });
  return { probes: await Promise.all(probes), during, pass: history.passes, credit };
}

/** Whether it found a broken apiserver among working ones. */
export function isMixed(sweep: Sweep | undefined): boolean {
  return new Set(sweep?.probes.map(({ problem }) => problem === undefined)).size === 2;
}

/** The certificate is verified for the Service's name, as it would be behind the Service. */
async function probe(
  route: Route,
  credentials: SessionSettings['credentials'],
  attempt: Attempt,
): Promise<string | undefined> {
  const dialled = await dial(route, attempt);
  if ('error' in dialled)
    return `${dialled.step}: ${dialled.error.code === 'ECONNREFUSED' ? 'connection refused' : dialled.error.message}`;
  if (dialled.handshake && !isVerified(dialled.handshake))
    return `its certificate does not verify (${dialled.handshake.chainError ?? 'it lacks the name'})`;
  const session = new Session({ route, pathPrefix: '', credentials, retries: 0 }, attempt, dialled);
  const reply = await session.get('/readyz');
  if ('error' in reply) return reply.error.message;
  if (reply.status === 401) return 'it rejects the token';
  return reply.status >= 500 && !degraded(reply)
    ? (notReady(reply)?.evidence[0] ?? `HTTP ${reply.status}`)
    : undefined;
}

export function describeSweep({ probes }: Sweep): string[] {
  const well = probes.filter(({ problem }) => !problem).map(({ address }) => address);
  const total = plural(probes.length, 'apiserver');
  // Where all fail, the fault may as well be the path's or the token's.
  const verdict = well.length > 0 ? 'is broken' : 'fails too';
  return [
    ...probes.flatMap(({ address, problem }) =>
      problem ? `The apiserver at ${address} ${verdict}: ${problem}.` : [],
    ),
    well.length > 0
      ? `Dialled directly, ${well.length} of ${total} answered: ${listed(well)}.`
      : `Dialled directly, none of ${total} works for this pod.`,
  ];
}

/** Learns the apiservers' own addresses, if it may read them, so that each can be dialled after a failure. */
export const endpoints = defineCheck({
  name: 'endpoints',
  under: 'tcp',
  applies: ({ role }) => role === 'sidecar',
  needs: ['session', 'target', 'identity'],
  gives: ['apiservers'],
  every: 10,
  async run({ session, target, identity }) {
    // From outside the cluster, or through a proxy, those addresses say nothing of our path.
    if (target.source !== 'in-cluster' || target.proxy || identity.legacy) return undefined;
    const { apiserverAddresses, ENDPOINT_SLICE_PATH } = await import('../../kube/api/discovery.ts');
    const found = bodyOf(apiserverAddresses, await session.get(ENDPOINT_SLICE_PATH));
    const apiservers = found?.filter(({ host }) => isIp(host)).slice(0, ADDRESS_LIMIT);
    return apiservers && { detail: '', value: { apiservers } };
  },
});

/** This many separate failures among the recent passes is a fault that comes and goes. */
const FLAPS = 3;

/** Warns while one apiserver among working ones stays broken, or while failures keep coming back. */
export const intermittence = defineCheck({
  name: 'intermittence',
  under: 'tcp',
  applies: ({ role }) => role === 'sidecar',
  needs: [],
  gives: ['sweep'],
  async run(seen, pass) {
    const last = pass.history.seen.sweep;
    const sweep = (isMixed(last) && (await sweepApiservers(seen, pass))) || last;
    const evidence = [
      ...(sweep && isMixed(sweep) ? describeSweep(sweep) : []),
      ...describeFlapping(pass.history),
    ];
    return {
      detail: '',
      value: { sweep },
      warnings: [evidence.length > 0 && fault('intermittent-failures', evidence)],
    };
  },
});

export function describeFlapping({ recent }: History): string[] {
  const failures = recent.filter((code) => code !== undefined);
  const onsets = recent.filter((code, index) => code && !recent[index - 1]).length;
  if (onsets < FLAPS) return [];
  const tally = [...new Set(failures)].map(
    (code) => `${code} ${failures.filter((other) => other === code).length} times`,
  );
  return [
    `${failures.length} of the last ${recent.length} passes failed, in ${onsets} outages: ${listed(tally)}.`,
  ];
}
