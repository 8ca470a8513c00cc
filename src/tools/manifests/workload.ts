import * as z from 'zod/mini';
import { invalid, type Manifest, shaped, valueAt } from '../../kube/manifests.ts';

/** An object that may be absent or null, as any field of a manifest may. */
const maybe = <Shape extends z.core.$ZodLooseShape>(shape: Shape) => z.nullish(z.object(shape));

/** A list that may be absent or null. */
export const listOf = <Item extends z.core.SomeType>(item: Item) => z.nullish(z.array(item));

const text = z.nullish(z.string());
const flag = z.nullish(z.boolean());
const id = z.nullish(z.number());
// An empty Helm value leaves an empty item, which Kubernetes reads as an empty string.
const orEmpty = (value: unknown): string => String(value ?? '');
const texts = listOf(z.pipe(z.nullable(z.string()), z.transform<string | null, string>(orEmpty)));
const probe = z.nullish(z.record(z.string(), z.unknown()));

/** Labels and annotations. A value that is not a string is left for Kubernetes to refuse. */
export const labelsSchema = z.nullish(z.record(z.string(), z.transform(orEmpty)));
const metadataSchema = maybe({
  name: text,
  namespace: text,
  labels: labelsSchema,
  annotations: labelsSchema,
  creationTimestamp: text,
});

const variableSchema = z.looseObject({ name: z.string(), value: z.optional(z.unknown()) });
const mountSchema = z.looseObject({ name: z.string(), mountPath: z.string(), subPath: text, readOnly: flag });
const security = maybe({
  runAsUser: id,
  runAsGroup: id,
  runAsNonRoot: flag,
  fsGroup: id,
  seccompProfile: z.optional(z.unknown()),
});

const containerSchema = z.object({
  name: z.string(),
  image: z.optional(z.unknown()),
  command: texts,
  args: texts,
  workingDir: text,
  restartPolicy: text,
  env: listOf(variableSchema),
  envFrom: listOf(z.looseObject({ secretRef: z.nullish(z.looseObject({})) })),
  volumeMounts: listOf(mountSchema),
  ports: listOf(z.object({ containerPort: z.number(), hostPort: id, protocol: text })),
  securityContext: security,
  livenessProbe: probe,
  readinessProbe: probe,
  startupProbe: probe,
  resources: maybe({ requests: labelsSchema, limits: labelsSchema }),
});

const filesSchema = z.looseObject({ defaultMode: id });
const volumeSchema = z.looseObject({
  name: z.string(),
  hostPath: maybe({ path: z.string(), type: text }),
  secret: z.nullish(filesSchema),
  configMap: z.nullish(filesSchema),
  projected: z.nullish(z.extend(filesSchema, { sources: listOf(z.looseObject({})) })),
});

const nodeTerm = maybe({ matchExpressions: listOf(z.object({ key: text, operator: text, values: texts })) });

const podSpecSchema = z.object({
  containers: z.array(containerSchema).check(z.minLength(1)),
  initContainers: listOf(containerSchema),
  volumes: listOf(volumeSchema),
  serviceAccountName: text,
  serviceAccount: text,
  automountServiceAccountToken: flag,
  hostNetwork: flag,
  restartPolicy: text,
  tolerations: listOf(maybe({ key: text, effect: text })),
  priorityClassName: text,
  shareProcessNamespace: flag,
  nodeName: text,
  nodeSelector: labelsSchema,
  affinity: maybe({
    nodeAffinity: maybe({
      requiredDuringSchedulingIgnoredDuringExecution: maybe({ nodeSelectorTerms: listOf(nodeTerm) }),
    }),
  }),
  os: maybe({ name: text }),
  resources: z.nullish(z.looseObject({})),
  securityContext: security,
});

export type Container = z.infer<typeof containerSchema>;
export type Variable = z.infer<typeof variableSchema>;
export type Mount = z.infer<typeof mountSchema>;
export type Volume = z.infer<typeof volumeSchema>;
export type PodSpec = z.infer<typeof podSpecSchema>;
export type Metadata = NonNullable<z.infer<typeof metadataSchema>>;

const TEMPLATE = ['spec', 'template'];

/** The way from each kind to its pod, or pod template. A custom kind has its group before it. */
const POD_PATHS: Record<string, string[]> = {
  '/Pod': [],
  '/PodTemplate': ['template'],
  '/Deployment': TEMPLATE,
  '/StatefulSet': TEMPLATE,
  '/DaemonSet': TEMPLATE,
  '/ReplicaSet': TEMPLATE,
  '/ReplicationController': TEMPLATE,
  '/Job': TEMPLATE,
  // OpenShift's older templates give it the apiVersion v1.
  '/DeploymentConfig': TEMPLATE,
  '/CronJob': ['spec', 'jobTemplate', ...TEMPLATE],
  'argoproj.io/Rollout': TEMPLATE,
  'apps.openshift.io/DeploymentConfig': TEMPLATE,
  'keda.sh/ScaledJob': ['spec', 'jobTargetRef', 'template'],
};

/** Other groups have kinds of the same names, with other layouts. */
const BUILT_IN = /^(v1|(apps|batch|extensions)\/.*|)$/;

