import { command } from '../fix.ts';
import type { Advice, Causes } from './cause.ts';

const REQUIRE =
  'To make their loss a failure, name them with --require or in the annotation kubereach/require.';

/** The variants of `rights-lost` that `inspect --with` reports. */
export const LOST_BY_CHANGE = {
  'would-break': {
    summary: 'The change would take away permissions that the workload cannot do without.',
    fix: 'Keep them in the change. If the workload is to stop using the API, add kubereach/inject: "false" to the labels of its pod template.',
  },
  'may-break': {
    summary: 'The change would take away some permissions, which breaks the workload if it uses them.',
    fix: `Keep those that it uses. ${REQUIRE}`,
  },
  narrowed: {
    summary: 'The change would narrow some permissions, and keep a part of each.',
    fix: `Check that what is kept covers what the workload uses. ${REQUIRE}`,
  },
} satisfies Record<string, Advice>;

export const bindings = {
  'account-missing': {
    summary: "The workload's ServiceAccount does not exist, so its pods cannot be created.",
    about: 'It was never created, is in another namespace, or is misspelt in serviceAccountName.',
    needsChange: true,
    liesIn: 'workload',
    fix: ({ account, namespace }) => [
      'Correct serviceAccountName, or create the ServiceAccount:',
      command`kubectl create serviceaccount ${account} -n ${namespace}`,
    ],
  },
  'binding-broken': {
    summary: 'A binding that came with the workload grants it nothing.',
    about:
      'Kubernetes accepts a binding whose ServiceAccount or role does not exist, and a rule that matches no request. `kubereach inspect` finds these in a cluster or in files. It is a failure if the ServiceAccount is left with no permissions, and otherwise a warning.',
    needsChange: true,
    liesIn: 'workload',
    fix: ({ account, namespace }) => [
      `Correct the binding, and make its subject {kind: ServiceAccount, name: ${account}, namespace: ${namespace}}.`,
    ],
    variants: {
      refused: {
        summary: 'The apiserver would refuse a binding that came with the workload.',
        fix: 'Correct that field of the binding.',
      },
      'other-namespace': {
        summary: "A binding names the workload's ServiceAccount in another namespace.",
        fix: ({ namespace }) => [
          `If the binding is meant for this workload, set the namespace of its subject to ${namespace}. A RoleBinding that was left behind must move there too, with its Role.`,
        ],
      },
      'other-account': {
        summary: 'A binding that came with the workload names a ServiceAccount that nothing uses.',
        fix: "If it is meant for this workload, make the binding's subject and the pod's serviceAccountName agree, in name and namespace. If it is left over, delete it.",
      },
      'role-missing': {
        summary: "A binding of the workload's ServiceAccount names a role that is missing.",
        fix: "Create or correct the role, or correct the kind and name in the binding's roleRef. A Role must be in its binding's namespace. A roleRef cannot be changed, so delete a binding that exists before you apply it again.",
      },
      'role-unbound': {
        summary: 'A role came with the workload, but nothing binds it.',
        fix: ({ account, namespace }) => [
          `If the role is meant for this workload, add a binding with the subject {kind: ServiceAccount, name: ${account}, namespace: ${namespace}}.`,
        ],
      },
      'rule-ineffective': {
        summary: "A rule in the workload's role matches no request, so it grants nothing.",
        fix: () => [
          'Correct the rule. Verbs are in lower case, and each resource is a lower-case plural with its own API group, as kubectl api-resources lists it.',
          'resourceNames takes exact names, and cannot limit create. A resource that has no namespace needs a ClusterRole and a ClusterRoleBinding.',
        ],
      },
      'watch-without-list': {
        summary: 'The ServiceAccount may watch a resource, but not list it, as most clients do first.',
        fix: 'If the workload watches it, add list to that rule, or grant it in a Role of its own.',
      },
    },
  },
} satisfies Causes;
