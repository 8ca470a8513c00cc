import type { Check } from '../analyzer.ts';
import { analyzeBindings } from './bindings.ts';
import { analyzeCa } from './ca.ts';
import { analyzeCreation } from './creation.ts';
import { analyzeExcluded } from './excluded.ts';
import { analyzeNetworkPolicies } from './network-policies.ts';
import { analyzeService } from './service.ts';
import { analyzeServiceAccount } from './service-account.ts';
import { analyzeStaticPod } from './static-pods.ts';
import { analyzeToken } from './token.ts';
import { analyzeVariables } from './variables.ts';

/** The checks of the objects around a workload, in the order of the report's rows. */
export const OBJECT_CHECKS: Check[] = [
  { name: 'files', analyze: analyzeStaticPod, includesExcluded: true },
  { name: 'workload', analyze: analyzeExcluded, includesExcluded: true },
  { name: 'account', analyze: analyzeServiceAccount },
  { name: 'token', analyze: analyzeToken },
  { name: 'environment', analyze: analyzeVariables },
  { name: 'pods', analyze: analyzeCreation },
  { name: 'service', analyze: analyzeService },
  { name: 'network-policy', analyze: analyzeNetworkPolicies },
  { name: 'bindings', analyze: analyzeBindings },
  { name: 'ca', analyze: analyzeCa },
];
