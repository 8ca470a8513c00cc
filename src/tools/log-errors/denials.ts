import type { ResourceAttributes } from '../../agent/permissions/requirement.ts';
import { NAME } from '../../diagnosis/admission.ts';

/** A request that the apiserver refused. */
export interface Denial {
  /** Absent where the error does not say, and so means whoever logged it. */
  user?: string;
  need: ResourceAttributes;
}

export const DENIAL = new RegExp(
  [
    '(?:"(?<name>\\w[\\w.:@-]{0,252})" is forbidden: )?User "(?<user>\\w[ !#-~]{0,300})" cannot (?<verb>[a-z]{1,30}) ',
    '(?:path "(?<path>/[\\w./:*-]{0,300})"',
    `|resource "(?<resource>\\w[\\w-]{0,62})(?:/(?<subresource>${NAME}))?" in API group "(?<group>${NAME}|)" `,
    `(?:in the namespace "(?<namespace>${NAME})"|at the cluster scope))`,
  ].join(''),
  'g',
);

/** A kubelet's refusal of an account that calls it. Of several subresources, the first is the narrowest. */
export const KUBELET_DENIAL =
  /\(user=(?<user>system:serviceaccount:[\w:.-]{1,317}), verb=(?<verb>[a-z]{1,20}), resource=(?<resource>nodes), subresource\S{0,3}=\W?(?<subresource>[a-z]{1,20})/;

/** Each request that an error names in plain text, once. The namespace is empty at the cluster scope, as is the core group. */
export function denialsIn(text: string): Denial[] {
  const ofKubelet = KUBELET_DENIAL.exec(text);
  const all = [...text.matchAll(DENIAL), ...(ofKubelet ? [ofKubelet] : [])].map(({ groups = {} }): Denial => {
    const { user, verb = '', path, resource = '', subresource, group = '', name, namespace = '' } = groups;
    // No two Events have one name.
    const details = { ...(subresource && { subresource }), ...(name && resource !== 'events' && { name }) };
    return { user, need: path ? { verb, path } : { verb, group, resource, ...details, namespace } };
  });
  const implied = [
    ...finalizersIn(text),
    ...(/leaderelection|resource lock/.test(text) ? all.flatMap(election) : []),
  ];
  return [...new Map([...all, ...implied].map((one) => [JSON.stringify(one), one])).values()];
}

/** A candidate that may not read its lock never gets to create it, or to renew it. */
function election({ user, need }: Denial): Denial[] {
  if (!('resource' in need) || !/^(leases|configmaps|endpoints)$/.test(need.resource) || need.verb !== 'get')
    return [];
  const { name: _, ...unnamed } = need;
  return [
    { ...unnamed, verb: 'create' },
    { ...need, verb: 'update' },
  ].map((more) => ({ user, need: more }));
}

/** The apiserver does not name the owner, but controller-runtime logs the object that it was reconciling. */
function finalizersIn(text: string): Denial[] {
  if (!text.includes("you can't set finalizers on")) return [];
  const field = (key: string): string | undefined =>
    new RegExp(`\\b(?:${key})"?[:=] ?"?(${NAME}|(?="))`).exec(text)?.[1];
  const kind = field('controllerKind|reconciler kind')?.toLowerCase();
  if (!kind) return [];
  const resource = kind.replace(/(s|x|ch|sh)$/, '$1e').replace(/(?<![aeiou])y$/, 'ie');
  const [group = '', namespace = ''] = ['controllerGroup|reconciler group', 'namespace'].map(field);
  return [
    { need: { verb: 'update', group, resource: `${resource}s`, subresource: 'finalizers', namespace } },
  ];
}
