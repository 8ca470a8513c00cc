import { join } from 'node:path';
import { isFault } from '../../diagnosis/fault.ts';
import { passed } from '../../diagnosis/outcome.ts';
import { proxyUrl } from '../../kube/net/tunnel.ts';
import { ownView, type View } from '../../kube/view/view.ts';
import { type Answer, type Check, defineCheck, type Run, type With } from '../check.ts';
import type { RunSettings } from '../settings.ts';
import { displayName, IN_CLUSTER_NAMES } from './options.ts';
import { inCluster, PLAIN_HTTP_PORTS } from './service-account.ts';
import { predict, serverUrl } from './target.ts';

/** Finds the server and the credentials. The report calls this row `client` if --client names one. */
export const environment = defineCheck({
  name: 'environment',
  applies: ({ client }) => IN_CLUSTER_NAMES.includes(client),
  needs: ['view'],
  gives: ['client', 'target', 'steps'],
  run: (seen, { settings }) => chooseTarget(seen, settings),
});

export const client = defineCheck({
  name: 'client',
  applies: ({ client }) => !IN_CLUSTER_NAMES.includes(client),
  needs: ['view'],
  gives: ['client', 'target', 'steps'],
  run: (seen, { settings }) => chooseTarget(seen, settings),
});

/** Predicts the server and credentials of the client that --client names, or else of the first possible client. */
async function chooseTarget(
  { view, possibleClients }: With<'view'>,
  settings: RunSettings,
): Promise<Answer<'client' | 'target' | 'steps'>> {
  const client = settings.client === 'any' ? (possibleClients?.[0] ?? 'in-cluster') : settings.client;
  const rules = client === 'in-cluster' ? inCluster : (await import('./registry.ts')).CLIENTS[client];
  const { target, steps, warnings } = predict(client, rules, view, settings);
  if (isFault(target)) return { fault: target, value: { client, steps } };
  const who = client === 'in-cluster' ? '' : `${displayName(client)} connects to `;
  const through = target.proxy ? `, through ${proxyUrl(target.proxy)}` : '';
  return { detail: who + serverUrl(target.server) + through, value: { client, target, steps }, warnings };
}

/** Makes a check that warns, under `row`, of a configuration that looked wrong but that the server accepted. */
function suspicionUnder<Row extends string>(row: Check<Row>): Check<'suspicion', Row, 'target', never> {
  return {
    name: 'suspicion',
    under: row.name,
    applies: row.applies,
    needs: ['target'],
    run: ({ target }) => passed('', target.suspect?.fault),
  };
}

export const suspicions = [suspicionUnder(environment), suspicionUnder(client)] as const;

/** The variables that some clients read and others ignore. */
const CLIENT_VARIABLE =
  /^(KUBECONFIG|KUBERNETES_(MASTER|AUTH_.+|CERTS_.+|IMPERSONATE_.+|TRUST_.+)|KUBE_(HOST|TOKEN|CONFIG_PATHS?|INSECURE|.+_DATA|TLS_.+|PROXY_URL|RS_.+)|HELM_KUBE.+|(HTTPS?|ALL)_PROXY|https?_proxy)$/;

/** Whether a container has a variable or a kubeconfig that could send two clients different ways. */
function hasClientSettings(view: View): boolean {
  const hasVariable = Object.keys(view.env).some((name) => CLIENT_VARIABLE.test(name) && view.env[name]);
  return hasVariable || view.kind(join(view.env.HOME ?? '', '.kube', 'config')) !== undefined;
}

/** Whether all clients would use the same server and token, as in most pods. Their rules need not be loaded then. */
export function clientsAgree(
  { view, target, credentials, possibleClients }: With<'view'>,
  mount: string,
): boolean {
  if (possibleClients) return possibleClients.length === 1;
  if (!target || !credentials?.token) return false;
  const needsTrimming = credentials.token.isPadded; // Only some clients trim the token.
  const lacksNamespace = !view.kind(join(mount, 'namespace')); // kube-rs needs this file.
  const hasHttpPort = PLAIN_HTTP_PORTS.includes(target.server.port); // JavaScript picks http by the port.
  return !(needsTrimming || lacksNamespace || hasHttpPort || hasClientSettings(view));
}

/** With no --client, warns if the checks passed but another client would fail or go elsewhere. */
export const divergence = defineCheck({
  name: 'divergence',
  under: 'environment',
  applies: ({ client }) => client === 'any',
  needs: ['view', 'target', 'route', 'session'],
  async run(seen, run) {
    if (clientsAgree(seen, run.settings.mount)) return undefined;
    const { findDivergence } = await import('./divergence.ts');
    return passed('', await findDivergence(seen, run));
  },
});

/** Shortens the first client's timeouts under a near deadline, so that a proxy that hangs leaves time for the others. */
export function leaveTimeForOtherClients(run: Run): Run {
  const { attempt, settings } = run;
  const halfMs = attempt.remainingMs / 2;
  const isDeadlineNear = halfMs < attempt.stepMs;
  if (settings.client === 'any' && isDeadlineNear && hasClientSettings(ownView()))
    return { ...run, attempt: attempt.extended(halfMs, attempt.remainingMs) };
  return run;
}
