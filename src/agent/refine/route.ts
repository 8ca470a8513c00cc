import { type Fault, withEvidence } from '../../diagnosis/fault.ts';
import { interfaceAddresses, sourceAddressFor } from '../../kube/net/interfaces.ts';
import { listed } from '../../lib/words.ts';
import type { Refiner } from '../check.ts';
import { hasOwnNetwork } from '../facts.ts';

/** Container runtimes give this name to a pod's interface on the pod network. */
const POD_INTERFACE = 'eth0';

const LOST_PACKETS = ['connection-timeout', 'connection-refused', 'network-unreachable'];

/** With these variants, some connections to the same address work, so its route is right. */
const ROUTE_WORKS = ['intermittent', 'some-apiservers'];

/** If no connection gets through, finds which interface its packets leave by. Service addresses work only on the pod network. */
export const byRoute: Refiner = async (cause, { seen }, { attempt }) => {
  const { route, experiments } = seen;
  const host = seen.addresses?.[0];
  if (!LOST_PACKETS.includes(cause.code) || ROUTE_WORKS.includes(cause.variant ?? '')) return undefined;
  if (!host || !route || route.proxy) return undefined;
  const interfaces = interfaceAddresses();
  const chosen = await sourceAddressFor({ host, port: route.server.port }, attempt.briefly());
  if ('error' in chosen) {
    if (cause.code !== 'network-unreachable') return cause;
    const addresses = listed(interfaces.map(({ name, address }) => `${address} on ${name}`)) || 'none';
    return withEvidence(cause, [`There is no route to ${host} from here. Local addresses: ${addresses}.`]);
  }

  const { source } = chosen;
  const name = interfaces.find(({ address }) => address === source)?.name;
  const hasPodNetwork = interfaces.some((entry) => entry.name === POD_INTERFACE) && hasOwnNetwork(seen);
  if (!name || !hasPodNetwork) return undefined;
  const isPodNetwork = name === POD_INTERFACE;
  const value = { experiments: { ...experiments, route: { interface: name, source, isPodNetwork } } };
  const leaves = `Packets to ${host} leave the pod through ${name}, from ${source}.`;
  if (isPodNetwork)
    return { fault: withEvidence(cause, [`${leaves} That is the pod network, as it should be.`]), value };
  const narrowed = { ...cause, variant: 'second-network', likely: true, facts: { host, name } } as Fault;
  return { fault: withEvidence(narrowed, [`${leaves} The pod network is on ${POD_INTERFACE}.`]), value };
};
