import * as z from 'zod/mini';
import { eachManifest, type Manifest, type ManifestFile, valueAt } from '../../kube/manifests.ts';
import { bindingSchema } from '../../kube/rbac.ts';
import { cached } from '../../lib/maps.ts';
import type { Known } from '../manifests/api-use.ts';
import { type CiliumPolicy, ciliumPolicySchema, ciliumRulesFor, passage } from '../manifests/cilium.ts';
import {
  allowsAnywhere,
  isForeignPolicy,
  isolating,
  type Policy,
  policySchema,
} from '../manifests/egress.ts';
import { serviceAccountNameOf, type Workload } from '../manifests/workload.ts';
import { Ports } from './port.ts';

/** Values by an account's name, and then by its namespace. That is `''` where the manifest leaves it to kubectl. */
type ByAccount = Map<string, Map<string, boolean>>;

/** What the whole input says about each workload in it. */
export class Surroundings {
  readonly ports: Ports;
  readonly #automounts: ByAccount = new Map();
  readonly #bound: ByAccount = new Map();

  /** By namespace, or under `''` where they name none. */
  readonly #policies = new Map<string, { native: Policy[]; cilium: CiliumPolicy[] }>();

  constructor(files: ManifestFile[]) {
    this.ports = new Ports(files);
    for (const file of files) for (const manifest of eachManifest(file)) this.#learn(manifest);
  }

  #learn(manifest: Manifest): void {
    const { kind, value } = manifest;
    const namespace = String(valueAt(value, ['metadata', 'namespace']) ?? '');
    if (/^(Cilium.*)?NetworkPolicy$/.test(kind) && !isForeignPolicy(manifest)) {
      const { native, cilium } = cached(this.#policies, namespace, () => ({ native: [], cilium: [] }));
      if (kind === 'NetworkPolicy') native.push(...[z.safeParse(policySchema, value).data ?? []].flat());
      else cilium.push(...[z.safeParse(ciliumPolicySchema, value).data ?? []].flat());
    }
    if (kind === 'ServiceAccount') {
      const name = String(valueAt(value, ['metadata', 'name']));
      record(this.#automounts, name, namespace, value.automountServiceAccountToken !== false);
    }
    if (!kind.endsWith('RoleBinding')) return;
    // Only whom it names matters here, so its role is not read.
    const binding = z.safeParse(bindingSchema, { ...value, roleRef: { name: '' } }).data;
    for (const { kind, name, namespace } of binding?.subjects ?? [])
      if (kind === 'ServiceAccount') record(this.#bound, name, namespace ?? '', true);
  }

  account(workload: Workload): Pick<Known, 'automount' | 'bound' | 'cutOff'> {
    const { spec, namespace } = workload;
    const find = (facts: ByAccount): boolean | undefined => {
      const byNamespace = facts.get(serviceAccountNameOf(spec));
      // A workload without a namespace could land in any.
      const nearest = namespace ? undefined : byNamespace?.values().next().value;
      return byNamespace?.get(namespace ?? '') ?? byNamespace?.get('') ?? nearest;
    };
    const [automount, bound] = [find(this.#automounts), find(this.#bound)];
    // An account that the input lacks is made elsewhere, and so may its bindings be.
    const isSeen = automount !== undefined || serviceAccountNameOf(spec) === 'default';
    return { automount, bound, cutOff: isSeen && !bound && this.#cutsOff(workload) };
  }

  #cutsOff({ spec, metadata, namespace = '' }: Workload): boolean {
    const near = [...new Set([namespace, ''])].flatMap((key) => this.#policies.get(key) ?? []);
    const labels = metadata.labels ?? {};
    const policies = isolating(
      near.flatMap(({ native }) => native),
      labels,
    );
    const rules = ciliumRulesFor(
      near.flatMap(({ cilium }) => cilium),
      { namespace, account: serviceAccountNameOf(spec) },
      labels,
    );
    const native = policies.length > 0 ? [allowsAnywhere(policies)] : [];
    return (
      !spec.hostNetwork &&
      passage(rules, { addresses: [], onNodes: undefined, byName: true }, native).isOpen === false
    );
  }
}

function record(facts: ByAccount, name: string, namespace: string, value: boolean): void {
  facts.set(name, (facts.get(name) ?? new Map()).set(namespace, value));
}
