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
  readonly #policies = new Map<string | undefined, { native: Policy[]; cilium: CiliumPolicy[] }>();

  constructor(files: ManifestFile[]) {
    for (const file of files) for (const manifest of eachManifest(file)) this.#add(manifest);
  }

  #add(manifest: Manifest): void {
    const { kind, value } = manifest;
    const workload = asWorkload(manifest);
    if (workload) this.ports.reserve(workload);
    if (workload || makesUnseenPods(manifest)) this.workloadCount++;
    this.rbac.add(manifest);
    if (!/^(Cilium.*)?NetworkPolicy$/.test(kind) || isForeignPolicy(manifest)) return;
    const { native, cilium } = cached(this.#policies, namespaceOf(manifest), () => ({
      native: [],
      cilium: [],
    }));
    if (kind === 'NetworkPolicy') native.push(...[z.safeParse(policySchema, value).data ?? []].flat());
    else cilium.push(...[z.safeParse(ciliumPolicySchema, value).data ?? []].flat());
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

  /** Whether the input's network policies leave the workload no way to the apiserver. */
  #isCutOff({ spec, metadata, namespace }: Workload): boolean {
    const nearby = [...new Set([namespace, undefined])].flatMap((key) => this.#policies.get(key) ?? []);
    const labels = metadata.labels ?? {};
    const serviceAccount = { namespace: namespace ?? '', account: serviceAccountNameOf(spec) };
    const policies = isolating(
      nearby.flatMap(({ native }) => native),
      labels,
    );
    const rules = ciliumRulesFor(
      nearby.flatMap(({ cilium }) => cilium),
      serviceAccount,
      labels,
    );
    const native = policies.length > 0 ? [allowsAnywhere(policies)] : [];
    const apiserver = { addresses: [], onNodes: undefined, byName: true };
    return !spec.hostNetwork && passage(rules, apiserver, native).isOpen === false;
  }
}
