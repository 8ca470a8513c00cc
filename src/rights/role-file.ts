import * as z from 'zod/mini';
import { invalid, type Manifest, manifestsIn, readManifestFile, shaped } from '../manifests/read.ts';
import { UsageError } from '../settings/usage-error.ts';
import type { Requirement } from './requirement.ts';

/** Each right costs a request, and a pass has a deadline. */
const RIGHTS_LIMIT = 1000;

const names = z.nullish(z.array(z.string()));
const metadata = z.nullish(z.object({ name: z.nullish(z.string()), namespace: z.nullish(z.string()) }));

export const ruleSchema = z.object({
  verbs: z.array(z.string()),
  // An unquoted empty item, `- `, is the core group to Kubernetes too.
  apiGroups: z.nullish(z.array(z.nullable(z.string()))),
  resources: names,
  resourceNames: names,
  nonResourceURLs: names,
});
const roleSchema = z.object({ metadata, rules: z.nullish(z.array(ruleSchema)) });
const bindingSchema = z.object({ metadata, roleRef: z.object({ kind: z.string(), name: z.string() }) });

/** The rules of every Role and ClusterRole in a file. Its other objects are passed over. */
export async function readRoleFile(path: string): Promise<Requirement[]> {
  const manifests = manifestsIn(await readManifestFile(path));
  const roles = manifests.filter(({ kind }) => kind === 'Role' || kind === 'ClusterRole');
  const requirements = roles.flatMap((role) => requirementsOf(role, manifests));
  if (requirements.length === 0)
    throw new UsageError(`--require-file: ${path} holds no Role or ClusterRole with rules`);
  const rights = requirements.reduce(
    (sum, { verbs, groups }) => sum + verbs.length * (groups?.length ?? 1),
    0,
  );
  if (rights > RIGHTS_LIMIT) throw tooMany(path);
  return requirements;
}

function tooMany(path: string): UsageError {
  return new UsageError(`--require-file: ${path} asks for more than the limit of ${RIGHTS_LIMIT} rights`);
}

function requirementsOf(manifest: Manifest, all: Manifest[]): Requirement[] {
  const role = shaped(manifest, roleSchema);
  const namespaces =
    manifest.kind === 'Role' ? [role.metadata?.namespace || undefined] : boundIn(role.metadata?.name, all);
  return (role.rules ?? []).flatMap(
    ({ verbs, apiGroups, resources, resourceNames, nonResourceURLs }, index) => {
      if (verbs.length === 0 || !(nonResourceURLs?.length || (apiGroups?.length && resources?.length))) {
        throw invalid(
          manifest,
          'a rule needs verbs, and either apiGroups with resources or nonResourceURLs',
          ['rules', index],
        );
      }
      const objects = resourceNames?.length ? resourceNames : [undefined];
      if ((resources?.length ?? 0) * objects.length * namespaces.length > RIGHTS_LIMIT)
        throw tooMany(manifest.file.name);
      const groups = apiGroups?.map((group) => group ?? '');
      return [
        ...(nonResourceURLs ?? []).map((resource) => ({ verbs, resource })),
        ...(resources ?? []).flatMap((resource) =>
          namespaces.flatMap((namespace) =>
            objects.map((name) => ({ verbs, resource, groups, name, namespace })),
          ),
        ),
      ];
    },
  );
}

/** A ClusterRole is needed everywhere, unless its own file binds it only in some namespaces. */
function boundIn(name: string | null | undefined, all: Manifest[]): (string | undefined)[] {
  const namespaces = all
    .filter(({ kind }) => kind === 'RoleBinding' || kind === 'ClusterRoleBinding')
    .flatMap((manifest) => {
      const { roleRef, metadata: own } = shaped(manifest, bindingSchema);
      if (roleRef.kind !== 'ClusterRole' || roleRef.name !== name) return [];
      return [manifest.kind === 'RoleBinding' ? own?.namespace || undefined : ''];
    });
  return namespaces.length === 0 || namespaces.includes('') ? [''] : [...new Set(namespaces)];
}
