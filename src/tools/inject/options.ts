import { requireClientFor } from '../../agent/clients/options.ts';
import { logLevel, runOptions, serveOptions, waitOptions } from '../../agent/settings.ts';
import { isLoopback } from '../../kube/net/address.ts';
import { UsageError } from '../../lib/errors.ts';
import {
  choice,
  flagName,
  type Option,
  optional,
  readWith,
  type Settings,
  text,
  toggle,
  withDefault,
} from '../../lib/options/option.ts';
import type { Invocation } from '../../lib/options/parse.ts';
import { DEFAULT_IMAGE } from './containers.ts';
import { amounts } from './resources.ts';

const image: Option<string> = {
  help: 'the image that you built and pushed',
  placeholder: 'IMAGE',
  accepts: 'an image name, such as registry.example/kubereach:1.0',
  schema: readWith((name) => (/^[\w[][\w.:/@[\]-]*$/.test(name) ? name : undefined)),
};

export const injectOptions = {
  mode: withDefault(
    'init',
    choice(['init', 'sidecar', 'both'], 'a gate before the workload, a sidecar beside it, or both'),
  ),
  image: withDefault(DEFAULT_IMAGE, image),
  container: {
    ...optional(
      text('NAME', 'the container to mirror; by default, the one that has a token or a kubeconfig'),
    ),
    short: 'c',
  },
  requests: optional(amounts("the containers' requests, in place of those that suit the pod")),
  limits: optional(amounts("the containers' limits, likewise")),
  gateStartup: toggle("hold the workload with the sidecar's startup probe until a pass succeeds"),
  gateReadiness: toggle('make the pod unready while the sidecar fails'),
  remove: toggle('take kubereach out again'),
  verbose: toggle('also name each workload that is left alone because it has no token'),
  ...runOptions,
  logLevel,
  ...waitOptions,
  ...serveOptions,
};

/** The gate runs before the workload's process exists. */
const SHARED = [...Object.keys(runOptions).filter((name) => name !== 'process'), 'logLevel'];
const GATE_ONLY = Object.keys(waitOptions).filter((name) => name !== 'failOpen');
const SIDECAR_FLAGS = [...Object.keys(serveOptions), 'process'];
const SIDECAR_ONLY = [...SIDECAR_FLAGS, 'gateStartup', 'gateReadiness'];

/** The settings, and what follows from the way in which they were given. */
export interface Request extends Settings<typeof injectOptions> {
  waitArgs: string[];
  serveArgs: string[];
  /** What followed `--`. */
  clientArgs: string[];
  ownTerminationLog: string | undefined;
  choosesPort: boolean;
  /** Files in the pod that the agent is told to read. */
  paths: string[];
  /** An option says how the workload uses the API, and so says that it does. */
  singlesOut: boolean;
  /** The user has said where the credentials are, with --client or --service-account-dir. */
  locatesCredentials: boolean;
}

export function requestFrom(invocation: Invocation<typeof injectOptions>): Request {
  const { settings, given, passedThrough = [] } = invocation;
  const { mode, listen } = settings;
  const unused = { init: SIDECAR_ONLY, sidecar: GATE_ONLY, both: [] }[mode].find((name) => given.has(name));
  if (unused)
    throw new UsageError(`--${flagName(unused)} has no effect with --mode ${mode}; use --mode both`);
  if (listen.port === 0 || isLoopback(listen.host))
    throw new UsageError('--listen must be a fixed port that the kubelet can probe, such as :9741');
  requireClientFor(passedThrough, settings.client);

  // Every release knows a client by its first name.
  const texts = (name: string): string[] =>
    (given.get(name) ?? []).map((value) => (name === 'client' ? settings.client : value));
  const flags = (names: string[]): string[] =>
    [...SHARED, ...names].flatMap((name) =>
      texts(name).map((value) => (value === 'true' ? `--${flagName(name)}` : `--${flagName(name)}=${value}`)),
    );
  return {
    ...settings,
    waitArgs: flags(Object.keys(waitOptions)),
    serveArgs: flags(SIDECAR_FLAGS),
    clientArgs: passedThrough,
    ownTerminationLog: given.get('terminationLog')?.at(-1),
    choosesPort: given.has('listen'),
    paths: [
      ...(given.get('serviceAccountDir') ?? []),
      ...passedThrough.map((word) => word.replace(/^-[^=]*=/, '')),
      ...settings.requireFile,
    ],
    singlesOut: ['require', 'requireFile', 'client', 'serviceAccountDir'].some((name) => given.has(name)),
    locatesCredentials: given.has('client') || given.has('serviceAccountDir'),
  };
}
