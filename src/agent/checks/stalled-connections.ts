import { fault } from '../../diagnosis/fault.ts';
import { hostPort, inRange } from '../../kube/net/address.ts';
import {
  holdsSocket,
  isOnHostNetwork,
  retransmittedSegments,
  waitingConnections,
} from '../../kube/view/sockets.ts';
import { defineCheck } from '../check.ts';
import { HOST_VARIABLE } from '../clients/service-account.ts';

/** The kernel doubles its wait each time, so this many in a row is over a second of silence, and no lost packet. */
const STALLED_AFTER = 3;
const EVIDENCE_LIMIT = 5;

/** The kernel walks the whole node's sockets for each reading. So while nothing is retransmitted, we seldom ask. */
const PASSES_PER_READING = 10;

/** When the table of sockets was last read, and the count of retransmitted segments then. */
interface RecognizedError {
  pass: number;
  segments: string | undefined;
  anyStalled: boolean;
}

/** Our new connection works. This looks at the ones that the workload has open. */
export const stalledConnections = defineCheck({
  name: 'stalled-connections',
  under: 'tcp',
  applies: ({ role }) => role === 'once' || role === 'sidecar',
  needs: ['view', 'route', 'addresses'],
  run({ view, route, addresses, credentials }, { history, watched }, last?: RecognizedError) {
    const segments = retransmittedSegments(view);
    const quiet = last && last.segments === segments && !last.anyStalled;
    if (quiet && !watched && history.passes - last.pass < PASSES_PER_READING) return undefined;

    // Some network plugins put an apiserver's own address in the socket, in place of the Service's.
    const servers = [
      ...addresses.map((host) => ({ host, port: route.server.port })),
      ...(history.seen.apiservers ?? []),
    ];
    // Connections to a proxy may lead anywhere.
    const stalled = (route.proxy ? [] : waitingConnections(view)).filter(
      ({ remote, retransmits, probes }) =>
        Math.max(retransmits, probes) >= STALLED_AFTER &&
        servers.some(({ host, port }) => port === remote.port && inRange(remote.host, host)),
    );
    const memory = { pass: history.passes, segments, anyStalled: stalled.length > 0 };
    if (stalled.length === 0) return { detail: '', memory };

    // Outside a network of the pod's own, only a process that we were given is known to be the workload.
    const shared =
      view.env[HOST_VARIABLE] === undefined || isOnHostNetwork(view, credentials?.token?.claims?.node);
    const own = stalled.filter(
      ({ inode }) => !shared || (view.process && holdsSocket(view.process.pid, inode)),
    );
    const evidence = own
      .slice(0, EVIDENCE_LIMIT)
      .map(({ localPort, remote, retransmits, probes, unsentBytes }) => {
        const silence =
          retransmits > 0
            ? `has retransmitted ${retransmits} times, with ${unsentBytes} bytes waiting`
            : `has sent ${probes} probes that got no answer`;
        return `The connection from port ${localPort} to ${hostPort(remote)} ${silence}.`;
      });
    return { detail: '', memory, warnings: [own.length > 0 && fault('connection-stalled', evidence)] };
  },
});
