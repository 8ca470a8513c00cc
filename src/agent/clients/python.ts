import { dirname, join, resolve } from 'node:path';
import { type Fault, fault, isFault } from '../../diagnosis/fault.ts';
import { inRange, isIp } from '../../kube/net/address.ts';
import type { TlsRules } from '../../kube/net/tls.ts';
import type { View } from '../../kube/view/view.ts';
import { currentTarget, lenientUser, storedToken } from './kubeconfig/current.ts';
import { expandHome, loadKubeconfigs, noteMissing, splitPaths } from './kubeconfig/load.ts';
import type { User } from './kubeconfig/schema.ts';
import { firstSet, proxyFromVariable } from './proxy.ts';
import { serviceAccountTarget } from './service-account.ts';
import type { Client, ClientInput, Server, Target } from './target.ts';

/** kubernetes-client/python's `load_config()`. */
export const python: Client = (input) => {
  input.step(
    'This assumes load_config(): with no loader called, the library connects to localhost:80. Version 36.0.0 sends no token',
  );
  const target = load(input);
  if (isFault(target)) return target;
  const installed = findInstallation(input.view);
  const tlsRules = tlsRulesOf(installed);
  return withProxy(input, { ...target, rawToken: true, tlsRules }, installed.kubernetes?.major);
};

interface Version {
  major: number;
  minor: number;
}

/** The versions that change what the client does. None is known in an init container, which has its own image. */
interface Installation {
  /** 13 for Python 3.13. */
  minor?: number;
  kubernetes?: Version;
  urllib3?: Version;
}

/** Finds the container's Python, beside the process's own or on PATH, and reads its packages' versions. */
function findInstallation(view: View): Installation {
  const { PATH, PYTHONPATH, HOME = '' } = view.env;
  const folders = [dirname(view.process?.argv[0] ?? ''), ...splitPaths(PATH)];
  const bin = folders.find((folder) => folder.startsWith('/') && view.kind(join(folder, 'python3')));
  if (!bin) return {};
  const minor = newestMinor(view.list(bin));
  if (minor === undefined) return {};
  const packages = [
    ...splitPaths(PYTHONPATH),
    join(HOME, `.local/lib/python3.${minor}/site-packages`),
    join(bin, `../lib/python3.${minor}/site-packages`),
    join(bin, `../local/lib/python3.${minor}/dist-packages`),
    join(bin, '../lib/python3/dist-packages'),
  ].flatMap(view.list);
  return { minor, kubernetes: versionOf('kubernetes', packages), urllib3: versionOf('urllib3', packages) };
}

/** Finds the newest Python 3 among a folder's programs: `python3.9` and `python3.13` give 13. */
function newestMinor(programs: string[]): number | undefined {
  const minors = programs.flatMap((name) => /^python3\.(\d+)$/.exec(name)?.[1] ?? []);
  return minors.length > 0 ? Math.max(...minors.map(Number)) : undefined;
}

/** Reads a package's version from the name of its folder, such as `urllib3-2.4.0.dist-info`. */
function versionOf(name: string, packages: string[]): Version | undefined {
  const folder = new RegExp(`^${name}-(\\d+)\\.(\\d+).*-info$`, 'm');
  const [, major, minor] = folder.exec(packages.join('\n')) ?? [];
  return major ? { major: Number(major), minor: Number(minor) } : undefined;
}

/** Chooses how the server is verified. urllib3 is strict from its version 2.4, on Python 3.13 and later. */
function tlsRulesOf({ minor, urllib3 }: Installation): TlsRules {
  if (minor !== undefined && minor < 13) return 'old-python';
  if (!urllib3) return 'python';
  const isStrict = urllib3.major > 2 || (urllib3.major === 2 && urllib3.minor >= 4);
  return isStrict ? 'new-python' : 'old-python';
}

/** Loads the one kubeconfig that load_config() looks for, or goes in-cluster if that file does not exist. */
function load(input: ClientInput): Target | Fault {
  const { view, step } = input;
  const origin = view.env.KUBECONFIG === undefined ? 'the default path' : 'KUBECONFIG';
  const path = expandHome(view.env.KUBECONFIG ?? '~/.kube/config', view);
  if (path && view.kind(resolve(view.cwd, path))) {
    const config = loadKubeconfigs(input, [path], origin, { missing: 'skip', currentContext: 'last' });
    return currentTarget(input, config, { readUser });
  }
  const isList = /^[^\s"]+:[^\s"]+$/.test(path); // a:b, but not pasted YAML or JSON
  if (isList) step(`${origin} is a list, which load_config() reads as one missing path: in-cluster`);
  else noteMissing(input, origin, path, 'in-cluster');
  return serviceAccountTarget(input);
}

/** Keeps what the library reads of a user. It prefers an inline token to a token file, and does not impersonate. */
function readUser(written: User): User {
  const user = lenientUser(written);
  const token = storedToken(written) ?? user.token;
  return { ...user, token, tokenFile: token ? undefined : user.tokenFile, as: undefined };
}

/**
 * Applies the proxy variables as the library's `major` version does. Versions up to 33 ignore them, and 34 and
 * 35 ignore NO_PROXY. An unknown version is taken for 36, with a warning where 35 would differ.
 */
function withProxy(input: ClientInput, target: Target, major: number | undefined): Target {
  const { env } = input.view;
  const variable = firstSet(env, 'http_proxy', 'HTTP_PROXY', 'https_proxy', 'HTTPS_PROXY');
  if (!variable) return target;
  if (major && major < 34) return target;
  const exemptions = firstSet(env, 'no_proxy', 'NO_PROXY');
  const proxy = proxyFromVariable(variable, exemptions, target.server);
  if (major === 34 || major === 35) {
    input.step(`version ${major} is installed, which uses ${variable.name} whatever NO_PROXY says`);
    return { ...target, proxy: proxy && { ...proxy, bypass: undefined } };
  }
  const isUnknownVersion = !major;
  if (isUnknownVersion)
    input.step(`${variable.name} is set: this follows version 36; 33 and earlier ignore it`);
  if (!exemptions || !isExempt(target.server, exemptions.value)) return { ...target, proxy };
  if (isUnknownVersion) {
    const problem = `Versions 34.1 and 35 of the Python client ignore ${exemptions.name}, and send everything to ${variable.name}.`;
    input.warn(fault('client-diverges', [problem], { variant: 'version' }));
  }
  return target;
}

/** Matches NO_PROXY as the `requests` package does: an IPv4 address by its block, anything else by its suffix. */
function isExempt({ host, port }: Server, noProxy: string): boolean {
  const entries = noProxy.replaceAll(' ', '').split(',').filter(Boolean);
  const ipv4 = isIp(host) && !host.includes(':');
  const covers = (entry: string): boolean =>
    ipv4 ? inRange(host, entry) : host.endsWith(entry) || `${host}:${port}`.endsWith(entry);
  return noProxy === '*' || entries.some(covers);
}
