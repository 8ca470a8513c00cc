import type {
  V1Job,
  V1LimitRangeItem,
  V1Pod,
  V1ResourceRequirements,
  V1Volume,
} from '@kubernetes/client-node';
import { SECOND } from '../../../lib/time.ts';
import { numberOf } from '../../manifests/quantity.ts';
import type { Json } from '../objects.ts';
import { CHECK_MIB } from './memory.ts';
import { timeLimitMs } from './requests.ts';
import type { Target, UnnamedContainer } from './target.ts';

/** Long enough for inspect to read the log. */
const KEPT_AFTER_END_SECONDS = 10;
const LIMITS = { cpu: '500m', memory: `${CHECK_MIB}Mi` };

/** These keep kubereach's own injection and service meshes from adding containers. */
const OPT_OUT_LABELS = {
  'kubereach/inject': 'false',
  'sidecar.istio.io/inject': 'false',
  'kuma.io/sidecar-injection': 'disabled',
};
const OPT_OUT_ANNOTATIONS = {
  'linkerd.io/inject': 'disabled',
  'consul.hashicorp.com/connect-inject': 'false',
};

interface JobPlan {
  name: string;
  labels: Record<string, string>;
  container: UnnamedContainer;
  limitRanges: V1LimitRangeItem[];
}

/**
 * Whether a second pod can have this volume, with the same content and no effect on the first pod.
 * A PersistentVolumeClaim may allow only one pod, and mounting it may chown its files. A second emptyDir would be empty.
 */
export function isShareable(volume: Json<V1Volume>): boolean {
  return Boolean(
    volume.projected ?? volume.secret ?? volume.configMap ?? volume.downwardAPI ?? volume.hostPath,
  );
}

/**
 * Builds the Job whose pod runs the checks. Because the pod has a controller, no other controller adopts it.
 * The Job's deadline and TTL make the cluster delete both, even if inspect is killed.
 */
export function jobManifest(target: Target, { name, labels, container, limitRanges }: JobPlan): V1Job {
  const { spec = { containers: [] } } = target.pod as V1Pod;
  const isMounted = (volume: V1Volume): boolean =>
    Boolean(container.volumeMounts?.some((mount) => mount.name === volume.name));
  const ownContainer = {
    ...container,
    // The downward API may refer to the container by name.
    name: target.container.name,
    resources: resourcesWithin(limitRanges),
    // The pod ends long before the first probe, so it is never ready.
    readinessProbe: { tcpSocket: { port: 1 }, initialDelaySeconds: 86_400 },
  };
  return {
    metadata: { name, labels: { 'app.kubernetes.io/managed-by': 'kubereach', 'kubereach/inject': 'false' } },
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: Math.ceil(timeLimitMs(target) / SECOND),
      ttlSecondsAfterFinished: KEPT_AFTER_END_SECONDS,
      template: {
        metadata: { labels: { ...labels, ...OPT_OUT_LABELS }, annotations: OPT_OUT_ANNOTATIONS },
        // The priority class is left out, because the kubelet evicts other pods to admit a critical one.
        spec: {
          containers: [ownContainer],
          volumes: spec.volumes?.filter(isMounted).map(asOptional),
          restartPolicy: 'Never',
          terminationGracePeriodSeconds: 1,
          nodeName: spec.nodeName,
          nodeSelector: spec.nodeName ? undefined : { 'kubernetes.io/os': 'linux' },
          tolerations: spec.tolerations,
          serviceAccountName: spec.serviceAccountName,
          // If the workload has a token, its volume is among those that are copied.
          automountServiceAccountToken: false,
          imagePullSecrets: spec.imagePullSecrets,
          securityContext: spec.securityContext,
          runtimeClassName: spec.runtimeClassName,
          hostUsers: spec.hostUsers,
          hostNetwork: spec.hostNetwork,
          hostAliases: spec.hostAliases,
          dnsPolicy: spec.dnsPolicy,
          dnsConfig: spec.dnsConfig,
          enableServiceLinks: spec.enableServiceLinks,
        },
      },
    },
  };
}

/** Marks a Secret or ConfigMap volume as optional. A missing one may be why the workload never started. */
function asOptional({ secret, configMap, ...volume }: V1Volume): V1Volume {
  return {
    ...volume,
    secret: secret && { ...secret, optional: true },
    configMap: configMap && { ...configMap, optional: true },
  };
}

/** Fits `LIMITS` into the namespace's LimitRanges, and requests as little as they allow, so that a full node admits the pod. */
function resourcesWithin(limitRanges: V1LimitRangeItem[]): V1ResourceRequirements {
  const ranges = limitRanges.filter(({ type }) => type === 'Container' || type === 'Pod');
  const requests: Record<string, string> = {};
  const limits: Record<string, string> = {};
  for (const [resource, wanted] of Object.entries(LIMITS)) {
    const minimums = ranges.flatMap(({ min }) => min?.[resource] ?? []);
    const maximums = ranges.flatMap(({ max }) => max?.[resource] ?? []);
    const minimum = minimums.length > 0 ? minimums.reduce(larger) : '0';
    const limit = larger(minimum, maximums.reduce(smaller, wanted));
    // A request that equals the limit satisfies any ratio between the two.
    const hasMaxRatio = ranges.some((range) => range.maxLimitRequestRatio?.[resource]);
    limits[resource] = limit;
    requests[resource] = hasMaxRatio ? limit : minimum;
  }
  return { requests, limits };
}

function smaller(quantity: string, other: string): string {
  return numberOf(other) < numberOf(quantity) ? other : quantity;
}

function larger(quantity: string, other: string): string {
  return numberOf(other) < numberOf(quantity) ? quantity : other;
}
