import type * as z from 'zod/mini';
import type { reportSchema } from '../../../diagnosis/schema.ts';

export type PrintedReport = z.infer<typeof reportSchema>;

/** What the checks of --inside reported, and how they were run. */
export interface InsideDetails {
  report: PrintedReport;
  /** The workload's container that they were about. */
  checkedContainer: string;
  /** The ephemeral containers that were added. Kubernetes keeps them listed in the pod. */
  attached: string[];
  /** They had the environment and files of the workload's own process. */
  hasReadProcess?: boolean;
  /** The paths that bear on API access, but that kubereach's container did not have. */
  missingPaths: string[];
  /** Present if they ran in a pod of their own. */
  jobPod?: { job: string; because: string; missingLabels: string[]; hasOtherPolicies: boolean };
}

export type Run = Omit<InsideDetails, 'checkedContainer' | 'attached'>;
