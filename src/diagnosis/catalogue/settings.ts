import type { Warnings } from './cause.ts';

export const settingsWarnings = {
  'settings-invalid': {
    summary: "One of kubereach's own settings is wrong, which says nothing of the workload.",
    about:
      'A flag, a KUBEREACH_* variable or a kubereach/* annotation is misspelt, or needs a later image. Under --fail-open, the gate opens without checking, and the sidecar checks without that setting. Otherwise both exit 2, and the pod does not start.',
    retryable: false,
    liesIn: 'workload',
    harm: 'ahead',
    fix: () => [
      'Correct it before you turn --fail-open off, or the pod will not start. A variable such as KUBEREACH_CLIENT comes from the annotation kubereach/client. An unknown option may need a later image.',
    ],
  },
} satisfies Warnings;
