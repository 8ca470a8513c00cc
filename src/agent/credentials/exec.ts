import { spawn } from 'node:child_process';
import { finished } from 'node:stream';
import { failed, type Probed } from '../../kube/net/attempt.ts';
import type { Environment } from '../../kube/view/view.ts';
import { byteSize } from '../../lib/words.ts';
import { quoteComplaint } from './complaint.ts';

const OUTPUT_LIMIT = 256 * 1024;

/** What a plugin writes within this time is passed on together, so that no secret is cut in two. */
const GATHER_MS = 50;

export interface Launch {
  path: string;
  args: string[];
  env: Environment;
  /** An operator is there to read what it says, and perhaps to answer. */
  attended: boolean;
  interactive: boolean;
}

/**
 * Starts a credential plugin, and gives the way to stop it. client-node's own runner would not do: it has no
 * deadline and no limit, and its errors quote the credentials.
 */
export function startPlugin(
  { path, args, env, attended, interactive }: Launch,
  settle: (result: Probed<{ output: string }>) => void,
): () => void {
  // Node's error for such a character would quote the argument.
  if ([...args, ...Object.entries(env).flat()].some((word) => word?.includes('\0')))
    throw new Error('an argument or variable holds a zero byte');
  const stderr = attended && process.stderr.isTTY ? 'inherit' : 'pipe';
  const child = spawn(path, args, {
    env,
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', stderr],
    // In a process group of its own, its children can be stopped with it. In kubereach's, it has the terminal and Ctrl-C.
    detached: !attended,
  });
  const kill = (): void => {
    child.stdout?.destroy();
    child.stderr?.destroy();
    try {
      if (child.pid) process.kill(attended ? child.pid : -child.pid, 'SIGKILL');
    } catch {
      // It has ended by itself.
    }
  };
  child.once('error', ({ code }: NodeJS.ErrnoException) =>
    settle(failed('FAILED', `it could not start (${code})`)),
  );
  if (!child.pid) return kill;

  const printed = { stdout: '', stderr: '' };
  let passedOn = 0;
  // Shows the operator what is new on standard error. That may go to a log, so it is redacted.
  const passOn = (): void => {
    const said = quoteComplaint(printed.stderr.slice(passedOn), args, env);
    passedOn = printed.stderr.length;
    if (said) process.stderr.write(`${said}\n`);
  };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream]?.setEncoding('utf8').on('data', (chunk: string) => {
      if (attended && stream === 'stderr' && passedOn === printed.stderr.length)
        setTimeout(passOn, GATHER_MS);
      printed[stream] += chunk;
      if (printed[stream].length <= OUTPUT_LIMIT) return;
      settle(failed('TOO_LARGE', `it printed more than the limit of ${byteSize(OUTPUT_LIMIT)}`));
      kill();
    });
  }
  // A helper that the plugin leaves running may keep standard error open; clients do not wait for it.
  child.once('exit', (status) => {
    if ((status === 0 || attended) && child.stdout)
      finished(child.stdout, () => setImmediate(() => child.stderr?.destroy()));
  });
  child.once('close', (status, signal) => {
    if (attended) passOn();
    if (status === 0) return settle({ output: printed.stdout });
    const complaint = quoteComplaint(printed.stderr, args, env);
    settle(failed('FAILED', `it ended with ${signal ?? `status ${status}`}${complaint && `: ${complaint}`}`));
  });
  return kill;
}
