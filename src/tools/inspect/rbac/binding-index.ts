import * as z from 'zod/mini';
import { type Binding, type BoundSubject, type Rule, ruleSchema } from '../../../kube/rbac.ts';
import { grouped } from '../../../lib/maps.ts';
import { selectorSchema, selects } from '../../manifests/selector.ts';
import { labelsSchema, listOf } from '../../manifests/workload.ts';

/** The key of a subject in an index of bindings. A ServiceAccount whose namespace is left open has an empty one. */
function subjectKey({ kind, name, namespace = '' }: BoundSubject): string {
  return kind === 'ServiceAccount' ? `${namespace}/${name}` : `${kind} ${name}`;
}

/** Finds bindings by their subjects, so that no workload has to search through all of them. */
export class BindingIndex<One extends Pick<Binding, 'subjects'>> {
  readonly #bySubject: Map<string, One[]>;
  readonly #byName: Map<string, One[]>;

  constructor(bindings: One[]) {
    this.#bySubject = grouped(bindings, ({ subjects }) => subjects.map(subjectKey));
    this.#byName = grouped(bindings, ({ subjects }) => subjects.map(({ name }) => name));
  }

  /** Returns the bindings that name exactly this subject. */
  of(subject: BoundSubject): One[] {
    return this.#bySubject.get(subjectKey(subject)) ?? [];
  }

  /** Returns the bindings with a subject of this name, of any kind and in any namespace. */
  naming(name: string): One[] {
    return this.#byName.get(name) ?? [];
  }
}

export const roleSchema = z.object({
  metadata: z.object({ labels: labelsSchema }),
  rules: listOf(ruleSchema),
  aggregationRule: z.nullish(z.object({ clusterRoleSelectors: listOf(selectorSchema) })),
});

export type Role = z.infer<typeof roleSchema>;

/** Returns the rules that the cluster gives an aggregated role: those of the roles that it selects, at any depth. */
export function aggregatedRules(role: Role, clusterRoles: Role[]): Rule[] {
  const reached = new Set([role]);
  // The loop also visits the roles that it adds to the set.
  for (const { aggregationRule } of reached) {
    const selectors = aggregationRule?.clusterRoleSelectors ?? [];
    for (const other of clusterRoles)
      if (selectors.some((selector) => selects(selector, other.metadata.labels ?? {}))) reached.add(other);
  }
  return [...reached].filter((one) => !one.aggregationRule).flatMap((one) => one.rules ?? []);
}
