import { fault } from '../../diagnosis/fault.ts';
import { hostPort, inRange } from '../../kube/net/address.ts';
import {
  holdsSocket,
  retransmittedSegments,
  type WaitingConnection,
  waitingConnections,
} from '../../kube/view/sockets.ts';
import { defineCheck, type History, type With } from '../check.ts';
import { hasOwnNetwork } from '../facts.ts';

/** The kernel doubles its wait each time, so this many in a row is over a second of silence, and not one lost packet. */
const STALLED_AFTER = 3;
const EVIDENCE_LIMIT = 5;

/** Reading the table makes the kernel walk the whole node's sockets, so it is seldom read while nothing is retransmitted. */
const RUNS_PER_READING = 10;

/** When the table of sockets was last read, and the count of retransmitted segments then. */
interface LastReading {
  run: number;
  segments: string | undefined;
  anyStalled: boolean;
}

/** Warns if a connection that the workload has open gets no answer, although a new one works. */
export const stalledConnections = defineCheck({
  name: 'stalled-connections',
  under: 'tcp',
  applies: ({ role }) => role === 'once' || role === 'sidecar',
  needs: ['view', 'route', 'addresses'],
  run(seen, { history, onDemand }, last?: LastReading) {
    const segments = retransmittedSegments(seen.view);
    const isQuiet = last && last.segments === segments && !last.anyStalled;
    const wasReadLately = last && history.runs - last.run < RUNS_PER_READING;
    if (isQuiet && wasReadLately && !onDemand) return undefined;

    const stalled = findStalled(seen, history);
    // On a shared network, only the sockets of a --process are known to be the workload's.
    const { process } = seen.view;
    const ofWorkload = stalled.filter(
      ({ inode }) => hasOwnNetwork(seen) || (process && holdsSocket(process.pid, inode)),
    );
    const evidence = ofWorkload.slice(0, EVIDENCE_LIMIT).map(describeStall);
    const memory = { run: history.runs, segments, anyStalled: stalled.length > 0 };
    return { detail: '', memory, warnings: [evidence.length > 0 && fault('connection-stalled', evidence)] };
  },
});

/** The connections to the apiserver that the other end has stopped acknowledging. */
function findStalled(
  { view, route, addresses }: With<'view' | 'route' | 'addresses'>,
  history: History,
): WaitingConnection[] {
  // Connections to a proxy may lead anywhere.
  if (route.proxy) return [];
  // Some network plugins put an apiserver's own address in the socket, in place of the Service's.
  const servers = [
    ...addresses.map((host) => ({ host, port: route.server.port })),
    ...(history.seen.apiservers ?? []),
  ];
  return waitingConnections(view)
    .filter(({ retransmits, probes }) => Math.max(retransmits, probes) >= STALLED_AFTER)
    .filter(({ remote }) =>
      servers.some(({ host, port }) => port === remote.port && inRange(remote.host, host)),
    );
}

function describeStall({ localPort, remote, retransmits, probes, unsentBytes }: WaitingConnection): string {
  const connection = `The connection from port ${localPort} to ${hostPort(remote)}`;
  return retransmits > 0
    ? `${connection} has retransmitted ${retransmits} times, with ${unsentBytes} bytes waiting.`
    : `${connection} has sent ${probes} keep-alive probes that got no answer.`;
}
