import { cached, grouped } from '../../../lib/maps.ts';
import { MINUTE } from '../../../lib/time.ts';
import { itemsOf, type KubeObject, type Objects } from '../objects.ts';
import type { Observation } from '../observation.ts';
import { bindingsAround, type RoleBinding } from './bindings.ts';
import { type Companions, type DanglingSubject, danglingSubjects } from './dangling.ts';
import { accountsOfCustomResources, type Neighbor, workloadsIn, workloadsOfInput } from './neighbors.ts';

// A binding that grants nothing concerns only the workloads that came with it: in the same input, Helm release or
// namespace. Of several such workloads, it belongs to those that share its name or its labels.

/** A binding that grants nothing, and how closely it is tied to a workload that it came with. */
export interface BrokenBinding extends DanglingSubject {
  /**
   * Its `subject` has the name of the workload or of its ServiceAccount. Or it has the workload's name or `labels`.
   * Or it came with this workload `alone`, or with `several`.
   */
  tie: 'subject' | 'labels' | 'alone' | 'several';
  /** They came in one input or Helm release, and do not merely share a namespace. */
  isSameInstall: boolean;
}

type Identity = Pick<Neighbor, 'namespace' | 'name' | 'account' | 'labels'>;
/** Broken bindings by the key of the workloads that they belong to. */
type Attributed = Map<string, BrokenBinding[]>;

const INPUT = 'input';
const EVERY_WORKLOAD = '*';
/** A report names only a few, and the limit keeps the work for each workload constant. */
const MOST_PER_KEY = 10;

/** Returns the bindings that came with a workload and grant nothing, unless they belong to another workload. */
export function brokenBindingsOf(observation: Observation): BrokenBinding[] {
  const { objects, owner, namespace, account, workload } = observation;
  const own = owner.controller ?? owner.pods[0];
  const identity = { namespace, name: owner.name, account, labels: workload.metadata.labels ?? {} };
  const keys = keysOfWorkload(identity);
  const origins = own?.origin ? [INPUT] : [];
  const found = [...origins, ...releaseOf(own), `namespace ${namespace}`].flatMap((origin) => {
    const attributed = cached(objects.shared(newCache), origin, () => attribute(observation, origin));
    return keys.flatMap((key) => attributed.get(key)?.slice(0, MOST_PER_KEY) ?? []);
  });
  const byBinding = grouped([...found, ...appliedTogether(observation)], ({ binding }) => binding.title);
  return [...byBinding.values()].map(([closest]) => ({
    ...closest,
    isDoubtful: closest.isDoubtful || isForOtherApp(closest.binding, identity),
  }));
}

function newCache(): Map<string, Attributed> {
  return new Map();
}

/** Finds the broken bindings of an input, release or namespace, and the workloads that each belongs to. */
function attribute(observation: Observation, origin: string): Attributed {
  const { objects, namespace, inputs } = observation;
  const isPartial = bindingsAround(objects, namespace).unread.length > 0;
  const bindings = objects.shared(bindingsByOrigin, isPartial ? namespace : '').get(origin) ?? [];
  if (bindings.length === 0) return new Map();

  const workloads = workloadsOf(observation, origin);
  const companions = companionsOf(workloads, origin === INPUT ? inputs : []);
  const taken = new Set(workloads.flatMap(keysOfWorkload));
  const isSameInstall = !origin.startsWith('namespace ');
  const broken = bindings
    // A binding of the input is checked against the input's workloads, which know more than one namespace's.
    .filter(({ object }) => isSameInstall || !object.origin || !workloads.every((one) => one.object.origin))
    .flatMap((binding) => danglingSubjects(objects, binding, companions))
    .map((dangling) => {
      const fallback = { key: EVERY_WORKLOAD, tie: workloads.length === 1 ? 'alone' : 'several' } as const;
      const closest = keysOfDangling(dangling).find(({ key }) => taken.has(key)) ?? fallback;
      return { ...dangling, ...closest, isSameInstall };
    });
  return grouped(broken, ({ key }) => key);
}

function bindingsByOrigin(objects: Objects, namespace: string): Map<string, RoleBinding[]> {
  return grouped(bindingsAround(objects, namespace).all, ({ object, scope, subjects }) => {
    const namespaces = [scope, ...subjects.map((subject) => subject.namespace)].filter(Boolean);
    const origins = object.origin ? [INPUT] : [];
    return [...origins, ...releaseOf(object), ...namespaces.map((name) => `namespace ${name}`)];
  });
}

