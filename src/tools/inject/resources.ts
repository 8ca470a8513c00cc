import { UsageError } from '../../lib/errors.ts';
import { type Option, readWith } from '../../lib/options/option.ts';
import { allContainers, type Container, type PodSpec } from '../manifests/workload.ts';

const NAMES = ['cpu', 'memory'] as const;

type ResourceList = Partial<Record<(typeof NAMES)[number], string>>;

export interface Resources {
  requests?: ResourceList;
  limits?: ResourceList;
}

/** The sidecar's defaults. The memory limit leaves room to run `kubereach check` in the same container. */
export const DEFAULT_RESOURCES = {
  requests: { cpu: '5m', memory: '32Mi' },
  limits: { cpu: '250m', memory: '96Mi' },
};

/** For a Guaranteed pod, which would lose its QoS class if one container's requests were below its limits. */
export const GUARANTEED_RESOURCES = {
  requests: { cpu: '100m', memory: '96Mi' },
  limits: { cpu: '100m', memory: '96Mi' },
};

/** Under lower limits, kubereach is too slow, or is killed when `kubereach release` runs beside it. */
export const LEAST_LIMITS = { cpu: '50m', memory: '64Mi' };

const QUANTITY = /^\+?(\d+\.?\d*|\.\d+)(?:[eE]([+-]?\d+)|([numkMGTPE])|([KMGTPE])i)?$/;

/** Reads a Kubernetes quantity in thousandths, rounded up as the apiserver does. */
function parseQuantity(text: string | undefined): number | undefined {
  const [, digits, exponent = 0, decimal, binary] = QUANTITY.exec(text?.trim() ?? '') ?? [];
  if (digits === undefined) return undefined;
  const powerOfTen = decimal ? 3 * ('num kMGTPE'.indexOf(decimal) - 3) : Number(exponent);
  const powerOf1024 = binary ? ' KMGTPE'.indexOf(binary) : 0;
  return Math.ceil(Number(`${digits}e${powerOfTen + 3}`) * 1024 ** powerOf1024);
}

export function resourcesOption(help: string): Option<ResourceList> {
  const read = (text: string): ResourceList | undefined => {
    const pairs = text.split(',').map((pair) => /^(cpu|memory)=(.*)/.exec(pair.trim())?.slice(1) ?? []);
    return pairs.every(([, quantity]) => parseQuantity(quantity)) ? Object.fromEntries(pairs) : undefined;
  };
  const accepts = 'quantities such as cpu=10m,memory=64Mi';
  return { help, placeholder: 'cpu=N,memory=N', accepts, schema: readWith(read) };
}

/**
 * Gives the init container the requests and limits of the container that may use the most CPU. An init container counts
 * towards a quota only where it exceeds the rest of the pod, so this costs no quota and keeps the QoS class.
 */
export function initContainerResources(
  mirrored: Container,
  pod: PodSpec,
  given: Resources,
): Resources | undefined {
  const usual = sidecarResources(pod, given);
  if (!usual || given.requests || given.limits) return usual;
  const cpuOf = (container: Container): number => limitOf(container, 'cpu');
  const largest = pod.containers.reduce((best, one) => (cpuOf(one) > cpuOf(best) ? one : best), mirrored);
  const taken: Resources = {};
  for (const kind of ['requests', 'limits'] as const) {
    for (const name of NAMES) {
      const quantity = largest.resources?.[kind]?.[name];
      const [limit, least] = [limitOf(largest, name), LEAST_LIMITS[name]];
      // A request that equals the limit rises with it, so that a Guaranteed pod stays so.
      const rises = limit < Number(parseQuantity(least)) && parseQuantity(quantity) === limit;
      if (quantity) taken[kind] = { ...taken[kind], [name]: rises ? least : quantity };
    }
  }
  return taken.requests || taken.limits ? taken : undefined;
}

/** A limit of zero is no limit. */
function limitOf({ resources }: Container, name: keyof ResourceList): number {
  return parseQuantity(resources?.limits?.[name]) || Infinity;
}

/** Gives the sidecar the requests and limits that the user gave, and defaults for the rest. */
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
  return NAMES.every(
    (name) =>
      limits?.[name] && parseQuantity(requests?.[name] ?? limits[name]) === parseQuantity(limits[name]),
  );
}
