import * as z from 'zod/mini';
import { invalid, type Manifest, manifestsIn, readManifestFile, shaped } from '../manifests/read.ts';
import { UsageError } from '../settings/usage-error.ts';
import type { Requirement } from './requirement.ts';
import { ruleSchema, subjectsSchema } from './rule.ts';

/** Each right costs a request, and a pass has a deadline. */
const RIGHTS_LIMIT = 1000;

const metadata = z.nullish(z.object({ name: z.nullish(z.string()), namespace: z.nullish(z.string()) }));

const roleSchema = z.object({ metadata, rules: z.nullish(z.array(ruleSchema)) });
const bindingSchema = z.object({
  metadata,
  roleRef: z.object({ kind: z.string(), name: z.string() }),
  subjects: subjectsSchema,
});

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
  const bindings = bindingsOf(manifest.kind, role.metadata?.name, all);
  const namespaces = manifest.kind === 'Role' ? [role.metadata?.namespace || undefined] : scopesOf(bindings);
  const subjects = bindings.flatMap((binding) => binding.subjects ?? []);
  const onlyAccounts = subjects.length > 0 && subjects.every(({ kind }) => kind === 'ServiceAccount');
  const accounts = onlyAccounts ? subjects : undefined;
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
        // Only a cluster-wide binding grants a path.
        ...(namespaces.includes('') ? (nonResourceURLs ?? []) : []).map((resource) => ({
          verbs,
          resource,
          accounts,
        })),
        ...(resources ?? []).flatMap((resource) =>
          namespaces.flatMap((namespace) =>
            objects.map((name) => ({ verbs, resource, groups, name, namespace, accounts })),
          ),
        ),
      ];
    },
  );
}

type Binding = z.infer<typeof bindingSchema> & { kind: string };

function bindingsOf(roleKind: string, name: string | null | undefined, all: Manifest[]): Binding[] {
  return all
    .filter(({ kind }) => kind === 'RoleBinding' || kind === 'ClusterRoleBinding')
    .map((manifest) => ({ ...shaped(manifest, bindingSchema), kind: manifest.kind }))
    .filter(({ roleRef }) => roleRef.kind === roleKind && roleRef.name === name);
}

/** A ClusterRole is needed everywhere, unless its own file binds it only in some namespaces. */
function scopesOf(bindings: Binding[]): (string | undefined)[] {
  const namespaces = bindings.map(({ kind, metadata: own }) =>
    kind === 'RoleBinding' ? own?.namespace || undefined : '',
  );
  return namespaces.length === 0 || namespaces.includes('') ? [''] : [...new Set(namespaces)];
}
