import { listed } from '../../../lib/words.ts';
import { IN_CLUSTER_VARIABLES } from '../../inject/variables.ts';
import { findCaller, ownToken, tokenMount } from '../../manifests/api-use.ts';
import { kubeconfigOf } from '../../manifests/kubeconfig.ts';
import { allContainers, type Container, SIDECAR } from '../../manifests/workload.ts';
import type { Observation } from '../observation.ts';
import { environmentOf } from './objects/environment.ts';

/**
 * Names the settings in which kubereach's sidecar differs from the container that calls the API. `inject` copies
 * these settings, but a sidecar that was written by hand may lack them.
 */
export function describeSidecarDifference(observation: Observation): string | undefined {
  const { workload, settings } = observation;
  const sidecar = allContainers(workload.spec).find(({ name }) => name === SIDECAR);
  const { container } = findCaller(workload, { live: true, container: settings.container });
  if (!sidecar) return undefined;
  const ofSidecar = setupOf(sidecar, observation);
  const ofWorkload = setupOf(container, observation);
  // A variable that only the workload sets counts even if its value is unknown, as one from a Secret is.
  const differs = (name: string): boolean =>
    ofSidecar.get(name) !== ofWorkload.get(name) || (ofWorkload.has(name) && !ofSidecar.has(name));
  const different = [...new Set([...ofWorkload.keys(), ...ofSidecar.keys()])].filter(differs);
  if (different.length === 0) return undefined;
  return `${SIDECAR} differs from ${container.name} in ${listed(different)}`;
}

/** Returns the settings that decide how a container reaches the apiserver, each under its name in a message. */
function setupOf(container: Container, observation: Observation): Map<string, string | undefined> {
  const { variables } = environmentOf(container, IN_CLUSTER_VARIABLES, observation);
  const hasToken = ownToken(container, observation.workload.spec);
  return new Map([
    ...[...variables].map(([name, { value }]) => [name, value] as const),
    ['its token', hasToken ? tokenMount(container)?.name : undefined],
    ['its kubeconfig', kubeconfigOf(container)?.path],
  ]);
}
