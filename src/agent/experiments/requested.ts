import {
  type Connections,
  describeConnections,
  type Experiments,
  faultDetails,
  patternOf,
} from '../../diagnosis/experiments.ts';
import { type Fault, fault } from '../../diagnosis/fault.ts';
import { Session, type SessionSettings } from '../../kube/api/session.ts';
import type { Attempt } from '../../kube/net/attempt.ts';
import { span } from '../../lib/time.ts';
import type { Answer, Run, With } from '../check.ts';
import { knownApiservers } from '../checks/apiservers.ts';
import { requestFor, tryConnections } from './connections.ts';

type Tokens = NonNullable<Experiments['tokens']>;

/** Any authenticated user may read it, and by default an anonymous one may not. */
const TOKEN_PATH = '/api';

/** Runs the experiments of `check --experiments`, for a workload that logs errors although the checks pass. */
export async function runExperiments(seen: With<'connection'>, run: Run): Promise<Answer<'experiments'>> {
  const { connection } = seen;
  const attempt = run.attempt.extended(run.settings.stepMs, run.settings.stepMs);
  const [connections, tokens] = await Promise.all([
    tryConnections({ connection, attempt, request: requestFor('/version') }, knownApiservers(seen, run)),
    tryTokens(connection, attempt),
  ]);
  const [serviceSummary] = describeConnections(connections);
  const slowestMs = Math.max(...connections.service.tries.map(({ durationMs }) => durationMs));
  const { noToken = 'no reply', invalidToken = 'no reply' } = tokens;
  return {
    detail: `${serviceSummary} The slowest took ${span(slowestMs)}. ${TOKEN_PATH} gives ${noToken} with no token, and ${invalidToken} with an invalid one.`,
    value: { experiments: { connections, tokens } },
    warnings: [connectionsWarning(connections)],
  };
}

/** Warns unless every connection worked. The checks have just passed, so any failure is an intermittent one. */
function connectionsWarning(connections: Connections): Fault | undefined {
  const pattern = patternOf(connections);
  if (pattern === 'all-work') return undefined;
  const variant = pattern === 'some-apiservers' ? pattern : undefined;
  const { facts } = faultDetails(connections);
  return fault('intermittent-failures', describeConnections(connections), { variant, facts });
}

/** Sends one request with the workload's credentials, with none, and with an invalid token. */
async function tryTokens(usual: SessionSettings, attempt: Attempt): Promise<Tokens> {
  // A client certificate would authenticate the request whatever its token.
  const tls = usual.route.tls && { ...usual.route.tls, cert: undefined, key: undefined };
  const anonymous = { ...usual, route: { ...usual.route, tls }, credentials: {} };
  const invalid = { ...anonymous, credentials: { authorization: 'Bearer kubereach-invalid-token' } };
  const ways = [usual, anonymous, invalid];
  const replies = await Promise.all(ways.map((way) => new Session(way, attempt).get(TOKEN_PATH)));
  const [ownCredentials, noToken, invalidToken] = replies.map((reply) =>
    'status' in reply ? reply.status : undefined,
  );
  return { path: TOKEN_PATH, ownCredentials, noToken, invalidToken };
}
