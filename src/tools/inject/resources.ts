import { UsageError } from '../../lib/errors.ts';
import { type Option, readWith } from '../../lib/options/option.ts';
import { parseQuantity } from '../manifests/quantity.ts';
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

export function resourcesOption(help: string): Option<ResourceList> {
  const accepts = 'quantities such as cpu=10m,memory=64Mi';
  return { help, placeholder: 'cpu=N,memory=N', accepts, schema: readWith(parseResourceList) };
}

/** Reads a list such as `cpu=10m,memory=64Mi`. Gives nothing if a part has another name, or no quantity above zero. */
function parseResourceList(text: string): ResourceList | undefined {
  const list: Record<string, string | undefined> = {};
  for (const pair of text.split(',')) {
    const [, name, quantity] = /^(cpu|memory)=(.*)/.exec(pair.trim()) ?? [];
    if (!name || !parseQuantity(quantity)) return undefined;
    list[name] = quantity;
  }
  return list;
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
  const copy: ResourceList = {};
  for (const name of NAMES) {
    const quantity = container.resources?.[kind]?.[name];
    if (!quantity) continue;
    const limit = limitOf(container, name);
    const isLimitTooLow = limit < Number(parseQuantity(LEAST_LIMITS[name]));
    const equalsLimit = parseQuantity(quantity) === limit;
    copy[name] = isLimitTooLow && equalsLimit ? LEAST_LIMITS[name] : quantity;
  }
  return Object.keys(copy).length > 0 ? copy : undefined;
}

/** Whether a pod sets resources for all its containers together. It then refuses a container that asks for more. */
const hasPodLevelResources = (pod: PodSpec): boolean => Object.keys(pod.resources ?? {}).length > 0;

/** Gives a container's limit in thousandths. It is Infinity if the limit is absent or zero, since both mean no limit. */
function limitOf({ resources }: Container, name: keyof ResourceList): number {
  return parseQuantity(resources?.limits?.[name]) || Infinity;
}

/** Gives the requests and limits that the user gave, and defaults for the rest. Throws if a request exceeds its limit. */
export function sidecarResources(pod: PodSpec, given: Resources): Resources | undefined {
  if (hasPodLevelResources(pod) && !given.requests && !given.limits) return undefined;
  const isPodGuaranteed = allContainers(pod).every(isGuaranteed);
  const defaults = isPodGuaranteed ? GUARANTEED_RESOURCES : DEFAULT_RESOURCES;
  const requests = { ...defaults.requests, ...given.requests };
  const limits = { ...defaults.limits, ...given.limits };
  for (const name of NAMES) {
    const givenRequest = given.requests?.[name];
    const givenLimit = given.limits?.[name];
    const exceedsLimit = (parseQuantity(requests[name]) ?? 0) > (parseQuantity(limits[name]) ?? 0);
    if (exceedsLimit && givenRequest && givenLimit)
      throw new UsageError(
        `--requests has ${name}=${givenRequest}, which is above ${name}=${givenLimit} in --limits`,
      );
    // The side that was not given follows the other, so that the pair stays valid and a Guaranteed pod stays so.
    if (exceedsLimit || isPodGuaranteed) {
      if (givenLimit && !givenRequest) requests[name] = givenLimit;
      if (givenRequest && !givenLimit) limits[name] = givenRequest;
    }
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
