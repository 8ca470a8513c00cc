import { manifestOf } from '../../src/kube/manifests.ts';
import { OBJECT_CHECKS } from '../../src/tools/inspect/analyze/objects/checks.ts';
import { usageOf } from '../../src/tools/inspect/analyze/objects/usage.ts';
import { objectsOf } from '../../src/tools/inspect/collect/store.ts';
import { ENDPOINTS } from './inspectable.ts';
import { sourceOf, subjectOf } from './subject.ts';

// Runs inspect's analyzers of objects on objects at hand, with no apiserver and no process.

const IN_DEFAULT = { name: 'kubernetes', namespace: 'default' };
const ROUTE = [
  { ...ENDPOINTS, metadata: IN_DEFAULT },
  { kind: 'Service', metadata: IN_DEFAULT, spec: { clusterIP: '10.96.0.1', ports: [{ port: 443 }] } },
];

const isWorkload = ({ kind }) => /^(Pod|Deployment|DaemonSet|StatefulSet|Job)$/.test(kind);

/** Puts objects that name no namespace into `shop`. */
const placed = (object) =>
  /^Cluster|Admin|Global|^Namespace$/.test(object.kind)
    ? object
    : { ...object, metadata: { namespace: 'shop', ...object.metadata } };

/** Objects as a cluster holds them: what is not among them does not exist. */
export function cluster(objects, { forbidden = [], resources = undefined, issuer = undefined } = {}) {
  const all = [...objects.map(placed), ...ROUTE];
  const discovery = () => (resources ? { resources, unavailable: [] } : { unread: 'no discovery' });
  const source = sourceOf(all, forbidden);
  const unserved = { unread: 'the cluster has no such objects', isAbsent: true };
  return {
    all,
    source: (query) => (query.kind.startsWith('Cilium') ? unserved : source(query)),
    fields: { cluster: { discovery, issuer: () => issuer } },
  };
}

/** Objects as files hold them: what is not among them may exist all the same. */
export function files(objects) {
  const all = objects.map(placed).map((object) => ({
    ...object,
    origin: { option: 'filename', manifest: manifestOf('test', object), isNamespaceAssumed: false },
  }));
  const source = (query) => {
    const found = sourceOf(all)(query);
    return query.name && found.items.length === 0
      ? { unread: 'it is not in the files', isAbsent: true }
      : found;
  };
  return { all, source, fields: { inputs: all } };
}

/** One workload's subject, with what the analyzers find for it. */
export function sideOf({ all, source, fields }, name, more = {}, neededApiBefore = false) {
  const holder = all.find((one) => isWorkload(one) && one.metadata.name === name);
  const unread = new Set();
  const observation = subjectOf(holder, { ...fields, ...more });
  observation.objects = objectsOf(source, unread);
  const subject = { ...observation, ...usageOf(observation, neededApiBefore) };
  const analyses = OBJECT_CHECKS.filter((check) => !subject.excluded || check.includesExcluded).flatMap(
    (check) => check.analyze(subject) ?? [],
  );
  return {
    subject,
    candidates: analyses.flatMap(({ candidates }) => candidates),
    unread: [...unread, ...analyses.flatMap((analysis) => analysis.unread ?? [])],
  };
}

/** Findings as text, such as `failure binding-broken/role-missing`. */
export const summary = (candidates) =>
  candidates
    .map(({ severity, fault }) => `${severity} ${[fault.code, fault.variant].filter(Boolean).join('/')}`)
    .join(', ');

/** The summary of each workload that has a finding. */
export function findingsIn(world) {
  const names = world.all.filter(isWorkload).map(({ metadata }) => metadata.name);
  const found = names.map((name) => [name, summary(sideOf(world, name).candidates)]);
  return Object.fromEntries(found.filter(([, text]) => text));
}

export const account = (name, metadata = {}, rest = {}) => ({
  apiVersion: 'v1',
  kind: 'ServiceAccount',
  metadata: { name, ...metadata },
  ...rest,
});

export const rule = (verbs, resources, apiGroup = '', rest = {}) => ({
  apiGroups: [apiGroup],
  resources: resources.split(','),
  verbs: verbs.split(','),
  ...rest,
});

/** A role and its binding. A subject that is given as text is a ServiceAccount, as NAME or NAMESPACE/NAME. */
export function grant(
  name,
  subjects,
  rules = [rule('get,list,watch', 'pods')],
  { kind = 'Role', ...metadata } = {},
) {
  const apiVersion = 'rbac.authorization.k8s.io/v1';
  const named = [subjects].flat().map((subject) => {
    if (typeof subject !== 'string') return subject;
    const [account, namespace = 'shop'] = subject.split('/').reverse();
    return { kind: 'ServiceAccount', name: account, namespace };
  });
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind, name };
  return [
    { apiVersion, kind, metadata: { name, ...metadata }, rules },
    { apiVersion, kind: `${kind}Binding`, metadata: { name, ...metadata }, roleRef, subjects: named },
  ];
}
