import * as z from 'zod/mini';
import { COMMON_RESOURCES } from '../../../agent/permissions/common-resources.ts';
import { findResource } from '../../../agent/permissions/resolve.ts';
import type { Kind } from '../../../kube/kinds.ts';
import { type Manifest, shaped } from '../../../kube/manifests.ts';
import { UsageError } from '../../../lib/errors.ts';
import { pairsOf, selectorSchema, selects } from '../../manifests/selector.ts';
import { asWorkload } from '../../manifests/workload.ts';
import { describeQuery, itemsOf, type Lookup, type Source, type Unknown } from '../sources/source.ts';
import { byKey, choosePod, type Entry, KINDS, keyOf, labelsOf, leadersIn, ownerOf } from './list.ts';

export interface Reference {
  kind: Kind;
  name: string;
}

/** `KIND/NAME`, `KIND NAME`, or a pod's name alone. */
export function parseReference(operands: string[]): Reference {
  const words = operands.join('/').split('/');
  const [name = '', type = 'pod', ...extra] = words.toReversed();
  const plural = findResource(type, COMMON_RESOURCES)?.name;
  const kind = KINDS.find((candidate) => `${candidate.toLowerCase()}s` === plural);
  if (kind && extra.length === 0 && /^[a-z0-9][a-z0-9.-]*$/.test(name)) return { kind, name };
  throw new UsageError(
    `inspect takes KIND/NAME or -f FILE, where KIND is one of ${KINDS.join(', ').toLowerCase()}; for many workloads, give -A, -n NAMESPACE or -l SELECTOR`,
  );
}

/** The pod itself. For a controller, the pod that has most to tell, or else its template. */
export async function findWorkload(
  source: Source,
  query: Reference & { namespace: string },
): Promise<{ entry: Entry; detail: string } | Unknown> {
  const { namespace } = query;
  const found = await source.find(query);
  if ('unknown' in found) return found;
  const workload = found.items[0] && asWorkload(found.items[0]);
  if (!workload) throw new UsageError(`${describeQuery(query)} does not exist`);
  const detail = `${workload.title} in ${namespace}`;
  if (query.kind === 'Pod') return { entry: { ...ownerOf(workload.manifest), workload, live: true }, detail };

  const controller = workload.manifest;
  const pods = await familyOf(source, controller, namespace);
  const family = itemsOf(pods);
  const own = family.filter(({ kind }) => kind === 'Pod');
  const chosen = choosePod(own, own.length > 1 ? await leadersIn(source, namespace) : undefined);
  const pod = chosen && asWorkload(chosen);
  return {
    entry: { ...query, workload: pod ?? workload, live: pod !== undefined, controller, family },
    detail: pod
      ? `${pod.title}, of ${detail}`
      : `the template of ${detail}: ${'unknown' in pods ? pods.unknown : 'it has no pod'}`,
  };
}

/** A selector often matches another workload's pods too, and a CronJob has none, so the owners decide. */
async function familyOf(source: Source, controller: Manifest, namespace: string): Promise<Lookup<Manifest>> {
  const selector = shaped(controller, z.nullish(selectorSchema), ['spec', 'selector']);
  const labelSelector = pairsOf(selector?.matchLabels).join(',');
  const pods = await source.find({ kind: 'Pod', namespace, labelSelector });
  if ('unknown' in pods) return pods;
  const jobs = selector ? [] : itemsOf(await source.find({ kind: 'Job', namespace }));
  const [controllers, own] = [byKey([controller, ...jobs]), keyOf(ownerOf(controller))];
  const isOwn = (pod: Manifest): boolean => {
    const owner = ownerOf(pod, controllers);
    const isUnclaimed = selector && ['Pod', 'ReplicaSet'].includes(owner.kind);
    return selects(selector, labelsOf(pod)) && Boolean(isUnclaimed || keyOf(owner) === own);
  };
  return { items: [...pods.items, ...jobs].filter(isOwn) };
}
