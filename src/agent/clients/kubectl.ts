import { join } from 'node:path';
import { type Fault, isFault } from '../../diagnosis/fault.ts';
import { shown } from '../../lib/shown.ts';
import { parseDuration } from '../../lib/time.ts';
import { type Flags, isTrue, pickFlags } from './arguments.ts';
import { defaultFiles, loaderWithDefaults } from './go/deferred.ts';
import type { Overrides } from './go/select.ts';
import {
  type Client,
  type ClientInput,
  hasCredentials,
  invalidConfig,
  shownServer,
  type Target,
} from './target.ts';

/** The flags that override the kubeconfig's field of the same name. */
const CLUSTER_FIELDS = ['server', 'certificate-authority', 'tls-server-name'];
const USER_FIELDS = ['token', 'username', 'password', 'client-certificate', 'client-key', 'as', 'as-uid'];
const FIELDS = [...CLUSTER_FIELDS, ...USER_FIELDS];
const SWITCHES = ['insecure-skip-tls-verify', 'disable-compression'];
const SELECTORS = ['kubeconfig', 'context', 'cluster', 'user', 'namespace', 'as-group', 'request-timeout'];

/** kubectl: client-go's loader, with the connection flags as overrides. */
export const kubectl: Client = (input) => {
  const flags = pickFlags(input.args, {
    valued: [...FIELDS, ...SELECTORS, 'kuberc'],
    switches: SWITCHES,
    short: { s: 'server', n: 'namespace' },
  });
  const [kubercFlag] = flags.all('kuberc');
  const kuberc = kubercFlag || input.view.env.KUBERC || join(input.view.env.HOME ?? '', '.kube/kuberc');
  if (input.view.kind(kuberc)) input.step(`the default flags in ${kuberc} are not applied: add any after --`);
  const timeout = flags.last('request-timeout') ?? '0';
  if (parseDuration(timeout) === undefined)
    return invalidConfig(`--request-timeout is "${shown(timeout)}", not a duration`, { retryable: false });
  const files = defaultFiles(input, flags.last('kubeconfig'));
  const target = loaderWithDefaults(input, files, overridesFrom(flags, input.args));
  if (isFault(target)) return target;
  if (target.plugin) target.plugin.kuberc = { flag: kubercFlag };
  return afterPrompt(input, target);
};

/** Turns kubectl's flags into the overrides that client-go lays over the kubeconfig. */
function overridesFrom(flags: Flags, args: string[]): Overrides {
  const values = (names: string[]) => Object.fromEntries(names.map((name) => [name, flags.last(name)]));
  const switches = Object.fromEntries(SWITCHES.map((name) => [name, isTrue(flags.last(name))]));
  const origins = Object.fromEntries([...FIELDS, ...SWITCHES].map((name) => [name, `--${name}`]));
  const hasTimeout = parseDuration(flags.last('request-timeout') ?? '0') !== 0;
  const hasAny = (...words: string[]) => words.some((word) => args.includes(word));
  // Under `create rolebinding` and `set subject`, --user names the one to be bound.
  const bindsUser = hasAny('create', 'set') && hasAny('rolebinding', 'clusterrolebinding', 'subject');
  return {
    context: flags.last('context'),
    clusterName: flags.last('cluster'),
    userName: bindsUser ? undefined : flags.last('user'),
    namespace: flags.last('namespace'),
    cluster: { ...values(CLUSTER_FIELDS), ...switches },
    user: { ...values(USER_FIELDS), 'as-groups': flags.all('as-group') },
    origins: { ...origins, 'as-groups': '--as-group' },
    others: hasTimeout ? ['--request-timeout'] : [],
  };
}

/** Accounts for kubectl's password prompt, which an https server with no credentials brings up even in a pod. */
function afterPrompt({ view, step }: ClientInput, target: Target): Target | Fault {
  const prompt = 'kubectl asks for a username, and without a terminal stops with "error: EOF"';
  const master = view.env.KUBERNETES_MASTER;
  if (target.source === 'in-cluster' && master?.startsWith('https://')) {
    const problem = `KUBERNETES_MASTER is ${shownServer(master)} and brings no credentials: ${prompt}`;
    return invalidConfig(problem, { retryable: false });
  }
  if (target.server.scheme === 'https' && !hasCredentials(target)) step(`no credentials: ${prompt}`);
  return target;
}
