import type { Kind } from '../../../kube/kinds.ts';
import { isRbac } from '../../../kube/rbac.ts';
import { grouped } from '../../../lib/maps.ts';
import { isFromFile, itemsOf, type KubeObject, type Objects, refOf } from '../objects.ts';
import type { Observation } from '../observation.ts';
import { EVERY_WORKLOAD, keysOfObject, keysToLookUp } from './binding-keys.ts';
import { bindingsAround, listedScope } from './bindings.ts';
import { workloadsOfInput } from './neighbors.ts';

/** Finds a role in the input that no binding names, and that has a workload's name or labels, or came with it alone. */
export function unboundRoleOf(observation: Observation): KubeObject | undefined {
  const { objects, inputs, owner, namespace, account } = observation;
  // A workload gets a ServiceAccount of its own in order to be bound, so one that runs as `default` may need no role.
  if (!isFromFile(owner.controller) || account === 'default') return undefined;
  const index = objects.shared(indexUnboundRoles, inputs, listedScope(objects, namespace));
  return keysToLookUp(observation)
    .map((key) => index.get(key)?.[0])
    .find(Boolean);
}

function indexUnboundRoles(objects: Objects, inputs: KubeObject[], scope: string): Map<string, KubeObject[]> {
  const roles = inputs.filter((one) => isRbac(one) && one.kind.endsWith('Role') && !isAggregated(one));
  if (roles.length === 0) return new Map();
  const bound = new Set(bindingsAround(objects, scope).all.map(({ roleRef }) => roleRef.name));
  // With a change, the input also holds roles that exist on only one side of it.
  const exists = (role: KubeObject): boolean =>
    itemsOf(objects.find({ ...refOf(role), kind: role.kind as Kind })).length > 0;
  const unbound = roles.filter((role) => !bound.has(role.metadata.name) && exists(role));
  const hasOneWorkload = workloadsOfInput(objects, inputs).length === 1;
  return grouped(unbound, (role) => (hasOneWorkload ? EVERY_WORKLOAD : keysOfObject(role)));
}

/** Whether a role is meant to be a part of another, and so needs no binding. */
function isAggregated({ metadata }: KubeObject): boolean {
  return Object.keys(metadata.labels ?? {}).some((label) => label.includes('aggregate-'));
}
