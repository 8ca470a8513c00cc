import { type Fault, fault } from '../../../diagnosis/fault.ts';
import type { View } from '../../../kube/view/view.ts';
import { shown } from '../../../lib/shown.ts';
import type { User } from '../kubeconfig/schema.ts';
import type { Selection } from '../kubeconfig/to-target.ts';
import { notAPath } from '../misplaced.ts';
import { invalidConfig } from '../target.ts';

const IMPERSONATION_DETAILS = ['as-uid', 'as-groups', 'as-user-extra'] as const;

/** Gives the first error that client-go's validation finds in the chosen cluster and user. */
export function validate({ cluster, user, origins = {} }: Selection, view: View): Fault | undefined {
  const entry = { ...cluster, ...user };
  const name = (field: keyof typeof entry): string => origins[field] ?? field;
  if (user.token && (user.username || user.password)) {
    const both = `${name('token')} and ${name(user.username ? 'username' : 'password')} are both set`;
    return invalidConfig(both, { variant: 'mixed-credentials' });
  }
  const detail = IMPERSONATION_DETAILS.find((field) => Object.keys(user[field] ?? {}).length > 0);
  if (detail && !user.as) return invalidConfig(`${name(detail)} is set without a user to act as`);
  const hasCertificate = user['client-certificate'] || user['client-certificate-data'];
  const hasKey = user['client-key'] || user['client-key-data'];
  if (hasCertificate && !hasKey) return invalidConfig('a client certificate is set without its key');
  for (const field of ['certificate-authority', 'client-certificate', 'client-key'] as const) {
    const [file, setting] = [entry[field], name(field)];
    if (!file || (field === 'client-key' && !hasCertificate)) continue;
    if (entry[`${field}-data`]) return invalidConfig(`${setting} and ${name(`${field}-data`)} are both set`);
    if (view.kind(file)) continue;
    return notAPath(view, setting, file) ?? invalidConfig(`${setting} names ${file}, which does not exist`);
  }
  if (cluster['proxy-url'] && !/^(https?|socks5):\/\//.test(cluster['proxy-url']))
    return invalidConfig(`${name('proxy-url')} must start with http://, https:// or socks5://`);
  const problem = pluginProblem(user);
  return problem ? invalidConfig(problem) : undefined;
}

/** Says why client-go would refuse a user's `exec` section, if it would. */
function pluginProblem({ exec, 'auth-provider': provider }: User): string | undefined {
  if (!exec) return undefined;
  if (provider) return 'auth-provider and a credential plugin are both set';
  if (!exec.command) return 'the credential plugin has no command';
  if (!exec.apiVersion) return 'the credential plugin has no apiVersion';
  if (exec.env?.some(({ name }) => !name)) return "a variable in the credential plugin's env has no name";
  const mode = exec.interactiveMode;
  if (mode && !['Never', 'IfAvailable', 'Always'].includes(mode))
    return `the credential plugin's interactiveMode is "${shown(mode)}", not Never, IfAvailable or Always`;
  return !mode && exec.apiVersion.endsWith('/v1')
    ? 'a v1 credential plugin must set interactiveMode, such as Never'
    : undefined;
}

const PLUGIN_VERSIONS = { current: ['v1beta1', 'v1'], old: ['v1alpha1', 'v1beta1'] };

/** How a program's client-go differs from today's kubectl's. */
export interface GoBuild {
  /** The minor version. */
  oldClientGo?: 16 | 18;
  lacksOidc?: boolean;
  /** Where two kubeconfigs use one name, it takes the later file's entry. */
  lastEntryWins?: boolean;
}

/** Says why client-go cannot set up a user's plugin or provider. That stops it even if the user also has a token. */
export function refusedAuthenticator(
  { exec, 'auth-provider': provider }: User,
  { oldClientGo, lacksOidc }: GoBuild,
): Fault | undefined {
  const versions = PLUGIN_VERSIONS[oldClientGo ? 'old' : 'current'];
  if (exec && !versions.some((version) => exec.apiVersion === `client.authentication.k8s.io/${version}`)) {
    const problem = `the plugin's apiVersion is "${shown(exec.apiVersion ?? '')}"; this client takes only ${versions.join(' and ')}`;
    return fault('credential-plugin-failed', [problem], { variant: 'api-version' });
  }
  if (provider?.name !== 'oidc') return undefined;
  if (lacksOidc) {
    const problem =
      'the user has auth-provider "oidc", which version 3 of this provider lacks (for version 2, use --client terraform-helm-v2)';
    return fault('credential-plugin-failed', [problem], { variant: 'api-version' });
  }
  const lacking = ['idp-issuer-url', 'client-id'].filter((name) => !provider.config?.[name]).join(' and ');
  return lacking ? invalidConfig(`the oidc auth-provider's config lacks ${lacking}`) : undefined;
}