export interface Workload {
  manifest: Manifest;
  /** As kubectl would name it: `deployment/web`. */
  title: string;
  namespace: string | undefined;
  /** The pod's, or the template's. */
  metadata: Metadata;
  spec: PodSpec;
  /** The way from the object to `spec`. */
  specPath: string[];
}

/** Returns the path to the pod in an object of a known kind. */
export function podPathOf({ kind, apiVersion, value }: Manifest): string[] | undefined {
  if (BUILT_IN.test(apiVersion)) return POD_PATHS[`/${kind}`];
  const [group] = apiVersion.split('/');
  const path = POD_PATHS[`${group}/${kind}`];
  if (!path) return undefined;
  // A Rollout may refer to a Deployment's template in place of having one.
  const hasTemplate = valueAt(value, [...path, 'spec', 'containers']);
  return hasTemplate ? path : undefined;
}

const POD_FIELDS = ['containers', 'image', 'replicas', 'instances', 'podTemplate'];

/** Whether an object seems to make pods although kubereach knows of no template in it. The user is told of those. */
export function makesUnseenPods(manifest: Manifest): boolean {
  const { kind, apiVersion, value } = manifest;
  if (kind === 'CustomResourceDefinition' || BUILT_IN.test(apiVersion) || podPathOf(manifest)) return false;
  // The Prometheus Operator's kinds make pods even with an empty spec.
  if (/^(Prometheus(Agent)?|Alertmanager|ThanosRuler)$/.test(kind)) return true;
  // An OpenShift Template has objects in place of a spec.
  return hasPodField(value.spec ?? value.objects);
}

/** Whether a value has one of POD_FIELDS at any depth. */
function hasPodField(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return POD_FIELDS.some((field) => field in value) || Object.values(value).some(hasPodField);
}

export function titleOf({ kind, value }: Manifest): string {
  return `${kind.toLowerCase()}/${valueAt(value, ['metadata', 'name']) ?? '(unnamed)'}`;
}

export function namespaceOf({ value }: Manifest): string | undefined {
  return String(valueAt(value, ['metadata', 'namespace']) ?? '') || undefined;
}

/** Reads an object as a workload. Gives nothing if it has no pods, and throws if it has the wrong shape. */
export function asWorkload(manifest: Manifest): Workload | undefined {
  const path = podPathOf(manifest);
  if (!path) return undefined;
  const specPath = [...path, 'spec'];
  return {
    manifest,
    title: titleOf(manifest),
    namespace: shaped(manifest, metadataSchema, ['metadata'])?.namespace || undefined,
    metadata: shaped(manifest, metadataSchema, [...path, 'metadata']) ?? {},
    spec: shaped(manifest, podSpecSchema, specPath),
    specPath,
  };
}

/** The containers that --mode or the label kubereach/inject can ask for. */
export const MODES = ['init', 'sidecar', 'both'] as const;

/** Lists the values of the label kubereach/inject: the workload's, where kustomize looks for it, and its pods'. */
export function injectLabels({ manifest, metadata }: Workload): string[] {
  const labels = [valueAt(manifest.value, ['metadata', 'labels']), metadata.labels];
  return labels.flatMap((each) => valueAt(each, ['kubereach/inject']) ?? []).map(String);
}

export function isOptedOut(workload: Workload): boolean {
  return injectLabels(workload).includes('false');
}

export function serviceAccountNameOf(spec: Pick<PodSpec, 'serviceAccountName' | 'serviceAccount'>): string {
  return spec.serviceAccountName || spec.serviceAccount || 'default';
}

export const INIT_CONTAINER = 'kubereach-wait';
export const SIDECAR = 'kubereach';

export function isKubereachContainer({ name }: { name: string }): boolean {
  return name === INIT_CONTAINER || name === SIDECAR;
}

export function allContainers(spec: PodSpec): Container[] {
  return [...(spec.initContainers ?? []), ...spec.containers];
}

/** Gives a variable's value if the manifest spells it out. Of two entries with one name, the last counts. */
export function literalEnv(container: Container, name: string): string | undefined {
  const entry = container.env?.findLast((variable) => variable.name === name);
  if (!entry || entry.valueFrom) return undefined;
  return String(entry.value ?? '');
}

export function commandLine({ command, args }: Container): string {
  return [...(command ?? []), ...(args ?? [])].join(' ');
}

/** Whether `path` is `directory` or lies in it. */
export function isWithin(path: string, directory: string): boolean {
  return `${path}/`.startsWith(`${directory.replace(/\/+$/, '')}/`);
}

/** Finds the mount that a path is read from: the deepest that holds it. */
export function innermostMount(mounts: Mount[], path: string, pathOf = mountPathOf): Mount | undefined {
  const holding = mounts.filter((mount) => isWithin(path, pathOf(mount)));
  return holding.sort((a, b) => pathOf(b).length - pathOf(a).length)[0];
}

const mountPathOf = ({ mountPath }: Mount): string => mountPath;

/** Finds a mount's volume. A StatefulSet's claim is not among the volumes, so it gets one with only a name. */
export function volumeOf({ name }: Mount, pod: PodSpec): Volume {
  return pod.volumes?.find((volume) => volume.name === name) ?? { name };
}

export function refuse({ manifest, title, specPath }: Workload, problem: string): Error {
  return invalid(manifest, `${title}: ${problem}`, specPath);
}
