import * as z from 'zod/mini';
import { eachManifest, type Manifest, type ManifestFile } from '../../kube/manifests.ts';
import { cached } from '../../lib/maps.ts';
import type { ApiFacts } from '../manifests/api-use.ts';
import { type CiliumPolicy, ciliumPolicySchema, ciliumRulesFor, passage } from '../manifests/cilium.ts';
import {
  allowsAnywhere,
  isForeignPolicy,
  isolating,
  type Policy,
  policySchema,
} from '../manifests/egress.ts';
import {
  asWorkload,
  makesUnseenPods,
  namespaceOf,
  serviceAccountNameOf,
  type Workload,
} from '../manifests/workload.ts';
import { Ports } from './port.ts';
import { InputRbac } from './rbac.ts';

/** What the whole input says about each workload in it. */
export class Input {
  readonly ports = new Ports();
  readonly rbac = new InputRbac();
  /** It also counts objects of unknown kinds that make pods. */
  workloadCount = 0;
  /** Both are by namespace. A policy that names none is under `undefined`, and counts in every namespace. */
  readonly #networkPolicies = new Map<string | undefined, Policy[]>();
  readonly #ciliumPolicies = new Map<string | undefined, CiliumPolicy[]>();

  constructor(files: ManifestFile[]) {
    for (const file of files) for (const manifest of eachManifest(file)) this.#add(manifest);
  }

  /** Records what one object says about ports, RBAC and network policies. A policy of the wrong shape is ignored. */
  #add(manifest: Manifest): void {
    const { kind, value } = manifest;
    const workload = asWorkload(manifest);
    if (workload) this.ports.reserve(workload);
    if (workload || makesUnseenPods(manifest)) this.workloadCount++;
    this.rbac.add(manifest);
    if (kind === 'NetworkPolicy' && !isForeignPolicy(manifest)) {
      const policy = z.safeParse(policySchema, value).data;
      if (policy) cached(this.#networkPolicies, namespaceOf(manifest), () => []).push(policy);
    } else if (/^Cilium.*NetworkPolicy$/.test(kind)) {
      const policy = z.safeParse(ciliumPolicySchema, value).data;
      if (policy) cached(this.#ciliumPolicies, namespaceOf(manifest), () => []).push(policy);
    }
  }

  factsAbout(workload: Workload): ApiFacts {
    const bound = this.rbac.isBound(workload);
    return {
      bound,
      serviceAccount: this.rbac.serviceAccountOf(workload),
      isOnlyWorkload: this.workloadCount === 1,
      cutOff: !bound && this.#isCutOff(workload),
    };
  }

  /** Whether the input's network policies leave the workload no way to the apiserver, whatever its address is. */
  #isCutOff({ spec, metadata, namespace }: Workload): boolean {
    if (spec.hostNetwork) return false;
    const labels = metadata.labels ?? {};
    const serviceAccount = { namespace: namespace ?? '', account: serviceAccountNameOf(spec) };
    const policies = isolating(policiesIn(namespace, this.#networkPolicies), labels);
    const ciliumRules = ciliumRulesFor(policiesIn(namespace, this.#ciliumPolicies), serviceAccount, labels);
    const byNetworkPolicies = policies.length > 0 ? [allowsAnywhere(policies)] : [];
    const unknownApiserver = { addresses: [], onNodes: undefined, byName: true };
    const { isOpen } = passage(ciliumRules, unknownApiserver, byNetworkPolicies);
    // An unknown answer does not count as cut off.
    return isOpen === false;
  }
}

/** Lists a namespace's policies, and then those that name no namespace. */
function policiesIn<Item>(
  namespace: string | undefined,
  byNamespace: Map<string | undefined, Item[]>,
): Item[] {
  const keys = namespace === undefined ? [undefined] : [namespace, undefined];
  return keys.flatMap((key) => byNamespace.get(key) ?? []);
}
