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

/** Reads a quantity such as `250m`, `1e3` or `64Mi` in thousandths, rounded up as the apiserver does. */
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
  main: Container,
  pod: PodSpec,
  given: Resources,
): Resources | undefined {
  if (given.requests || given.limits) return sidecarResources(pod, given);
  if (hasPodLevelResources(pod)) return undefined;
  const cpuOf = (container: Container): number => limitOf(container, 'cpu');
  const largest = pod.containers.reduce((best, one) => (cpuOf(one) > cpuOf(best) ? one : best), main);
  const [requests, limits] = [copyQuantities(largest, 'requests'), copyQuantities(largest, 'limits')];
  return requests || limits ? { requests, limits } : undefined;
}

/** Copies a container's requests or limits. A limit below LEAST_LIMITS is raised, as is a request that equals it. */
function copyQuantities(container: Container, kind: keyof Resources): ResourceList | undefined {
  const pairs = NAMES.flatMap((name) => {
    const [quantity, limit] = [container.resources?.[kind]?.[name], limitOf(container, name)];
    const isTooLow = parseQuantity(quantity) === limit && limit < Number(parseQuantity(LEAST_LIMITS[name]));
    return quantity ? [[name, isTooLow ? LEAST_LIMITS[name] : quantity]] : [];
  });
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}

/** Such a pod shares its resources among its containers, and refuses any that ask for more. */
const hasPodLevelResources = (pod: PodSpec): boolean => Object.keys(pod.resources ?? {}).length > 0;

/** A limit of zero is no limit. */
function limitOf({ resources }: Container, name: keyof ResourceList): number {
  return parseQuantity(resources?.limits?.[name]) || Infinity;
}

/** Gives the requests and limits that the user gave, and defaults for the rest. Throws if a request exceeds its limit. */
export function sidecarResources(pod: PodSpec, given: Resources): Resources | undefined {
  if (hasPodLevelResources(pod) && !given.requests && !given.limits) return undefined;
  const defaults = allContainers(pod).every(isGuaranteed) ? GUARANTEED_RESOURCES : DEFAULT_RESOURCES;
  const requests = { ...defaults.requests, ...given.requests };
  const limits = { ...defaults.limits, ...given.limits };
  for (const name of NAMES) {
    const [request, limit] = [given.requests?.[name], given.limits?.[name]];
    const tooHigh = (parseQuantity(requests[name]) ?? 0) > (parseQuantity(limits[name]) ?? 0);
    if (tooHigh && request && limit)
      throw new UsageError(`--requests has ${name}=${request}, which is above ${name}=${limit} in --limits`);
    if (!tooHigh && defaults !== GUARANTEED_RESOURCES) continue;
    // The side that was not given follows the other, so that the pair stays valid and a Guaranteed pod stays so.
    requests[name] = request ?? limit ?? requests[name];
    limits[name] = limit ?? request ?? limits[name];
  }
  return { requests, limits };
}

/** Whether a container has both limits, and requests that equal them. An absent request defaults to its limit. */
function isGuaranteed({ resources }: Container): boolean {
  return NAMES.every((name) => {
    const limit = resources?.limits?.[name];
    return limit && parseQuantity(resources?.requests?.[name] ?? limit) === parseQuantity(limit);
  });
}
