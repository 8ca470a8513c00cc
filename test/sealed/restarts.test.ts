import '../support/sealed.ts';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { runOptions, runSettings } from '../../src/agent/settings.ts';
import { Waiter } from '../../src/agent/wait/wait.ts';
import { parseInvocation } from '../../src/lib/options/parse.ts';
import { eventually } from '../support/run.ts';
import { answer, startStandIn, status } from '../support/stand-in.ts';

// All the pods here share one /dev/shm, as they do under hostIPC.
execFileSync('mount', ['-t', 'tmpfs', 'tmpfs', '/dev/shm']);
const server = await startStandIn();
const markersOf = (uid) => readdirSync('/dev/shm').filter((name) => name.includes(uid));

/** One start of a container, with a termination log that is mounted from where the kubelet keeps it. */
function containerStart(pod, uid, setup = 'true') {
  const source = pod.write(`pods/${uid}/containers/first/${randomUUID().slice(0, 8)}`, '');
  const script = `mount --bind "$0" ${pod.write('termination-log', '')}; ${setup}; exec "$@"`;
  return { source, under: ['unshare', '--mount', 'sh', '-ec', script, source] };
}

const timeoutAfterRestart = ({ stdout }) => /"timeoutMs":(\d+)/.exec(stdout)?.[1];

test('wait knows a restart from a first start, and removes its marker when the pod starts', async () => {
  const [broken, healthy] = [(await server.pod()).unmount(), await server.pod()];
  const [uid, otherUid] = [randomUUID(), randomUUID()];
  const first = containerStart(broken, uid);
  assert.equal(timeoutAfterRestart(await broken.run(['wait'], first)), undefined);
  assert.equal(
    timeoutAfterRestart(await broken.run(['wait'], first)),
    undefined,
    'again in the same container',
  );
  assert.equal(timeoutAfterRestart(await broken.run(['wait'], containerStart(broken, otherUid))), undefined);
  assert.equal(timeoutAfterRestart(await broken.run(['wait'], containerStart(broken, uid))), '610000');
  assert.equal((await healthy.run(['wait'], containerStart(healthy, uid))).code, 0);
  assert.deepEqual([markersOf(uid).length, markersOf(otherUid).length], [0, 1]);
});

test('in a sandbox that hides the mounts, PID 1 knows that it has been restarted', async () => {
  const pod = (await server.pod()).unmount();
  const under = ['unshare', '--pid', '--fork', '--kill-child', '--mount-proc'];
  assert.equal(timeoutAfterRestart(await pod.run(['wait'], { under })), undefined);
  assert.equal(timeoutAfterRestart(await pod.run(['wait'], { under })), '610000');
});

test('a read-only /dev/shm holds no pod', async () => {
  const pod = await server.pod();
  const { code, stderr } = await pod.run(
    ['wait'],
    containerStart(pod, randomUUID(), 'mount -t tmpfs -o ro tmpfs /dev/shm'),
  );
  assert.deepEqual([code, stderr], [0, '']);
});

test('the annotation releases a held pod after one run of the restarted container', async () => {
  const [pod, uid] = [await server.pod({ token: '' }), randomUUID()];
  assert.equal((await pod.run(['wait', '--timeout', '1ms'], containerStart(pod, uid))).code, 1);
  const released = await pod
    .setEnv({ KUBEREACH_FAIL_OPEN: 'true' })
    .run(['wait', '--log-level', 'debug'], containerStart(pod, uid));
  assert.deepEqual([released.code, released.stdout.match(/"level":"debug"/g).length], [0, 1]);
});

test('the sidecar says whether it has been restarted', async () => {
  const [pod, uid] = [await server.pod(), randomUUID()];
  for (const expected of [false, true]) {
    await using sidecar = await pod.serve([], containerStart(pod, uid));
    assert.equal((await sidecar.diagnose()).restarted, expected);
  }
});

test('release ends the wait in its own container, and in no other', async (context) => {
  const pod = await server.pod({ token: '' });
  const hold = async () => {
    const container = containerStart(pod, randomUUID());
    const waiting = pod.start(['wait', '--timeout', '0', '--termination-log', container.source], container);
    context.after(() => waiting.child.kill('SIGKILL'));
    await eventually(() => waiting.logs().length > 0);
    return { ...waiting, ...container };
  };
  const [held, other] = [await hold(), await hold()];
  assert.match(held.logs()[0].fix.at(-1), /^kubectl exec \S+ -n default -c first -- kubereach release$/);
  assert.equal((await pod.run(['release'])).code, 2);
  assert.equal(
    (await pod.run(['release'], { under: ['nsenter', '--mount', `--target=${held.child.pid}`] })).code,
    0,
  );
  assert.equal((await held.done).code, 0);
  assert.match(readFileSync(held.source, 'utf8'), /token-empty/);
  assert.equal(other.result.code, undefined);
});

/** Runs the waiter in this process, with timeouts that no flag can give it. */
async function waitIn(pod, settings) {
  Object.assign(process.env, pod.env);
  const run = await runSettings(
    'init',
    parseInvocation(runOptions, ['--service-account-dir', pod.mount], {}),
  );
  return new Waiter({ run, restarted: false, onReport: () => {}, ...settings }).wait();
}

test("a pod that cannot restart sits out an outage, but not a cause in the workload's own configuration", async () => {
  const timeouts = { totalMs: 3_600_000, workloadCauseMs: 200 };
  assert.equal((await waitIn(await server.pod({ token: '' }), timeouts)).cause.code, 'token-empty');
  const failing = await startStandIn({ intercept: (_, response) => answer(response, 500, status(500)) });
  const report = waitIn(await failing.pod(), timeouts);
  await sleep(1000);
  failing.intercept = () => false;
  assert.equal((await report).cause, null);
});

test('a restarted container sends no burst of runs', async () => {
  let runs = 0;
  await waitIn(await server.pod({ token: '' }), { totalMs: 1500, restarted: true, onReport: () => runs++ });
  assert.equal(runs, 1);
});
