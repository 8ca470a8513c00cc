/** The name of every object that kubereach makes up. */
export const SAMPLE_NAME = 'kubereach-try';

const labels = { app: SAMPLE_NAME };

/** Mutating webhooks often take it for granted that an object has labels and annotations. */
export const SAMPLE_METADATA = { name: SAMPLE_NAME, labels, annotations: { 'kubereach/dry-run': 'true' } };

const CONTAINER = {
  name: 'try',
  image: 'kubereach.invalid/try:1',
  securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
};

/** It passes the restricted Pod Security level, and asks for so little that a quota it exceeds is full. */
const POD = {
  restartPolicy: 'Never',
  automountServiceAccountToken: false,
  securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
  containers: [
    { ...CONTAINER, resources: { limits: { cpu: '1m', memory: '1Mi', 'ephemeral-storage': '1Mi' } } },
  ],
};

/** With no class, it escapes a quota on the default one, which the workload may not use. */
const CLAIM = {
  storageClassName: '',
  accessModes: ['ReadWriteOnce'],
  resources: { requests: { storage: '1Mi' } },
};

/** A quota's scopes can tell only these kinds apart. Each spec is on the other side of every scope that the usual sample is in. */
export const OUT_OF_SCOPE: Record<string, object> = {
  pods: {
    ...POD,
    containers: [CONTAINER],
    activeDeadlineSeconds: 1,
    priorityClassName: 'system-cluster-critical',
  },
  persistentvolumeclaims: { ...CLAIM, volumeAttributesClassName: SAMPLE_NAME },
};

const CONTROLLER = {
  selector: { matchLabels: labels },
  template: { metadata: { labels }, spec: { ...POD, restartPolicy: 'Always' } },
};
const JOB = { template: { spec: POD } };

/** What each common kind needs beyond a name to pass validation, which comes before validating webhooks and quotas. */
const SPECS: Record<string, object> = {
  pods: POD,
  services: { clusterIP: 'None' },
  persistentvolumeclaims: CLAIM,
  'deployments.apps': CONTROLLER,
  'replicasets.apps': CONTROLLER,
  'statefulsets.apps': CONTROLLER,
  'daemonsets.apps': CONTROLLER,
  'jobs.batch': JOB,
  'cronjobs.batch': { schedule: '@yearly', jobTemplate: { spec: JOB } },
  'ingresses.networking.k8s.io': { defaultBackend: { service: { name: SAMPLE_NAME, port: { number: 80 } } } },
};

/** Whether kubereach can make up a valid object. It cannot for a custom resource, and any group with a dot may hold those. */
export function hasSample({ resource, group }: { resource: string; group: string }): boolean {
  const mayBeCustom = group.includes('.');
  // These three are built in, although their groups have a dot.
  return !mayBeCustom || ['leases', 'events', 'ingresses'].includes(resource);
}

/** The fields that a sample of this resource needs besides its metadata. An unknown resource gets none, which is often valid. */
export function sampleFields(resource: string, group: string, namespace: string): object {
  if (resource === 'events') return eventFields(group, namespace);
  const spec = SPECS[group ? `${resource}.${group}` : resource];
  return spec ? { spec } : {};
}

/** The fields of a sample Event, which differ between the core group and events.k8s.io. */
function eventFields(group: string, namespace: string): object {
  const about = { kind: 'Pod', name: SAMPLE_NAME, namespace };
  if (!group) return { involvedObject: about };
  // An eventTime must have microseconds.
  const eventTime = new Date().toISOString().replace('Z', '000Z');
  const reporter = { reportingController: 'kubereach', reportingInstance: SAMPLE_NAME };
  return { regarding: about, eventTime, type: 'Normal', action: 'Try', reason: 'Try', ...reporter };
}

/** Whether the sample of a resource names an image. No registry has it, so a webhook that looks it up may hang. */
export function hasImage({ resource, group }: { resource: string; group: string }): boolean {
  return JSON.stringify(sampleFields(resource, group, '')).includes(CONTAINER.image);
}
