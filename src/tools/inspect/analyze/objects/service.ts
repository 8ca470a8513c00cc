import * as z from 'zod/mini';
import { HOST_VARIABLE, PORT_VARIABLE } from '../../../../agent/clients/service-account.ts';
import { fault } from '../../../../diagnosis/fault.ts';
import { apiserverAddresses as sliceAddresses } from '../../../../kube/api/discovery.ts';
import { type Address, hostPort, isIp, parsePort } from '../../../../kube/net/address.ts';
import { listed } from '../../../../lib/words.ts';
import type { Container } from '../../../manifests/workload.ts';
import { isUnread, itemsOf, type Lookup, type ObjectOf, type Objects } from '../../objects.ts';
import type { Observation, Subject } from '../../observation.ts';
import { type Analysis, checked, failed, skipped } from '../analyzer.ts';
import { environmentOf, valueIn } from './environment.ts';

const AKS_ANNOTATION = 'kubernetes.azure.com/set-kube-service-host-fqdn';
const SERVICE_LABEL = 'kubernetes.io/service-name';

/** Checks that the kubernetes Service has endpoints. */
export function analyzeService({ objects }: Subject): Analysis {
  const apiservers = apiserverAddresses(objects);
  if (isUnread(apiservers)) return skipped(`skipped: ${apiservers.unread}`);
  if (apiservers.items.length > 0)
    return checked(`the kubernetes Service leads to ${listed(apiservers.items.map(hostPort))}`);
  const evidence = 'the kubernetes Service in default has no endpoints';
  return failed(fault('connection-refused', [evidence], { variant: 'no-endpoints' }), ['connection-timeout']);
}

/** Returns the apiservers' own addresses, which the kubernetes Service leads to. */
export function apiserverAddresses(objects: Objects): Lookup<Address> {
  return objects.shared(findApiservers);
}

/** Reads the addresses from the kubernetes Service's EndpointSlices. */
function findApiservers(objects: Objects): Lookup<Address> {
  const slices = findApiserverSlices(objects);
  if (isUnread(slices)) return slices;
  return { items: slices.items.flatMap((slice) => z.parse(sliceAddresses, slice)) };
}

/** Finds the kubernetes Service's EndpointSlices by their usual name, or else by their label. */
function findApiserverSlices(objects: Objects): Lookup<ObjectOf<'EndpointSlice'>> {
  const named = objects.find({ kind: 'EndpointSlice', namespace: 'default', name: 'kubernetes' });
  if (isUnread(named) || named.items.length > 0) return named;
  // Where something else writes the Endpoints, as in k0s, their slice has a generated name.
  return endpointSlicesOf(objects, 'default', 'kubernetes');
}

export function endpointSlicesOf(
  objects: Objects,
  namespace: string,
  service: string,
): Lookup<ObjectOf<'EndpointSlice'>> {
  const found = objects.find({
    kind: 'EndpointSlice',
    namespace,
    labelSelector: `${SERVICE_LABEL}=${service}`,
  });
  if (isUnread(found)) return found;
  return { items: found.items.filter(({ metadata }) => metadata.labels?.[SERVICE_LABEL] === service) };
}

/** Whether a container sets the host or the port that the kubelet would otherwise give it. */
export function setsAddress(container: Container, observation: Observation): boolean {
  return environmentOf(container, [HOST_VARIABLE, PORT_VARIABLE], observation).variables.size > 0;
}

/** Returns the address that pods dial, before it is translated. */
export function serviceAddress(objects: Objects): Address | undefined {
  const [service] = itemsOf(objects.find({ kind: 'Service', namespace: 'default', name: 'kubernetes' }));
  const host = service?.spec?.clusterIP;
  return host ? { host, port: service.spec?.ports?.[0]?.port ?? 443 } : undefined;
}

/** Returns the address that a container dials: the Service's, unless its variables say otherwise. It may be unknown. */
export function dialledAddress(container: Container, observation: Observation): Address | undefined {
  const { variables } = environmentOf(container, [HOST_VARIABLE, PORT_VARIABLE], observation);
  const service = serviceAddress(observation.objects);
  const host = valueIn(variables, HOST_VARIABLE, service?.host);
  const port = parsePort(variables.get(PORT_VARIABLE)?.value ?? '') ?? service?.port ?? 443;
  return host ? { host, port } : undefined;
}

/** Returns the address that a container dials, if it is known to be another than the Service's. */
export function overriddenAddress(container: Container, observation: Observation): Address | undefined {
  const dialled = dialledAddress(container, observation);
  return dialled?.host === serviceAddress(observation.objects)?.host ? undefined : dialled;
}

/** Whether a container must resolve a name before it can reach the apiserver. */
export function needsDns(container: Container, observation: Observation): boolean {
  const host = overriddenAddress(container, observation)?.host;
  // This annotation makes AKS set the host to the apiserver's name when it admits the pod.
  if (!host) return observation.workload.metadata.annotations?.[AKS_ANNOTATION] === 'true';
  return !isIp(host) && host !== 'localhost';
}
