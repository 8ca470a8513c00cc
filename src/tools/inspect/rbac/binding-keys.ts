import type { RoleBinding } from './bindings.ts';
import type { DanglingSubject } from './dangling.ts';
import type { Neighbor } from './neighbors.ts';

// A broken binding belongs to a workload if the two have a key in common. A key stands for a name or for the labels
// of an application, either in one namespace or in any.

type Labels = Record<string, string>;

/** Returns a workload's keys, the most exact first. The ServiceAccount `default` gives none, since every namespace has one. */
export function keysOfWorkload({
  namespace,
  name,
  account,
  labels,
}: Omit<Neighbor, 'object' | 'kind'>): string[] {
  const names = account === 'default' ? [name] : [name, account];
  const keys = [...names.map(nameKey), ...appKeys(labels)];
  return [...keys.map((key) => inNamespace(namespace, key)), ...keys];
}

/** Returns the keys of a binding that grants nothing, the likeliest first, and whether each is its subject's or its own. */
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
  const ofBinding = [nameKey(binding.name), ...appKeys(binding.object.metadata.labels ?? {})].flatMap(
    nearestFirst,
  );
  return [
    ...ofSubject.map((key) => ({ key, match: 'subject' as const })),
    ...ofBinding.map((key) => ({ key, match: 'binding' as const })),
  ];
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
