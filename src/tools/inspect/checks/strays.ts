import type { ServiceAccountRef } from '../../../kube/rbac.ts';
import { serviceAccountNameOf } from '../../manifests/workload.ts';
import { type Bound, bindingsUnder } from '../sources/bindings.ts';
import { isUnplaced } from '../sources/file-source.ts';
import { once } from '../sources/source.ts';
import { identify } from '../workloads/list.ts';
import type { Subject } from '../workloads/subject.ts';
import { findAccount } from './account.ts';

/** An account that a binding names in vain. */
export interface Stray extends ServiceAccountRef {
  binding: Bound;
  why: string;
  /** The workloads beside it, by name. One of its own name has the best claim to it. */
  neighbours: Set<string>;
}

/**
 * The bindings that name an account in vain, and look meant for this workload. Clusters are full of old bindings, so
 * there a name must match exactly. Files hold one install, so there a likeness will do for an account with no rights.
 */
export async function findStrays(subject: Subject, hasRights: boolean): Promise<Stray[]> {
  const { source, cluster, proposal, entry, workload, namespace, account, boundBefore } = subject;
  const inFiles = !cluster || Boolean(proposal?.holds(entry));
  const among = (key: string): Promise<Stray[]> =>
    straysUnder(source, `${inFiles} ${key}`, subject, key, inFiles);
  const ours = account === 'default' ? [entry.name] : [entry.name, account];
  const isNamed = ({ account, binding }: Stray, isLike: (a: string, b: string) => boolean): boolean =>
    [account, binding.name?.split(':').at(-1) ?? ''].some((theirs) =>
      ours.some((name) => isLike(name, theirs)),
    );
  const isExact = (stray: Stray): boolean =>
    boundBefore?.includes(stray.binding.title) || isNamed(stray, Object.is);
  const isFree = (stray: Stray): boolean => !stray.neighbours.has(stray.account);
  const isAlike = (stray: Stray): boolean =>
    isFree(stray) && (stray.neighbours.size === 1 || isNamed(stray, overlaps)) && !isMentioned(stray);

  // Every namespace has a default account, so another's says little.
  const namesakes = (inFiles || account !== 'default' ? await among(`/${account}`) : [])
    .filter((stray) => stray.namespace !== namespace && (account !== 'default' || isExact(stray)))
    .filter((stray) => isFree(stray) && !isUnplaced(workload.manifest, stray.binding.manifest));
  const others = (await among(`${namespace}/`)).filter(
    (stray) => stray.account !== account && (isExact(stray) || (inFiles && !hasRights && isAlike(stray))),
  );
  return [...namesakes, ...others];
}

/** Whether one name holds the other in whole words, as kube-flannel-ds holds flannel. */
function overlaps(a: string, b: string): boolean {
  return `-${a}-`.includes(`-${b}-`) || `-${b}-`.includes(`-${a}-`);
}

/** Whether its file runs something else as it, such as a resource whose operator makes pods. */
function isMentioned({ account, binding }: Stray): boolean {
  const mention = `serviceAccount(Name)?"?: *["']?${account.replace(/\W/g, '.')}(?![\\w.-])`;
  return new RegExp(mention).test(binding.manifest.file.text);
}

/** The names of a namespace's workloads, and of the accounts that they run as. */
const namesIn = once(async (_source, namespace, { workloadsIn }: Subject) => {
  const entries = await workloadsIn(namespace);
  return {
    workloads: new Set(entries.map(({ name }) => name)),
    accounts: new Set(entries.map(({ workload }) => serviceAccountNameOf(workload.spec))),
  };
});

/** In a cluster, an account that exists may serve a person or a pipeline. Only files show whom it was bound for. */
const straysUnder = once(async (source, _key, subject: Subject, key: string, inFiles: boolean) => {
  const { cluster, proposal } = subject;
  const strays: Stray[] = [];
  for (const binding of await bindingsUnder({ ...subject, source }, key)) {
    const isFiled = inFiles && (!cluster || proposal?.holds(identify(binding.manifest)));
    for (const { kind, name: account, namespace } of binding.subjects) {
      const isNamesake = key === `/${account}`;
      if (kind !== 'ServiceAccount' || !namespace || !(isNamesake || key === `${namespace}/`)) continue;
      // Another tenant may use the same names within its own namespace.
      if (isNamesake && !isFiled && binding.scope === namespace) continue;
      const found = await findAccount({ source, namespace, account });
      const isAbsent = 'items' in found && found.items.length === 0;
      if (!isAbsent && !isFiled) continue;
      // An install that is copied to another namespace may still name the account of the first, which runs on.
      const isCopy =
        isNamesake && isFiled && cluster && !proposal?.entries.some((one) => one.namespace === namespace);
      const near = isCopy ? undefined : await namesIn(source, namespace, subject);
      const why = isAbsent ? 'which does not exist' : 'which no workload in the files uses';
      if (!near?.accounts.has(account))
        strays.push({ binding, account, namespace, why, neighbours: near?.workloads ?? new Set() });
    }
  }
  return strays;
});
