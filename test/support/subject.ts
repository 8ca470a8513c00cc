import { manifestOf } from '../../src/kube/manifests.ts';
import { objectsOf } from '../../src/tools/inspect/collect/store.ts';
import { asWorkload } from '../../src/tools/manifests/workload.ts';
import { podSpec } from './manifests.ts';

// What inspect's analyzers are given, built with no apiserver.

export const NOW = Date.parse('2026-06-01T12:00:00Z');
export const before = (seconds) => new Date(NOW - seconds * 1000).toISOString();

export const RUNNING = {
  name: 'app',
  ready: true,
  restartCount: 0,
  state: { running: { startedAt: before(7200) } },
};

/** A running pod in `shop`. Each container status is laid over that of a ready container named `app`. */
export function podWith({
  name = 'web',
  spec = podSpec(),
  node = 'node',
  status = {},
  containers = [{}],
} = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace: 'shop', uid: name, creationTimestamp: before(7200) },
    spec: { nodeName: node, ...spec },
    status: {
      phase: 'Running',
      containerStatuses: containers.map((one) => ({ ...RUNNING, ...one })),
      ...status,
    },
  };
}

/** A source that holds exactly these objects, and refuses the kinds in `forbidden`. */
export const sourceOf =
  (objects, forbidden = []) =>
  (query) => {
    const { kind, namespace, name } = query;
    if (forbidden.includes(kind)) return { unread: `you may not read ${kind} objects`, query };
    const matches = ({ metadata, ...one }) =>
      one.kind === kind &&
      (!namespace || metadata.namespace === namespace) &&
      (!name || metadata.name === name);
    return { items: objects.filter(matches) };
  };

/** The subject for a pod, or for a controller's template, among `objects`. Other fields are laid over it. */
export function subjectOf(holder, { objects = [], forbidden = [], ...rest } = {}) {
  const workload = asWorkload(manifestOf('test', holder));
  const { name, namespace = 'shop' } = holder.metadata;
  const pod = holder.kind === 'Pod' && holder.status ? holder : undefined;
  return {
    owner: {
      kind: holder.kind,
      namespace,
      name,
      controller: pod ? undefined : holder,
      pods: pod ? [pod] : [],
      jobs: [],
    },
    namespace,
    account: workload.spec.serviceAccountName ?? 'default',
    workload,
    pod,
    objects: objectsOf(sourceOf(objects, forbidden)),
    inputs: [],
    requirements: [],
    settings: { logs: 'all', require: [], requestTimeout: 5000 },
    isNamed: false,
    now: NOW,
    container: workload.spec.containers[0],
    needsApi: false,
    ...rest,
  };
}
