import '../support/sealed.ts';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { closeSync, constants, createReadStream, openSync, readFileSync, writeSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { scratch } from '../support/cleanup.ts';
import { deployment } from '../support/manifests.ts';
import { authority } from '../support/pki.ts';
import { BIN, kubereach, eventually, run } from '../support/run.ts';
import { startStandIn } from '../support/stand-in.ts';

const server = await startStandIn();
const stranger = (await authority()).cert;
const HANGS = { timeout: 60_000 };

/** A pipe that is full of blank lines. `into` runs a command with some of its output there. */
function fullPipe() {
  const path = `${scratch()}/pipe`;
  execFileSync('mkfifo', [path]);
  const held = openSync(path, constants.O_RDWR | constants.O_NONBLOCK);
  assert.throws(
    () => {
      for (let page = 0; page < 1000; page++) writeSync(held, '\n'.repeat(4096));
    },
    { code: 'EAGAIN' },
  );
  const into = (redirections = '>"$0"') => ({ under: ['sh', '-c', `exec "$@" ${redirections}`, path] });
  const readAll = async () => {
    const reader = createReadStream(path, { fd: openSync(path, 'r') });
    closeSync(held);
    return (await text(reader)).trimStart();
  };
  return { into, readAll };
}

/** Gives a program that a failed test leaves behind no chance to keep the run alive. */
function startIn(context, pod, args, options) {
  const started = pod.start(args, options);
  context.after(() => started.child.kill('SIGKILL'));
  return started;
}

for (const [what, args, redirections] of [
  ['its log', [], '>"$0"'],
  ['its log or its report', ['--output', 'json'], '>"$0" 2>&1'],
]) {
  test(`wait exits 0, or gives up with its message, though nothing reads ${what}`, HANGS, async (context) => {
    const pod = await server.pod();
    const message = pod.write('termination', '');
    const startWait = (timeout) =>
      startIn(
        context,
        pod,
        ['wait', '--timeout', timeout, '--termination-log', message, ...args],
        fullPipe().into(redirections),
      ).done;
    assert.equal((await startWait('30s')).code, 0);
    pod.project({ 'ca.crt': stranger });
    assert.equal((await startWait('3s')).code, 1);
    assert.match(readFileSync(message, 'utf8'), /ca-mismatch/);
  });
}

test(
  'a sidecar whose log is not read keeps checking, answers, and stops when told',
  HANGS,
  async (context) => {
    const pod = await server.pod();
    const { child, done } = startIn(context, pod, ['serve', '--interval', '50ms'], fullPipe().into());
    const metric = (line) =>
      eventually(async () => (await (await fetch('http://127.0.0.1:9740/metrics')).text()).includes(line));
    await metric('\nkubereach_up 1');
    pod.project({ 'ca.crt': stranger });
    await metric('{cause="ca-mismatch"} 1');
    child.kill('SIGTERM');
    assert.equal((await done).code, 0);
  },
);

test('check and inject lose nothing to a slow reader', HANGS, async (context) => {
  const pod = await server.pod();
  const items = Array.from({ length: 100 }, (_, index) => deployment(`app-${index}`));
  const manifests = pod.write('list.json', { apiVersion: 'v1', kind: 'List', items });
  const readLate = async (args) => {
    const pipe = fullPipe();
    const { done } = startIn(context, pod, args, pipe.into());
    await sleep(3000);
    const written = await pipe.readAll();
    assert.equal((await done).code, 0);
    return written;
  };
  const [report, injected] = await Promise.all([
    readLate(['check', '--output', 'json']),
    readLate(['inject', '--image=kubereach', '--mode=sidecar', manifests]),
  ]);
  assert.equal(JSON.parse(report).status, 'ok');
  assert.equal(
    injected,
    (await pod.run(['inject', '--image=kubereach', '--mode=sidecar', manifests])).stdout,
  );
});

test('colour only on a terminal, and never under NO_COLOR', async () => {
  const onTerminal = async (env) =>
    (
      await run(
        ['python3', '-c', 'import pty, sys; pty.spawn(sys.argv[1:])', process.execPath, BIN, 'check'],
        { env },
      )
    ).stdout;
  assert.ok((await onTerminal({})).includes('\x1b[31m✗'));
  assert.match(await onTerminal({ NO_COLOR: '1' }), /^✗ /);
  assert.match((await kubereach(['check'], { env: { FORCE_COLOR: '1', CI: 'true' } })).stdout, /^✗ /);
});
