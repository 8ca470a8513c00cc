import { fault } from '../../diagnosis/fault.ts';
import { passed } from '../../diagnosis/outcome.ts';
import { defineCheck, inOrder } from '../check.ts';
import { client, divergence, environment, suspicions } from '../clients/check.ts';
import { ca, token } from '../credentials/check.ts';
import { issuer, signingKeys } from '../credentials/signing.ts';
import { lostPermissions, rights, rules } from '../permissions/check.ts';
import { workloadProcess } from '../process/check.ts';
import { idle, tryRequests } from '../try/check.ts';
import { endpoints, intermittence } from './apiservers.ts';
import { caChanges } from './ca-changes.ts';
import { clusterDns, dns } from './dns.ts';
import { identity } from './identity.ts';
import { largeReply } from './large-reply.ts';
import { aggregatedApis, readiness } from './readiness.ts';
import { stalledConnections } from './stalled-connections.ts';
import { tcp } from './tcp.ts';
import { tls } from './tls.ts';

const settings = defineCheck({
  name: 'settings',
  applies: ({ mistakes }) => Boolean(mistakes?.length),
  needs: [],
  run: (_, { settings: { mistakes = [] } }) =>
    passed('the checks run without the invalid settings', fault('settings-invalid', mistakes)),
});

const experiments = defineCheck({
  name: 'experiments',
  applies: (given) => given.experiments === true,
  needs: ['connection'],
  gives: ['experiments'],
  run: async (seen, run) => (await import('../experiments/requested.ts')).runExperiments(seen, run),
});

/** Every check, in the order in which they run. The report's rows and the metrics follow from this list. */
export const CHECKS = inOrder([
  settings,
  workloadProcess,
  environment,
  client,
  token,
  ca,
  dns,
  tcp,
  tls,
  caChanges,
  identity,
  readiness,
  rules,
  rights,
  lostPermissions,
  ...suspicions,
  divergence,
  stalledConnections,
  largeReply,
  issuer,
  signingKeys,
  endpoints,
  aggregatedApis,
  intermittence,
  clusterDns,
  tryRequests,
  experiments,
  idle,
]);
