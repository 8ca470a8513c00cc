import type { Causes } from './cause.ts';

export const controlPlane = {
  'file-not-mounted': {
    summary: 'A control-plane flag names a file that the container cannot see, so it crashes at start.',
    about:
      'A static pod sees only the host paths that it mounts. When the apiserver dies of this, every client is refused on the right address. `kubereach inspect -f` finds it in the manifest, with no cluster.',
    retryable: false,
    liesIn: 'path',
    fix: ({ name, file }) => [
      `Mount ${file} into the pod, or point ${name} at a file in a folder that is mounted. In kubeadm's configuration, that is an extraVolumes entry.`,
    ],
    variants: {
      'missing-on-host': {
        summary: 'A control-plane flag names a file that does not exist on the host, so it crashes at start.',
        fix: ({ file, name }) => [
          `Create ${file} on the node, or correct ${name}. The kubelet then restarts the container by itself.`,
        ],
      },
    },
  },
  'flag-malformed': {
    summary: 'A control-plane flag is written as for a shell, so the program crashes at start.',
    about:
      "No shell reads a manifest's command. Each item of the list reaches the program as one argument, with its spaces and inner quotes.",
    retryable: false,
    liesIn: 'path',
    fix: ({ name }) => [
      `Write ${name} and its value as one item, joined by =, with no quotes around the value.`,
    ],
  },
  'static-pod-duplicated': {
    summary: 'A stray file defines a static pod a second time.',
    about:
      'A warning. The kubelet reads every file in its manifests folder that is not hidden, backups included, so the pod may run as the old copy says.',
    retryable: false,
    liesIn: 'path',
    fix: ({ file }) => [`Move ${file} out of the folder.`],
  },
  'flag-repeated': {
    summary: 'A flag that takes one value is given more than once, and only the last counts.',
    about: 'A warning. It happens when a flag is added to a manifest, or to extraArgs, that has it already.',
    retryable: false,
    liesIn: 'path',
    fix: ({ name }) => [`Keep only the ${name} that you mean.`],
  },
} satisfies Causes;
