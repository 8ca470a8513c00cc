import { isMeshContainer } from '../../../manifests/mesh.ts';
import {
  allContainers,
  type Container,
  commandLine,
  GATE,
  isKubereachContainer,
  literalEnv,
  type PodSpec,
  SIDECAR,
} from '../../../manifests/workload.ts';
import { addressesFor } from '../../sources/route.ts';
import type { Unknown } from '../../sources/source.ts';
import type { Entry } from '../list.ts';
import { type ContainerStatus, hasStarted, hasSucceeded, isTroubled, type PodStatus } from '../pod-status.ts';
import type { Inspection, Logs } from '../subject.ts';
import { fetchLog } from './fetch.ts';
import { type Mention, readErrors } from './logged-errors.ts';
import { type Verdict, verdictIn } from './verdict.ts';

const MOST_CONTAINERS = 12;
const RUNS_WAIT = /^(\S*kubereach\S* )?wait( |$)/;

/** A gate that was written by hand may have any name. What any other container says is never taken for ours. */
export function gateOf({ initContainers }: PodSpec): Container | undefined {
  return initContainers?.find((one) => one.name === GATE || RUNS_WAIT.test(commandLine(one)));
}

/** One log after another, so that a run asks for no more at once than it judges workloads. */
export async function readLogs(
  entry: Entry,
  status: PodStatus,
  hasCredentials: boolean,
  inspection: Inspection,
): Promise<Logs> {
  const { cluster, named, settings } = inspection;
  const { spec } = entry.workload;
  const started = status.containers.filter(hasStarted);
  const isWorthIt =
    started.some((one) => isTroubled(one) || one.name === SIDECAR) ||
    (settings.logs === 'all' && (named || hasCredentials));
  if (!cluster || settings.logs === 'none' || !isWorthIt) return {};

  const verdictOf = async (container: Container | undefined): Promise<Verdict | Unknown | undefined> => {
    const own = started.find(({ name }) => name === container?.name);
    if (!container || !own || hasSucceeded(own)) return undefined;
    const level =
      /--log-level[= ](\w+)/.exec(commandLine(container))?.[1] ??
      literalEnv(container, 'KUBEREACH_LOG_LEVEL');
    // The end of an outage is logged at the level info.
    if (own.name === SIDECAR && level && !/^(info|debug|trace)$/.test(level))
      return { unknown: `${SIDECAR} logs no verdict at the level ${level}` };
    return verdictIn(await fetchLog(cluster, entry, { container: own.name }), own.name);
  };
  const gate = gateOf(spec);
  const isWanted = (one: ContainerStatus): boolean => {
    const own = allContainers(spec).find(({ name }) => name === one.name);
    if (settings.container) return one.name === settings.container;
    // An init container that has succeeded is past whatever it logged.
    if (!own || (hasSucceeded(one) && !spec.containers.includes(own))) return false;
    return own !== gate && !isKubereachContainer(own) && !isMeshContainer(own);
  };
  const containers = started.filter(isWanted).sort((a, b) => Number(isTroubled(b)) - Number(isTroubled(a)));
  const logged = await readErrors(
    cluster,
    entry,
    containers.slice(0, MOST_CONTAINERS),
    await addressesFor(entry.workload, inspection),
    named,
  );
  const passedOver = containers
    .slice(MOST_CONTAINERS)
    .map(({ name }) => ({ unknown: `the log of ${name} is read only with --container` }));
  const verdicts = {
    gate: await verdictOf(gate),
    sidecar: await verdictOf(allContainers(spec).find(({ name }) => name === SIDECAR)),
  };
  const denied = Object.values(verdicts).flatMap((verdict) => deniedTo(verdict, started));
  return {
    ...verdicts,
    logged: { ...logged, errors: [...logged.errors, ...denied], unread: [...logged.unread, ...passedOver] },
  };
}

const LACKED =
  /^(?:\S+ may not|Nor may it) ([a-z,*]+) (?:(\/[\w./*-]*)|([\w*-]+)(?:\.([\w.-]+))?(?:\/([\w-]+))?(?: (\w[\w.:@-]*))? (?:in (\w[\w-]*)|cluster-wide))\.?$/;

/** The rights that our own container finds missing are asked about again, and granted, like any that a log names. */
function deniedTo(verdict: Verdict | Unknown | undefined, containers: ContainerStatus[]): Mention[] {
  const { cause, container: name, since = 0 } = verdict && 'since' in verdict ? verdict : {};
  const container = containers.find((one) => one.name === name);
  if (!container || cause?.code !== 'permission-denied') return [];
  const [first = ''] = cause.evidence;
  const denials = cause.evidence.flatMap((line) => {
    const [, verbs, path, resource = '', group = '', subresource, name, namespace = ''] =
      LACKED.exec(line) ?? [];
    const object = path ? { path } : { group, resource, subresource, name, namespace };
    return (
      verbs?.split(',').map((verb) => ({ user: first.replace(/ .*/, ''), need: { verb, ...object } })) ?? []
    );
  });
  const quote = `${name} requires that.`;
  const reading = {
    causes: [{ code: cause.code }] as Mention['causes'],
    vague: false,
    denials,
    facts: {},
  };
  return [{ ...reading, container, quote, at: since, ageMs: 0, fresh: true, run: 'running' }];
}
