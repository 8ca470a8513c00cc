import { VERSION } from '../../lib/version.ts';
import { GATE, SIDECAR, type Variable } from '../manifests/workload.ts';
import { fromAnnotation, fromField } from './annotations.ts';
import type { Mirror } from './mirror.ts';
import type { Resources } from './resources.ts';

export const DEFAULT_IMAGE = `kubereach:${VERSION}`;

/** An older image crashes on a newer option. A tag such as `0.2` counts as the newest that it could stand for. */
export function oldImageWarning(image: string): string | undefined {
  const [, tag] = /:v?(\d+\.\d+(?:\.\d+)?)(?:[-_][\w.-]*)?(?:@.*)?$/.exec(image) ?? [];
  if (!tag || `${tag}.${Number.MAX_SAFE_INTEGER}`.localeCompare(VERSION, 'en', { numeric: true }) >= 0)
    return undefined;
  return `the image ${image} is older than this inject, and may crash on an option that it does not know; build and name an image of ${VERSION}`;
}

/** What one of our containers is made from. */
export interface Plan {
  image: string;
  args: string[];
  /** The options that it reads from the pod's annotations. */
  options: string[];
  resources: Resources | undefined;
  mirror: Mirror;
}

export interface Probes {
  port: number;
  gateStartup: boolean;
  gateReadiness: boolean;
  failOpen?: boolean;
}

/** A token names the pod too, but a pod may have none. */
const WHEREABOUTS = [
  fromField('POD_NAME', 'metadata.name'),
  fromField('POD_NAMESPACE', 'metadata.namespace'),
  fromField('NODE_NAME', 'spec.nodeName'),
];

// The named template, the label's policy and the kustomize components are generated from these two functions.

export function initContainer(plan: Plan, terminationLog?: string): object {
  return plain({
    name: GATE,
    image: plan.image,
    args: ['wait', ...plan.args],
    ...sharedFields(plan, plan.options.map(fromAnnotation)),
    terminationMessagePath: terminationLog,
  });
}

export function sidecarContainer(plan: Plan, { port, gateStartup, gateReadiness, failOpen }: Probes): object {
  const probe = (path: string): object => ({ httpGet: { path, port }, timeoutSeconds: 5 });
  // As a flag, it would crash the sidecar of 0.1.0, which passes over a variable that it does not know.
  const open = failOpen ? [{ name: 'KUBEREACH_FAIL_OPEN', value: 'true' }] : [];
  const annotated = plan.options.filter((option) => !failOpen || option !== 'failOpen').map(fromAnnotation);
  return plain({
    name: SIDECAR,
    image: plan.image,
    args: ['serve', ...plan.args],
    restartPolicy: 'Always',
    ports: [{ name: 'kubereach', containerPort: port }],
    livenessProbe: { ...probe('/livez'), initialDelaySeconds: 10, periodSeconds: 30 },
    // A day: a startup probe that gives up restarts the sidecar, which cures nothing.
    startupProbe: gateStartup
      ? { ...probe('/startupz'), periodSeconds: 2, failureThreshold: 43_200 }
      : undefined,
    readinessProbe: gateReadiness
      ? { ...probe('/readyz'), periodSeconds: 10, failureThreshold: 1 }
      : undefined,
    ...sharedFields(plan, [...annotated, ...open, ...WHEREABOUTS]),
  });
}

function sharedFields({ mirror, resources }: Plan, variables: Variable[]): object {
  const { env, envFrom, volumeMounts, user, seccomp } = mirror;
  return {
    // Server-side apply refuses a name that stands twice.
    env: [...env, ...variables.filter(({ name }) => !env.some((mirrored) => mirrored.name === name))],
    envFrom,
    volumeMounts,
    resources,
    securityContext: {
      ...user,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
      seccompProfile: seccomp ? { type: 'RuntimeDefault' } : undefined,
    },
    // A wrong setting ends with a line on standard error, and no termination message.
    terminationMessagePolicy: 'FallbackToLogsOnError',
  };
}

/** Through JSON, to drop what is undefined and to share nothing with the workload or the other container. */
function plain(container: object): object {
  return JSON.parse(JSON.stringify(container));
}
