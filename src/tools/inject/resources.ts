import { UsageError } from '../../lib/errors.ts';
import { type Option, readWith } from '../../lib/options/option.ts';
import { allContainers, type Container, type PodSpec } from '../manifests/workload.ts';

const NAMES = ['cpu', 'memory'] as const;

type Amounts = Partial<Record<(typeof NAMES)[number], string>>;

export interface Resources {
  requests?: Amounts;
  limits?: Amounts;
}

/** The sidecar's, from docs/performance.md. Its memory limit leaves room for a `kubereach check` beside it. */
export const DEFAULT_RESOURCES = {
  requests: { cpu: '5m', memory: '32Mi' },
  limits: { cpu: '250m', memory: '96Mi' },
};

/** One container whose requests are below its limits would cost a Guaranteed pod its class, and its pinned CPUs. */
export const GUARANTEED_RESOURCES = {
  requests: { cpu: '100m', memory: '96Mi' },
  limits: { cpu: '100m', memory: '96Mi' },
};

/** Under lower limits, kubereach is too slow or is killed. */
export const LEAST_LIMITS = { cpu: '50m', memory: '48Mi' };

const UNITS: Record<string, number> = { m: 1e-3, k: 1e3, M: 1e6, G: 1e9, Ki: 1024, Mi: 2 ** 20, Gi: 2 ** 30 };

function parseQuantity(text: string | undefined): number | undefined {
  const [, digits, unit = ''] = /^(\d*\.?\d+(?:e\d+)?)(m|k|M|G|[KMG]i)?$/.exec(text ?? '') ?? [];
  return digits === undefined ? undefined : Math.round(1000 * Number(digits) * (UNITS[unit] ?? 1));
}

export function amounts(help: string): Option<Amounts> {
  const read = (text: string): Amounts | undefined => {
    const pairs = text.split(',').map((pair) => /^(cpu|memory)=(.*)/.exec(pair.trim())?.slice(1) ?? []);
    return pairs.every(([, amount]) => parseQuantity(amount)) ? Object.fromEntries(pairs) : undefined;
  };
  const accepts = 'amounts such as cpu=10m,memory=64Mi';
  return { help, placeholder: 'AMOUNTS', accepts, schema: readWith(read) };
}

/**
 * The gate takes the amounts of the container that may use the most CPU, or none where that has none. An init container
 * counts towards a quota only where it exceeds the rest of the pod, so this costs nothing, keeps the QoS class, and
 * passes any LimitRange.
 */
export function initContainerResources(
  mirrored: Container,
  pod: PodSpec,
  given: Resources,
): Resources | undefined {
  const usual = sidecarResources(pod, given);
  if (!usual || given.requests || given.limits) return usual;
  const cpuOf = (container: Container): number => limitOf(container, 'cpu');
  const roomiest = pod.containers.reduce((best, one) => (cpuOf(one) > cpuOf(best) ? one : best), mirrored);
  const taken: Resources = {};
  for (const kind of ['requests', 'limits'] as const) {
    for (const name of NAMES) {
      const amount = roomiest.resources?.[kind]?.[name];
      const [limit, least] = [limitOf(roomiest, name), LEAST_LIMITS[name]];
      // A request that equals the limit rises with it, so that a Guaranteed pod stays so.
      const rises = limit < Number(parseQuantity(least)) && parseQuantity(amount) === limit;
      if (amount) taken[kind] = { ...taken[kind], [name]: rises ? least : amount };
    }
  }
  return taken.requests || taken.limits ? taken : undefined;
}

/** A limit of zero is no limit. */
function limitOf({ resources }: Container, name: keyof Amounts): number {
  return parseQuantity(resources?.limits?.[name]) || Infinity;
}

/** What was given, and otherwise what suits the pod. */
export function sidecarResources(pod: PodSpec, given: Resources): Resources | undefined {
  // A pod with resources of its own shares them, and refuses containers that ask for more.
  if (Object.keys(pod.resources ?? {}).length > 0 && !given.requests && !given.limits) return undefined;
  const usual = allContainers(pod).every(isGuaranteed) ? GUARANTEED_RESOURCES : DEFAULT_RESOURCES;
  const requests = { ...usual.requests, ...given.requests };
  const limits = { ...usual.limits, ...given.limits };
  for (const name of NAMES) {
    const [request, limit] = [given.requests?.[name], given.limits?.[name]];
    const tooHigh = (parseQuantity(requests[name]) ?? 0) > (parseQuantity(limits[name]) ?? 0);
    if (tooHigh && request && limit)
      throw new UsageError(`--requests has ${name}=${request}, which is above ${name}=${limit} in --limits`);
    if (!tooHigh && usual !== GUARANTEED_RESOURCES) continue;
    // The side that was not given follows the other.
    requests[name] = request ?? limit ?? requests[name];
    limits[name] = limit ?? request ?? limits[name];
  }
  return { requests, limits };
}

function isGuaranteed({ resources }: Container): boolean {
  const { requests, limits } = resources ?? {};
  const amount = (text: string | undefined): unknown => parseQuantity(text) ?? text;
  return NAMES.every(
    (name) => limits?.[name] && amount(requests?.[name] ?? limits[name]) === amount(limits[name]),
  );
}
