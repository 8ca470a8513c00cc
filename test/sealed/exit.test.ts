import '../support/sealed.ts';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { test } from 'node:test';
import { scratch } from '../support/cleanup.ts';
import { deployment } from '../support/manifests.ts';
import { eventually } from '../support/run.ts';
import { startStandIn } from '../support/stand-in.ts';

const server = await startStandIn();
const HANGS = { timeout: 60_000 };

function start(context, pod, args, options = {}) {
  const started = pod.start(args, options);
  context.after(() => started.child.kill('SIGKILL'));
  return started;
}

// Just as the process exits, this gives V8's compiler threads work, and fills the heap so that they need a collection.
const BUSY_COMPILERS = `process.on('exit', () => {
  const source = (n) => 'let s = 0; for (const p of points) {' + ('s += p.x * ' + n + '; s ^= p.y;').repeat(60) + '} return s';
  const functions = Array.from({ length: 40 }, (_, n) => new Function('points', source(n)));
  for (let round = 0; round < 600; round++) for (const f of functions) f([{ x: 1, y: 2 }, { x: 3, y: 4 }]);
  globalThis.kept = Array.from({ length: 12 }, () => Buffer.allocUnsafeSlow(16 << 20));
});`;

for (const [how, leftover] of [
  ['by itself', ''],
  ['though a timer is left over', 'setInterval(() => {}, 1000);'],
]) {
  test(`the process ends ${how} while V8 is compiling`, HANGS, async (context) => {
    const pod = await server.pod();
    pod.setEnv({ NODE_OPTIONS: `--require ${pod.write('busy.cjs', BUSY_COMPILERS + leftover)}` });
    for (let round = 0; round < 3; round++) {
      assert.equal((await start(context, pod, ['wait']).done).code, 0);
      assert.equal((await start(context, pod, ['inject', '--oops']).done).code, 2);
    }
  });
}

test('a healthy wait or check leaves nothing behind that would delay its exit', async () => {
  const pod = await server.pod();
  pod.setEnv({
    NODE_OPTIONS: `--require ${pod.write('forced.cjs', 'process.exit = () => process.reallyExit(9);')}`,
  });
  // A starved process can meet the forced exit by chance. One that leaves something behind always does.
  for (const command of ['wait', 'check'])
    await eventually(async () => (await pod.run([command])).code === 0, { seconds: 10 });
});

const into = (path, descriptor = 1) => ({ under: ['sh', '-c', `exec "$@" ${descriptor}>"$0"`, path] });

test('output that fills the disk is an error, even if only the last write is cut short', async () => {
  const disk = scratch();
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=4k', 'tmpfs', disk]);
  const pod = await server.pod();
  const items = Array.from({ length: 20 }, (_, index) => deployment(`app-${index}`));
  const manifests = pod.write('list.json', { apiVersion: 'v1', kind: 'List', items });
  try {
    for (const args of [['inject', '--image', 'example.test/kubereach', manifests], ['explain']]) {
      const { code, stderr } = await pod.run(args, into(`${disk}/output`));
      assert.deepEqual([code, statSync(`${disk}/output`).size], [2, 4096], args[0]);
      assert.equal(stderr.match(/the disk is full/g).length, 1);
    }
  } finally {
    execFileSync('umount', [disk]);
  }
});

test('a device that takes nothing fails check, but holds no pod', async () => {
  const pod = await server.pod();
  assert.equal((await pod.run(['check'], into('/dev/full'))).code, 2);
  assert.equal((await pod.run(['wait'], into('/dev/full'))).code, 0);
  assert.equal((await pod.run(['wait', '--output', 'json'], into('/dev/full', 2))).code, 0);
});

test('a pipe whose reader has gone is no error', async (context) => {
  const { child, done } = start(context, await server.pod(), ['check']);
  child.stdout.destroy();
  const { code, stderr } = await done;
  assert.deepEqual([code, stderr], [0, '']);
});

// Runs a command on a terminal whose output is suspended, as Ctrl-S does.
const STALLED_TERMINAL = `import os, sys, termios
reader, terminal = os.openpty()
os.set_inheritable(reader, True)
termios.tcflow(terminal, termios.TCOOFF)
os.dup2(terminal, 1)
os.dup2(terminal, 2)
os.execvp(sys.argv[1], sys.argv[1:])`;

test('a stalled terminal hangs neither wait nor serve', HANGS, async (context) => {
  const under = ['python3', '-c', STALLED_TERMINAL];
  const pod = await server.pod();
  assert.equal((await start(context, pod, ['wait', '--output', 'text'], { under }).done).code, 0);

  const sidecar = start(context, pod, ['serve'], { under });
  await eventually(async () => (await fetch('http://127.0.0.1:9740/readyz')).ok);
  sidecar.child.kill('SIGTERM');
  assert.equal((await sidecar.done).code, 0);

  const message = pod.unmount().write('termination', '');
  assert.equal((await start(context, pod, ['wait', '--termination-log', message], { under }).done).code, 1);
  assert.match(readFileSync(message, 'utf8'), /token-not-mounted/);
});
