import type { KubeObject } from '../objects.ts';
import type { Observation } from '../observation.ts';
import type { RoleBinding } from './bindings.ts';
import type { DanglingSubject } from './dangling.ts';
import type { Neighbor } from './neighbors.ts';

// A broken binding belongs to a workload if the two have a key in common. A key stands for a name or for the labels
// of an application, either in one namespace or in any.

type Labels = Record<string, string>;

export const EVERY_WORKLOAD = '*';

/** Returns the keys that match a workload to bindings: its names and app labels, first in its namespace and then in any. */
export function keysOfWorkload(workload: Omit<Neighbor, 'object' | 'kind'>): string[] {
  const { namespace, name, account, labels } = workload;
  // Every namespace has a ServiceAccount `default`, so that name identifies no workload.
  const names = account === 'default' ? [name] : [name, account];
  const keys = [...names.map(nameKey), ...appKeys(labels)];
  return [...keys.map((key) => inNamespace(namespace, key)), ...keys];
}

/** Returns the keys under which to look for what belongs to the observed workload, the closest first. */
export function keysToLookUp({ owner, namespace, account, workload }: Observation): string[] {
  const labels = workload.metadata.labels ?? {};
  return [...keysOfWorkload({ namespace, name: owner.name, account, labels }), EVERY_WORKLOAD];
}

/** Returns the keys that match a broken binding to a workload, the best first: its subject's name, then its own name and labels. */
export function keysOfDangling({
  binding,
  subject,
}: DanglingSubject): { key: string; match: 'subject' | 'binding' }[] {
  const nearestFirst = (key: string): string[] => [
    inNamespace(binding.scope, key),
    inNamespace(subject.namespace ?? '', key),
    key,
  ];
  const ofSubject = nearestFirst(nameKey(subject.name));
  const ofBinding = keysOfObject(binding.object).flatMap(nearestFirst);
  return [
    ...ofSubject.map((key) => ({ key, match: 'subject' as const })),
    ...ofBinding.map((key) => ({ key, match: 'binding' as const })),
  ];
}

/** Returns the keys for the name and labels of a binding or a role, in any namespace. */
export function keysOfObject({ metadata }: KubeObject): string[] {
  return [nameKey(metadata.name), ...appKeys(metadata.labels ?? {})];
}

/** Whether a binding's labels name another application than a workload's do. */
export function isForOtherApp({ object }: RoleBinding, workloadLabels: Labels): boolean {
  const bindingApp = appOf(object.metadata.labels ?? {});
  const workloadApp = appOf(workloadLabels);
  return bindingApp !== undefined && workloadApp !== undefined && bindingApp !== workloadApp;
}

function nameKey(name: string): string {
  return `name ${name}`;
}

/** Returns a key for the application and component that these labels name, or none if they name neither. */
function appKeys(labels: Labels): string[] {
  const app = appOf(labels) ?? '';
  const component = labels['app.kubernetes.io/component'] ?? labels.component ?? '';
  return app || component ? [`app ${app}/${component}`] : [];
}

function appOf(labels: Labels): string | undefined {
  return labels['app.kubernetes.io/name'] ?? labels.app ?? labels['k8s-app'];
}

function inNamespace(namespace: string, key: string): string {
  return `${namespace}/${key}`;
}
