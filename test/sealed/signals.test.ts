import '../support/sealed.ts';
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { eventually } from '../support/run.ts';
import { startStandIn } from '../support/stand-in.ts';

// The program is a real PID 1, as in a container: the kernel drops any signal that it has no handler for.

const pod = await (await startStandIn()).pod();
const AS_PID_1 = ['unshare', '--pid', '--fork', '--kill-child', '--mount-proc'];
const NODES = { 'Node 20': `${process.env.TEST_TOOLS}/old-node/bin/node`, 'Node 24': process.execPath };
const HANGS = { timeout: 60_000 };

// Holds Node at the end of its own start-up, before any of our code, until the test has sent its signal.
const [paused, resume] = [pod.write('paused', ''), pod.write('resume', '')];
const pause = pod.write(
  'pause.cjs',
  `const fs = require('node:fs');
   fs.writeFileSync(${JSON.stringify(paused)}, 'yes');
   while (!fs.statSync(${JSON.stringify(resume)}).size) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);`,
);

async function signalledEarly(context, args, signal, node) {
  for (const file of [paused, resume]) writeFileSync(file, '');
  const { child, done } = pod.start(args, {
    node,
    under: [...AS_PID_1, 'env', `NODE_OPTIONS=--require=${pause}`],
  });
  context.after(() => child.kill('SIGKILL'));
  await eventually(() => readFileSync(paused, 'utf8'), { everyMs: 10 });
  const pid = Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8'));
  // An empty file reads as 0, and that would signal our whole process group.
  assert.ok(pid > 0, 'the program ended before the signal');
  process.kill(pid, signal);
  writeFileSync(resume, 'yes');
  const { code, stdout, stderr } = await done;
  assert.equal(stdout + stderr, '');
  return code;
}

for (const [name, node] of Object.entries(NODES)) {
  test(`a signal while ${name} starts ends the sidecar, and starts no workload`, HANGS, async (context) => {
    assert.equal(await signalledEarly(context, ['serve'], 'SIGTERM', node), 0);
    assert.equal(await signalledEarly(context, ['wait'], 'SIGTERM', node), 143);
    assert.equal(await signalledEarly(context, ['check'], 'SIGINT', node), 130);
  });

  test(`with no signal, ${name} runs to its end, even where /proc shows no handlers`, async () => {
    const showingNone = ['sh', '-ec', 'mount --bind /dev/null /proc/1/status; exec "$@"', 'sh'];
    assert.equal((await pod.run(['wait'], { node, under: AS_PID_1 })).code, 0);
    assert.equal((await pod.run(['wait'], { node, under: [...AS_PID_1, ...showingNone] })).code, 0);
  });
}