function workloadsOf({ objects, namespace, inputs }: Observation, origin: string): Neighbor[] {
  if (origin === INPUT) return workloadsOfInput(objects, inputs);
  const all = workloadsIn(objects, namespace);
  return origin.startsWith('release ') ? all.filter(({ object }) => releaseOf(object)[0] === origin) : all;
}

function releaseOf(object: KubeObject | undefined): string[] {
  const annotations = object?.metadata.annotations ?? {};
  const name = annotations['meta.helm.sh/release-name'];
  return name ? [`release ${annotations['meta.helm.sh/release-namespace']}/${name}`] : [];
}

function companionsOf(workloads: Neighbor[], inputs: KubeObject[]): Companions {
  return {
    byAccount: grouped(workloads, ({ namespace, account }) => [account, `${namespace}/${account}`]),
    namespaces: new Set(workloads.map(({ namespace }) => namespace)),
    otherAccounts: new Set(accountsOfCustomResources(inputs)),
  };
}

/** The keys under which a workload finds its bindings. Every namespace has a `default`, so that name says nothing. */
function keysOfWorkload({ namespace, name, account, labels }: Identity): string[] {
  const names = account === 'default' ? [name] : [name, account];
  const keys = [...names.map((one) => `name ${one}`), ...appKey(labels)];
  return [...keys.map((key) => `${namespace}/${key}`), ...keys, EVERY_WORKLOAD];
}

/** The keys of the workloads that a binding could belong to, the likeliest first. */
function keysOfDangling({ binding, subject }: DanglingSubject): { key: string; tie: 'subject' | 'labels' }[] {
  const nearestFirst = (key: string): string[] => [
    `${binding.scope}/${key}`,
    `${subject.namespace}/${key}`,
    key,
  ];
  const own = [`name ${binding.name}`, ...appKey(binding.object.metadata.labels ?? {})];
  return [
    ...nearestFirst(`name ${subject.name}`).map((key) => ({ key, tie: 'subject' as const })),
    ...own.flatMap(nearestFirst).map((key) => ({ key, tie: 'labels' as const })),
  ];
}

function appOf(labels: Record<string, string> = {}): string | undefined {
  return labels['app.kubernetes.io/name'] ?? labels.app ?? labels['k8s-app'];
}

function appKey(labels: Record<string, string>): string[] {
  const [app = '', component = ''] = [
    appOf(labels),
    labels['app.kubernetes.io/component'] ?? labels.component,
  ];
  return app || component ? [`app ${app}/${component}`] : [];
}

function isForOtherApp({ object }: RoleBinding, { labels }: Identity): boolean {
  const [theirs, own] = [appOf(object.metadata.labels), appOf(labels)];
  return theirs !== undefined && own !== undefined && theirs !== own;
}

/**
 * Finds ClusterRoleBindings that name the workload's ServiceAccount in the wrong namespace. A cluster does not
 * record what was applied together, so this takes those that were created in the same minute as the ServiceAccount.
 */
function appliedTogether({ objects, namespace, account }: Observation): BrokenBinding[] {
  const { index } = bindingsAround(objects, namespace);
  const isBound = index.of({ kind: 'ServiceAccount', name: account, namespace }).length > 0;
  if (account === 'default' || isBound) return [];
  const [own] = itemsOf(objects.find({ kind: 'ServiceAccount', namespace, name: account }));
  const createdAt = (object?: KubeObject): number => Date.parse(object?.metadata.creationTimestamp ?? '');
  return objects
    .shared(danglingClusterWide, account)
    .filter(({ binding }) => Math.abs(createdAt(binding.object) - createdAt(own)) < MINUTE)
    .map((dangling) => ({ ...dangling, tie: 'subject', isSameInstall: true }));
}

/** Returns the latest subjects of ClusterRoleBindings that name a missing ServiceAccount of this name. */
export function danglingClusterWide(objects: Objects, name: string): DanglingSubject[] {
  const nobody = companionsOf([], []);
  return bindingsAround(objects, '')
    .index.naming(name)
    .filter(({ scope }) => !scope)
    .flatMap((binding) => danglingSubjects(objects, binding, nobody))
    .filter(({ subject, problem }) => subject.name === name && problem === 'missing')
    .slice(-MOST_PER_KEY);
}
