import { lstatSync, readlinkSync, type Stats } from 'node:fs';
import { resolve } from 'node:path';
import { type ProcessEntry, processLink } from './process-table.ts';
import { denied, type FileRead, stat } from './read-file.ts';
import { type Environment, ownView, readText, type View } from './view.ts';

/** The variables that bear on API access. The rest of an environment is dropped unread: it holds secrets. */
const RELEVANT =
  /^(KUBE|HELM_(KUBE|NAMESPACE)|TILLER_NAMESPACE$|POD_NAME|NODE_NAME$|PROXY_(USERNAME|PASSWORD)$|SSL_CERT_FILE$|NODE_TLS_|(GODEBUG|HOME|HOSTNAME|PATH|PYTHONPATH)$|(HTTPS?|ALL|NO)_PROXY$)/i;

const ENVIRONMENT_LIMIT = 4 << 20;
const CAP_DAC_OVERRIDE_OR_READ_SEARCH = 0b110n;
const READ = 4;
const ENTER = 1;

/** Another process's view through /proc, or nothing where the kernel will not show it. */
export function processView(entry: ProcessEntry): View | 'overwritten' | undefined {
  const own = ownView();
  const { pid, name, argv, uid, gid } = entry;
  const environ = readText(own, `/proc/${pid}/environ`, ENVIRONMENT_LIMIT);
  const cwd = processLink(pid, 'cwd');
  if (environ === undefined || cwd === undefined) return undefined;
  // nginx, Postgres, gunicorn and others write their title over it, and pad that with spaces or zeros.
  if (/^[^=]{8,}$|\0{8}/.test(environ)) return 'overwritten';

  const locate = (path: string): RootedPath =>
    resolveInRoot(`/proc/${pid}/root`, resolve(cwd, path), (folder) => permits(entry, folder, ENTER));
  const at = <Result>(path: string, use: (real: string) => Result): Result | undefined => {
    const found = locate(path);
    return 'path' in found ? use(found.path) : undefined;
  };
  const read = (path: string, limit: number): FileRead => {
    const found = locate(path);
    if ('path' in found) {
      return permits(entry, found.stats, READ) ? own.read(found.path, limit) : denied(found.stats);
    }
    if (found.stopped === 'denied') return denied(undefined);
    return found.stopped === 'loop'
      ? { problem: 'other', reason: 'is a loop of links' }
      : { problem: 'missing', reason: 'does not exist' };
  };
  return {
    env: parseEnviron(environ),
    cwd,
    uid,
    gid,
    process: { pid, name, argv, sharesNetwork: processLink(pid, 'ns/net') === processLink('self', 'ns/net') },
    read: (path, limit) =>
      lookTwice(
        () => read(path, limit),
        (file) => 'bytes' in file,
      ),
    kind: (path) => lookTwice(() => at(path, own.kind), Boolean),
    list: (directory) => at(directory, own.list) ?? [],
  };
}

/** A miss gets a second look, in case the kubelet swapped the volume's `..data` link in mid-walk. */
function lookTwice<Result>(look: () => Result, isHit: (result: Result) => boolean): Result {
  const first = look();
  return isHit(first) ? first : look();
}

export function parseEnviron(environ: string): Environment {
  const env: Environment = {};
  for (const entry of environ.split('\0')) {
    const equals = entry.indexOf('=');
    const name = entry.slice(0, equals);
    if (equals > 0 && RELEVANT.test(name)) env[name] ??= entry.slice(equals + 1);
  }
  return env;
}

/** Whether the process may read a file, by its mode. kubereach may be allowed more than the process is. */
function permits(entry: ProcessEntry, file: Stats, access: number): boolean {
  if (entry.capabilities & CAP_DAC_OVERRIDE_OR_READ_SEARCH) return true;
  const inGroup = file.gid === entry.gid || entry.groups.includes(file.gid);
  const shift = file.uid === entry.uid ? 6 : inGroup ? 3 : 0;
  return ((file.mode >> shift) & access) !== 0;
}

/** Linux gives up after this many links too. */
const LINK_LIMIT = 40;

export type RootedPath = { path: string; stats: Stats } | { stopped: 'missing' | 'denied' | 'loop' };

/**
 * Resolves `path` as a process whose root is `root` would. The kernel would resolve an absolute link
 * in this process's root. Where /var/run links to /run, that would give kubereach's token instead of the workload's.
 */
export function resolveInRoot(
  root: string,
  path: string,
  mayEnter: (directory: Stats) => boolean = () => true,
): RootedPath {
  const pending = path.split('/');
  let resolved: string[] = [];
  let links = 0;
  for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
    if (name === '..') resolved.pop();
    if (name === '' || name === '.' || name === '..') continue;
    const here = [root, ...resolved, name].join('/');
    try {
      const stats = lstatSync(here);
      if (stats.isSymbolicLink()) {
        if (++links > LINK_LIMIT) return { stopped: 'loop' };
        const target = readlinkSync(here);
        if (target.startsWith('/')) resolved = [];
        pending.unshift(...target.split('/'));
      } else if (stats.isDirectory() && pending.length > 0 && !mayEnter(stats)) {
        return { stopped: 'denied' };
      } else {
        resolved.push(name);
      }
    } catch (error) {
      return { stopped: (error as NodeJS.ErrnoException).code === 'EACCES' ? 'denied' : 'missing' };
    }
  }
  const found = [root, ...resolved].join('/');
  const stats = stat(found);
  return stats ? { path: found, stats } : { stopped: 'missing' };
}
