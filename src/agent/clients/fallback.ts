import { join } from 'node:path';
import { type Fault, fault } from '../../diagnosis/fault.ts';
import { REDACTED } from '../../lib/redact.ts';
import { looksLikePath, shownPath } from '../../lib/shown.ts';
import { hasServiceVariables } from './service-account.ts';
import { type ClientInput, invalidConfig, type Server, serverUrl, type Target } from './target.ts';

/** Gives a client's built-in default, with `why` as the cause if it fails. `kubectl proxy` may listen there. */
export function localhost({ step }: ClientInput, port: 80 | 8080, why: Fault): Target {
  step(`default localhost:${port}`);
  const server = { scheme: 'http', host: 'localhost', port, path: '' } as const;
  const evidence = [`the client falls back to ${serverUrl(server)}`, ...why.evidence];
  const suspect = { fault: { ...why, evidence }, explains: 'connection' } as const;
  return { server, source: 'default', origin: "the client's default", suspect };
}

/** Explains why a client found neither a kubeconfig nor a pod. `variable` is the one that it would read. */
export function nothingConfigured(input: ClientInput, variable = 'KUBECONFIG'): Fault {
  const { env } = input.view;
  const named = env[variable];
  const unusable = named
    ? `${variable} is ${shownPaths(named)}, which gives it no server.`
    : `${variable} is not set.`;
  if (!hasServiceVariables(env)) {
    return fault('client-localhost-fallback', [unusable, 'The service variables of a pod are not set.'], {
      facts: { variable },
    });
  }
  const evidence = [
    `The service variables are set, but ${shownPath(join(input.mount, 'token'))} is not mounted.`,
    named && unusable,
  ];
  // A kubeconfig may yet appear; a mount never does.
  return fault('client-localhost-fallback', evidence, { variant: 'no-token', retryable: Boolean(named) });
}

/** Hides a list of paths if any part of it may be a pasted secret. */
function shownPaths(list: string): string {
  return list.split(':').every(looksLikePath) ? list : REDACTED;
}

/** Builds a command that writes a kubeconfig equal to the in-cluster configuration. */
export function podKubeconfig(server: Server, mount: string): string {
  return [
    "export KUBECONFIG=/tmp/in-cluster.kubeconfig; cat > $KUBECONFIG <<'EOF'",
    'current-context: pod',
    'contexts: [{name: pod, context: {cluster: pod, user: pod}}]',
    `clusters: [{name: pod, cluster: {server: "${serverUrl(server)}", certificate-authority: ${JSON.stringify(join(mount, 'ca.crt'))}}}]`,
    `users: [{name: pod, user: {tokenFile: ${JSON.stringify(join(mount, 'token'))}}}]`,
    'EOF',
  ].join('\n');
}

/** Makes the fault for an http server, to which clients silently send no credentials. It suggests the https URL. */
export function plainHttp({ server, origin }: Target): Fault {
  const value = serverUrl({ ...server, scheme: 'https', port: server.port === 80 ? 443 : server.port });
  const problem = `${origin} gives the server as ${serverUrl(server)}, and credentials go only over https`;
  return invalidConfig(problem, { variant: 'plain-http', facts: { value } });
}
