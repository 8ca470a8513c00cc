import type { X509Certificate } from 'node:crypto';
import type { Requirement } from '../../../agent/permissions/requirement.ts';
import type { Api } from '../../../kube/api/discovery.ts';
import type { Session } from '../../../kube/api/session.ts';
import type { ApiUse } from '../../manifests/api-use.ts';
import type { Container, Workload } from '../../manifests/workload.ts';
import type { InspectSettings } from '../options.ts';
import type { Holder } from '../sources/bindings.ts';
import type { Proposal } from '../sources/proposal.ts';
import type { Source, Unknown } from '../sources/source.ts';
import type { Component } from './control-plane.ts';
import type { Entry } from './list.ts';
import type { Kubelets } from './logs/fetch.ts';
import type { Logged } from './logs/logged-errors.ts';
import type { Verdict } from './logs/verdict.ts';
import type { PodStatus } from './pod-status.ts';

/** The apiserver, as whoever runs inspect reaches it. */
export interface Cluster extends Kubelets {
  api: Api & Pick<Session, 'send'>;
  newSession(): Session;
  /** Its URL in the kubeconfig. */
  server: string | undefined;
  /** The certificates that it showed us, its own first. */
  served: X509Certificate[];
}

/** What all the workloads of one run share. */
export interface Inspection {
  settings: InspectSettings;
  requirements: Requirement[];
  source: Source;
  /** Absent where only files are judged. */
  cluster?: Cluster;
  /** The user named this workload. Then it wants the API, and its log is read even if it looks healthy. */
  named: boolean;
  /** The manifests of --with. */
  proposal: Proposal | undefined;
  /** With --with, the titles of the bindings that name the workload's account now. */
  boundBefore?: string[];
  /** Every workload of a namespace. */
  workloadsIn(namespace: string): Promise<Entry[]>;
}

/** What a pod's logs tell. */
export interface Logs {
  logged?: Logged;
  gate?: Verdict | Unknown;
  sidecar?: Verdict | Unknown;
  /** With --inside. It is the sidecar's where one runs. */
  inside?: Verdict | Unknown;
}

/** The pod, or pod template, under inspection, and what is known of it before any check runs. */
export interface Subject extends Inspection, Holder, Logs {
  entry: Entry;
  workload: Workload;
  live: boolean;
  /** Of a pod that exists. */
  status: PodStatus | undefined;
  container: Container;
  use: ApiUse;
  component: Component | undefined;
  /** Why the checks of the way to the apiserver do not apply to it. */
  leftAlone: string | undefined;
}
