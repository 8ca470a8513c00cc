import { type Fault, fault, isFault } from '../../diagnosis/fault.ts';
import type { Attempt } from '../../kube/net/attempt.ts';
import { processView } from '../../kube/view/process.ts';
import { type Runtime, runtimeOf } from '../../kube/view/process-runtime.ts';
import {
  listProcesses,
  namedProcesses,
  type ProcessEntry,
  processLink,
  readProcess,
} from '../../kube/view/process-table.ts';
import { ownView, type View } from '../../kube/view/view.ts';
import { shown } from '../../lib/shown.ts';
import { monotonicMs, sleep } from '../../lib/time.ts';
import { listed } from '../../lib/words.ts';
import type { Answer, Observed, Run } from '../check.ts';
import type { KnownClient } from '../clients/options.ts';

/** A crash-looping workload exists only briefly, so it is looked for more than once. */
const POLL_MS = 50;
const POLL_LIMIT_MS = 1000;

const CLIENTS_BY_RUNTIME: Record<Runtime, KnownClient[]> = {
  go: ['in-cluster', 'controller-runtime'],
  node: ['javascript'],
  python: ['python'],
  java: ['java', 'fabric8'],
};

/** The programs that are clients themselves. */
const PROGRAMS: KnownClient[] = ['kubectl', 'helm', 'tiller'];

/** Finds the workload's process, and gives its view and the clients that its runtime may have. */
export async function checkProcess(
  seen: Observed,
  { settings, attempt }: Run,
): Promise<Answer<'view' | 'possibleClients'>> {
  const wanted = settings.process ?? '';
  const named = await findProcess(wanted, attempt);
  if (isFault(named)) return named;
  // A wrapper such as sh or tini has no runtime, and its children do the work.
  const programs = settings.client === 'any' ? withDescendants(named, listProcesses()).flatMap(identify) : [];
  const [main] = programs;
  const entry = main?.entry ?? named;
  const view = viewOf(entry, wanted);
  if (isFault(view)) return view;
  const clients = main && [...new Set(programs.flatMap((program) => program.clients))];
  const runtime = main ? `, a ${main.runtime} program` : '';
  const otherNetwork = `${describe(entry)} has another network namespace.`;
  return {
    detail: `${describe(entry)}${runtime}, as uid ${entry.uid} and gid ${entry.gid}`,
    value: { view, possibleClients: seen.possibleClients ?? clients },
    warnings: view.process?.sharesNetwork ? [] : [fault('process-in-other-network', [otherNetwork])],
  };
}

/** Opens a process's environment and files, or says why that fails. */
function viewOf(entry: ProcessEntry, wanted: string): View | Fault {
  const view = processView(entry);
  if (view === 'overwritten') {
    const problem = `${describe(entry)} has written its title over the environment that /proc shows`;
    return fault('process-unreadable', [problem], { variant: 'overwritten' });
  }
  if (view) return view;
  const isStillRunning = readProcess(entry.pid) !== undefined;
  return isStillRunning ? unreadable(entry) : notFound(wanted);
}

/** Gives a process with its runtime and possible clients, or nothing if its runtime is unknown. */
function identify(entry: ProcessEntry): { entry: ProcessEntry; runtime: Runtime; clients: KnownClient[] }[] {
  const runtime = runtimeOf(entry.pid);
  if (!runtime) return [];
  const program = PROGRAMS.find((name) => name === entry.name);
  return [{ entry, runtime, clients: program ? [program] : CLIENTS_BY_RUNTIME[runtime] }];
}

function withDescendants(entry: ProcessEntry, all: ProcessEntry[]): ProcessEntry[] {
  const children = all.filter(({ parent }) => parent === entry.pid);
  return [entry, ...children.flatMap((child) => withDescendants(child, all))];
}

/** Finds the oldest process with this name or pid, waiting briefly for it. Matches in two containers are an error. */
async function findProcess(wanted: string, attempt: Attempt): Promise<ProcessEntry | Fault> {
  const until = monotonicMs() + Math.min(POLL_LIMIT_MS, attempt.stepMs, attempt.remainingMs);
  let matches = matching(wanted);
  while (matches.length === 0 && monotonicMs() + POLL_MS < until) {
    await sleep(POLL_MS);
    matches = matching(wanted);
  }
  const containers = new Set(matches.map(({ pid }) => processLink(pid, 'ns/mnt')));
  if (containers.size <= 1) return matches[0] ?? notFound(wanted);
  const evidence = [`"${shown(wanted)}" matches ${listed(matches.map(describe))}`];
  return fault('process-not-found', evidence, { variant: 'ambiguous' });
}

/** Lists the processes with this name or pid. Neither kubereach's own pid nor the pause container's matches. */
function matching(wanted: string): ProcessEntry[] {
  const isPid = /^\d+$/.test(wanted);
  if (!isPid) return namedProcesses(listProcesses(), wanted);
  if (Number(wanted) === process.pid) return [];
  const entry = readProcess(Number(wanted));
  // Under shareProcessNamespace, process 1 is the pod's pause container.
  return entry && entry.argv[0] !== '/pause' ? [entry] : [];
}

function notFound(wanted: string): Fault {
  const visible = listProcesses().map(describe);
  return fault('process-not-found', [
    `no workload process here is "${shown(wanted)}"`,
    visible.length > 0 ? `Visible: ${listed(visible)}.` : 'No process but kubereach is visible.',
  ]);
}

/** Explains why /proc hides a process's environment: most often, it runs as another user. */
function unreadable(entry: ProcessEntry): Fault {
  const { uid, gid } = entry;
  const self = ownView();
  const hasSameIds = self.uid === uid && self.gid === gid;
  const evidence = [
    `${describe(entry)} runs as uid ${uid} and gid ${gid}; kubereach runs as uid ${self.uid} and gid ${self.gid}`,
    hasSameIds &&
      'The ids match, so the process has capabilities that kubereach lacks, or has made itself undumpable.',
  ];
  return fault('process-unreadable', evidence, { facts: { uid, gid } });
}

/** Names a process without its arguments, which may hold secrets. */
function describe({ name, pid }: ProcessEntry): string {
  return `${name} (pid ${pid})`;
}
