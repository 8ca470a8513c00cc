import { applyCommand, command, type FixStep, Snippet } from '../../diagnosis/fix.ts';
import { scopeOf } from '../../kube/rbac.ts';
import { grouped } from '../../lib/maps.ts';
import { listed } from '../../lib/words.ts';
import { serviceAccountOf } from '../credentials/claims.ts';
import { riskOf } from './escalation.ts';
import { asRequirement, describePermission, distinct, type ResourceAttributes } from './requirement.ts';

const EVIDENCE_LIMIT = 100;

const STREAMS = ['exec', 'attach', 'portforward'];

const NO_WILDCARD =
  'No rule is printed for the resource *, which would hand over the cluster or a whole group: require what the workload really uses.';

/** Describes permissions for a reader, with one entry for all the verbs on an object. */
export function describePermissions(needs: ResourceAttributes[]): string[] {
  return groupByObject(needs).map(({ need, verbs }) => describePermission(need, verbs.join(',')));
}

/** Builds the evidence for permissions that a user lacks. */
export function mayNot(missing: ResourceAttributes[], username: string, words = 'may not'): string[] {
  const [first, ...rest] = describePermissions(missing);
  return [
    `${username} ${words} ${first}`,
    ...rest.slice(0, EVIDENCE_LIMIT).map((permission) => `Nor may it ${permission}.`),
    ...(rest.length > EVIDENCE_LIMIT ? [`The fix lists ${rest.length - EVIDENCE_LIMIT} more.`] : []),
  ];
}

/** Builds the steps that grant missing permissions, with a caution for those that can lead to more. */
export function grantFix(missing: ResourceAttributes[], username: string): FixStep[] {
  const all = distinct(missing.flatMap(withOtherVerb));
  const granted = all.filter((need) => 'path' in need || need.resource !== '*');
  const risky = granted.filter(riskOf);
  return [
    granted.length < all.length && NO_WILDCARD,
    risky.length > 0 && `Caution, these can lead to more permissions: ${describeRisks(risky)}.`,
    granted.length > 0 && reconcileCommand(granted, username),
  ].flatMap((step) => step || []);
}

/** Adds the second verb of exec, attach and port-forward. WebSocket needs get, and SPDY or Kubernetes 1.35 needs create. */
export function withOtherVerb(need: ResourceAttributes): ResourceAttributes[] {
  if ('path' in need) return [need];
  const isStream = need.resource === 'pods' && STREAMS.includes(need.subresource ?? '');
  if (isStream && need.verb === 'get') return [need, { ...need, verb: 'create' }];
  if (isStream && need.verb === 'create') return [need, { ...need, verb: 'get' }];
  return [need];
}

function describeRisks(needs: ResourceAttributes[]): string {
  return [...grouped(needs, (need) => riskOf(need) ?? [])]
    .map(([risk, some]) => `${listed(describePermissions(some), EVIDENCE_LIMIT)} (${risk})`)
    .join('; ');
}

/** Adds a --require for each of these permissions to a command. More than two get a line each. */
export function requireCommand(needs: ResourceAttributes[], base = command`kubereach check`): Snippet {
  const rules = groupByObject(needs).map(({ need, verbs }) => asRequirement(need, verbs.join(',')));
  const separator = new Snippet('command', rules.length > 2 ? ' \\\n  ' : ' ');
  let line = command`${base} --require ${rules.slice(0, 1)}`;
  for (const rule of rules.slice(1)) line = command`${line}${separator}--require ${rule}`;
  return line;
}

/** Groups the permissions that differ only in their verb. */
function groupByObject(needs: ResourceAttributes[]): { need: ResourceAttributes; verbs: string[] }[] {
  return [...grouped(needs, (need) => describePermission(need, '')).values()].map((same) => ({
    need: same[0],
    verbs: [...new Set(same.map(({ verb }) => verb))],
  }));
}

/**
 * Builds the command that creates a role and binding for each namespace, and one pair cluster-wide. Where apply would replace a role's rules,
 * reconcile adds to them, so a later fix extends this one without having to read it.
 */
function reconcileCommand(needs: ResourceAttributes[], username: string): FixStep {
  const account = serviceAccountOf(username);
  const name = quote(roleNameFor(username));
  const subject = account
    ? `{kind: ServiceAccount, name: ${quote(account.account)}, namespace: ${quote(account.namespace)}}`
    : `{apiGroup: rbac.authorization.k8s.io, kind: User, name: ${quote(username)}}`;
  const documents = [...grouped(needs, scopeOf)].flatMap(([namespace, inScope]) =>
    roleAndBinding(name, namespace, subject, inScope),
  );
  return applyCommand(documents, 'auth reconcile');
}

/** Writes a role and its binding as two YAML documents. `name` and `subject` are already YAML. */
function roleAndBinding(
  name: string,
  namespace: string,
  subject: string,
  needs: ResourceAttributes[],
): string[] {
  const kind = namespace ? 'Role' : 'ClusterRole';
  const apiVersion = 'apiVersion: rbac.authorization.k8s.io/v1';
  const metadata = namespace
    ? `metadata: {name: ${name}, namespace: ${quote(namespace)}}`
    : `metadata: {name: ${name}}`;
  const role = [apiVersion, `kind: ${kind}`, metadata, 'rules:', ...groupByObject(needs).map(renderRule)];
  const binding = [
    apiVersion,
    `kind: ${kind}Binding`,
    metadata,
    `roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ${kind}, name: ${name}}`,
    `subjects: [${subject}]`,
  ];
  return [role.join('\n'), binding.join('\n')];
}

/** Names a user's role. No two users may share one, or each would get the other's permissions. */
function roleNameFor(username: string): string {
  const account = serviceAccountOf(username);
  if (account) return `kubereach:${account.namespace}:${account.account}`;
  // A role's name cannot hold / or %, so a/b becomes a=2fb.
  return `kubereach-user:${username.replace(/[/%=]/g, (sign) => `=${sign.charCodeAt(0).toString(16)}`)}`;
}

/** Writes one of a Role's rules as a line of YAML. */
function renderRule({ need, verbs }: { need: ResourceAttributes; verbs: string[] }): string {
  const fields =
    'path' in need
      ? { nonResourceURLs: [need.path], verbs }
      : {
          apiGroups: [need.group],
          resources: [need.subresource ? `${need.resource}/${need.subresource}` : need.resource],
          ...(need.name && { resourceNames: [need.name] }),
          verbs,
        };
  const written = Object.entries(fields).map(([key, values]) => `${key}: [${values.map(quote).join(', ')}]`);
  return `- {${written.join(', ')}}`;
}

/** Quotes a value for YAML. A JSON string is a YAML string, on one line, whatever it holds. */
function quote(value: string): string {
  return JSON.stringify(value);
}
