import type { X509Certificate } from 'node:crypto';
import type { V1ContainerStatus } from '@kubernetes/client-node';
import type { Requirement } from '../../agent/permissions/requirement.ts';
import type { PermissionReview } from '../../agent/permissions/review.ts';
import type { Fault } from '../../diagnosis/fault.ts';
import type { Discovery } from '../../kube/api/discovery.ts';
import type { ServiceAccountRef } from '../../kube/rbac.ts';
import type { LogError } from '../log-errors/log.ts';
import type { Container, Workload } from '../manifests/workload.ts';
import type { InsideDetails } from './inside/details.ts';
import type { Json, KubeObject, ObjectOf, ObjectRef, Objects, Unread } from './objects.ts';
import type { InspectSettings } from './options.ts';

export type Pod = ObjectOf<'Pod'>;
export type ContainerStatus = Json<V1ContainerStatus>;
export type Controller = ObjectOf<
  'Deployment' | 'StatefulSet' | 'DaemonSet' | 'ReplicaSet' | 'Job' | 'CronJob'
>;

/** A workload under the name that its owner knows, with the objects that belong to it. */
export interface WorkloadObjects extends ObjectRef {
  /** The object that has its pod template. A bare pod has none, and nor has a custom resource in a cluster. */
  controller?: KubeObject;
  /** Its pods, the newest first. Those that were deleted or have been replaced are left out. */
  pods: Pod[];
  /** The Jobs that a CronJob or a custom resource has made, the oldest first. */
  jobs: ObjectOf<'Job'>[];
}

/** An error of the API in a container's log or termination message. */
export interface LoggedError extends LogError {
  container: ContainerStatus;
  /** The line, with who logged it and when, ready to be evidence. */
  evidence: string;
  /** When it was last logged. */
  at: number;
  /** How long before now that was. In a container's last run, how long before the run ended. */
  ageMs: number;
  /** It was logged in the last five minutes, by `ageMs`. */
  isRecent: boolean;
  /** Its run wrote many more lines after it, and ended with another error. */
  endsInOtherError: boolean;
  /** The run that logged it is still `running`, has `crashed`, or is `over`: it succeeded, or a later one outlasted it. */
  run: 'running' | 'crashed' | 'over';
}

/** What a kubereach in the pod found: the init container, the sidecar, or the run of --inside. */
export interface AgentReport {
  /** The container that it ran in. */
  container: string;
  /** Absent if it could use the apiserver. */
  cause: Fault | undefined;
  warnings: Fault[];
  /** When it first found this. */
  since: number;
  identity: string | undefined;
  /** The init container has let the pod start despite its `cause`. */
  hasFailedOpen?: boolean;
  /** Says how the sidecar is set up otherwise than the workload. Its result is then no proof of the workload's. */
  difference?: string;
}

/** What the logs of one pod hold. */
export interface PodLogs {
  /** The ServiceAccount of the pod that wrote them. With --with, the subject may have another. */
  account: string;
  /** Oldest first. */
  errors: LoggedError[];
  /** How much of each log was read, such as "120 lines of web". */
  extents: string[];
  unread: Unread[];
  /** Present while it holds the pod, and if it let the pod start although its checks failed. */
  initContainer?: AgentReport | Unread;
  sidecar?: AgentReport | Unread;
}

/** What happened to a port-forward to the pod. */
export interface PortForwardResult {
  port: number;
  hasOpened: boolean;
  /** Absent if the port answered. The code is `HANDSHAKE`, `STREAM` or `TIMEOUT`. */
  error?: { code: string; message: string };
}

/** What only a live cluster can tell. Its functions fetch on demand, as `Objects.find` does. */
export interface Cluster {
  /** The apiserver's URL in the user's kubeconfig. */
  server: string | undefined;
  /** The certificates that it showed the user, its own first. */
  certificates: X509Certificate[];
  discovery(): Discovery | Unread;
  /** The issuer of ServiceAccount tokens, which is also their default audience. */
  issuer(): string | undefined;
  /** Asks the apiserver whether a ServiceAccount has these permissions. */
  review(serviceAccount: ServiceAccountRef, requirements: Requirement[]): PermissionReview | Unread;
}

/** What lies at a path of the node. */
export type HostFile = 'file' | 'directory' | 'missing' | 'denied' | 'loop';

/** The change that is checked: --without deletes objects, and --with then applies others. */
export interface Change {
  applied: KubeObject[];
  /** Every object that it applies or deletes. */
  touched: KubeObject[];
  applies(object: ObjectRef): boolean;
  deletes(object: ObjectRef): boolean;
  /** It touches roles or bindings, so the apiserver's reviews say nothing about the result. */
  changesRbac: boolean;
}

/** Everything that was observed of one pod of a workload, or of its template if it has no pod. */
export interface Observation extends ServiceAccountRef {
  owner: WorkloadObjects;
  /** The pod's metadata and spec, or the template's. */
  workload: Workload;
  /** Absent for a template. If present, its mounts are those that admission gave it. */
  pod?: Pod;
  /** Absent if no log was asked for. With --with, a template has the logs of the present pod. */
  logs?: PodLogs;
  /** The result of --inside. */
  inside?: (AgentReport & InsideDetails) | Unread;
  /** The result of --port. */
  portForward?: PortForwardResult | Unread;
  objects: Objects;
  /** Every object of -f and --with. */
  inputs: KubeObject[];
  /** With --host-root: what lies at a path of the node. */
  hostFile?(path: string): HostFile;
  /** Absent with -f. */
  cluster?: Cluster;
  /** Present on both sides of a comparison. */
  change?: Change;
  /** The permissions that --require and --require-file name. */
  requirements: Requirement[];
  settings: InspectSettings;
  /** The user named this workload. */
  isNamed: boolean;
  /** The time of the observation. Analyzers read no clock. */
  now: number;
}

/** Whether a workload uses the API, and which container would. */
export interface Usage {
  container: Container;
  /** Something shows that it needs the API. Otherwise it merely has credentials. */
  needsApi: boolean;
  /** Why it is excluded, as a clause: "its pod spec turns the token off". */
  excluded?: string;
}

/** What an analyzer is given. */
export type Subject = Observation & Usage;
