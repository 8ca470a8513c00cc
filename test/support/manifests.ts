import assert from 'node:assert/strict';
import { reportSchema } from '../../src/diagnosis/schema.ts';
import { kubereach } from './run.ts';

export const object = (apiVersion, kind, name, rest = {}, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...rest,
});
export const rbac = (kind, name, rest, metadata) =>
  object('rbac.authorization.k8s.io/v1', kind, name, rest, metadata);
export const policy = (name, spec, metadata) =>
  object('networking.k8s.io/v1', 'NetworkPolicy', name, { spec: { podSelector: {}, ...spec } }, metadata);

export const podSpec = (container = {}, spec = {}) => ({
  containers: [{ name: 'app', image: 'app:1', ...container }],
  ...spec,
});

export function deployment(name, spec = podSpec(), metadata = {}) {
  const labels = { app: name };
  return object(
    'apps/v1',
    'Deployment',
    name,
    { spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } } },
    metadata,
  );
}

export const stream = (...objects) => objects.map((value) => `---\n${JSON.stringify(value)}\n`).join('');

export async function inspect(args, options = {}) {
  const { code, stdout, stderr } = await kubereach(['inspect', '-o', 'json', ...args], options);
  assert.equal(stderr, '');
  const report = JSON.parse(stdout);
  return { ...report, ...reportSchema.parse(report), exit: code };
}

/** Inspects objects as a file on standard input. */
export const inspectObjects = (objects, ...args) =>
  inspect(['-f', '-', ...args], { input: stream(...objects) });

/** A report on many workloads, as one line for each. */
export const rowsOf = ({ workloads }) =>
  workloads.map(({ name, status, change, cause, warnings }) =>
    [name, status, change, ...[cause ?? [], warnings].flat().map(({ code }) => code)]
      .filter(Boolean)
      .join(' '),
  );

export const binding = (account, roleRef = { kind: 'ClusterRole', name: 'view' }) =>
  rbac('RoleBinding', account, {
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', ...roleRef },
    subjects: [{ kind: 'ServiceAccount', name: account }],
  });
