import { alwaysFails, describeSeries, type Series } from '../../diagnosis/experiments.ts';
import { fault } from '../../diagnosis/fault.ts';
import { passed } from '../../diagnosis/outcome.ts';
import { bodyOf } from '../../kube/api/reply.ts';
import type { Session } from '../../kube/api/session.ts';
import { type Address, hostPort, isIp } from '../../kube/net/address.ts';
import { grouped } from '../../lib/maps.ts';
import { listed } from '../../lib/words.ts';
import { defineCheck, type History, type Observed, type Run, type With } from '../check.ts';

export const MOST_APISERVERS = 9;

/** Whether the client connects straight to the kubernetes Service. Only then are the addresses behind it on its path. */
function usesService({ target }: Observed): boolean {
  return target?.source === 'in-cluster' && !target.proxy;
}

/** The apiservers' own addresses: from --apiservers, or else as this run or an earlier one read them. */
export function knownApiservers(seen: Observed, { settings, history }: Run): Address[] {
  if (!usesService(seen)) return [];
  return settings.apiservers ?? seen.apiservers ?? history.seen.apiservers ?? [];
}

/** Reads the apiservers' own addresses from the kubernetes EndpointSlice. Few ServiceAccounts have that permission. */
export async function readApiservers(session: Session, seen: Observed): Promise<Address[] | undefined> {
  if (!usesService(seen)) return undefined;
  const { apiserverAddresses, ENDPOINT_SLICE_PATH } = await import('../../kube/api/discovery.ts');
  const found = bodyOf(apiserverAddresses, await session.get(ENDPOINT_SLICE_PATH));
  return found?.filter(({ host }) => isIp(host)).slice(0, MOST_APISERVERS);
}

/** Reads the apiservers' addresses while connections work, so that each can be tried after a failure. */
export const endpoints = defineCheck({
  name: 'endpoints',
  under: 'tcp',
  applies: ({ role, experiments }) => role === 'sidecar' || experiments === true,
  needs: ['session', 'identity'],
  gives: ['apiservers'],
  every: 10,
  async run(seen) {
    if (seen.identity.legacy) return undefined;
    const apiservers = await readApiservers(seen.session, seen);
    return apiservers && { detail: '', value: { apiservers } };
  },
});

/** Warns while one apiserver among working ones stays broken, or while failures keep coming back. */
export const intermittence = defineCheck({
  name: 'intermittence',
  under: 'tcp',
  applies: ({ role }) => role === 'sidecar',
  needs: ['route'],
  gives: ['brokenApiservers'],
  async run(seen, run) {
    const broken = await recheckApiservers(seen, run);
    const evidence = [...broken.map((series) => describeSeries(series)), ...describeOutages(run.history)];
    const [firstBroken] = broken;
    if (firstBroken) {
      const details = { variant: 'some-apiservers', facts: { name: firstBroken.address } } as const;
      // This leaves `brokenApiservers` as it is, so that the next run tries them again.
      return passed('', fault('intermittent-failures', evidence, details));
    }
    const warning = evidence.length > 0 && fault('intermittent-failures', evidence);
    return { detail: '', value: { brokenApiservers: [] }, warnings: [warning] };
  },
});

/** Connects once to each apiserver that was found broken and is still behind the Service. Returns those that fail. */
async function recheckApiservers(seen: With<'route'>, run: Run): Promise<Series[]> {
  const { attempt, history } = run;
  const suspects = knownApiservers(seen, run).filter((one) =>
    history.seen.brokenApiservers?.includes(hostPort(one)),
  );
  if (suspects.length === 0 || attempt.isShortOfTime || attempt.pause) return [];
  const { probeOf, requestFor, tryApiservers } = await import('../experiments/connections.ts');
  const probe = probeOf(seen, attempt, requestFor('/readyz'));
  return (await tryApiservers(probe, suspects, 1)).filter(alwaysFails);
}

/** This many separate outages among the recent runs make a fault intermittent. */
const OUTAGES_TO_WARN = 3;

/** Sums up the recent failures, if they came in enough separate outages to warn of. */
function describeOutages({ recent }: History): string[] {
  const failures = recent.filter((code) => code !== undefined);
  // An outage begins with each failed run that does not follow another.
  const outages = recent.filter((code, index) => code && !recent[index - 1]).length;
  if (outages < OUTAGES_TO_WARN) return [];
  const counts = [...grouped(failures, (code) => code)].map(([code, all]) => `${code} ${all.length} times`);
  return [
    `${failures.length} of the last ${recent.length} runs failed, in ${outages} outages: ${listed(counts)}.`,
  ];
}
