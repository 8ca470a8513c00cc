import { command } from '../fix.ts';
import type { Advice, Causes } from './cause.ts';

/** The variants of `rights-lost` that `inspect --with` reports. */
export const LOST_BY_CHANGE = {
  'would-break': {
    summary: 'The change would take rights that the workload cannot do without.',
    fix: () => [
      'Keep them in the change. If the workload is to stop using the API, add kubereach/inject: "false" to the labels of its pod template.',
    ],
  },
  'may-break': {
    summary: 'The change would take some rights from the workload, which breaks it if it uses them.',
    fix: () => [
      'Keep those that it uses. To make their loss a failure, name them with --require or in the annotation kubereach/require.',
    ],
  },
} satisfies Record<string, Advice>;

export const bindings = {
  'account-missing': {
    summary: "The workload's ServiceAccount does not exist, so its pods cannot be created.",
    about: 'It was never made, is in another namespace, or is misspelt in serviceAccountName.',
    retryable: true,
    liesIn: 'workload',
    fix: ({ account, namespace }) => [
      'Correct serviceAccountName, or create the account:',
      command`kubectl create serviceaccount ${account} -n ${namespace}`,
    ],
  },
  'binding-broken': {
    summary: "A binding that is meant for the workload's account gives it nothing.",
    about:
      'Kubernetes accepts a binding whose account or role does not exist. `kubereach inspect` finds one in a cluster or in files. It is a failure where the account is left with no rights, and otherwise a warning.',
    retryable: true,
    needsChange: true,
    liesIn: 'workload',
    fix: () => ["Make the binding name the workload's account, in its namespace, and a role that exists."],
    variants: {
      'other-namespace': {
        summary: "A binding names the workload's account in another namespace.",
        fix: ({ namespace }) => [
          `If the binding is meant for this workload, set the namespace of its subject to ${namespace}. A RoleBinding that was left behind must move there too, with its Role.`,
        ],
      },
      'other-account': {
        summary: 'A binding that looks meant for the workload names another account.',
        fix: () => [
          "If it is meant for this workload, give the binding's subject and the pod's serviceAccountName the same name.",
        ],
      },
      'role-missing': {
        summary: "A binding of the workload's account names a role that is missing.",
        fix: () => [
          "Create the role, or correct the kind and name in the binding's roleRef. A Role must lie in its binding's namespace. A roleRef cannot be changed, so delete a binding that exists before you apply it again.",
        ],
      },
      'watch-without-list': {
        summary: 'The account may watch a resource, but not list it, as most clients do first.',
        fix: () => ['If the workload watches it, add list to that rule, or grant it:'],
      },
    },
  },
} satisfies Causes;
