import { test } from 'node:test';
import { assertGolden } from '../support/golden.ts';
import { runInject } from '../support/inject.ts';
import { ROOT } from '../support/run.ts';

const CASES = {
  init: [],
  sidecar: ['--mode', 'sidecar', '--gate-startup', '--interval', '1m'],
  both: ['--mode', 'both', '--require', 'get,update leases', '--image', 'example.test/kubereach:1'],
};

for (const [name, args] of Object.entries(CASES)) {
  test(`the manifests that inject prints: ${name}`, async () => {
    const { stdout } = await runInject([...args, `${ROOT}test/golden/inputs/workloads.yaml`]);
    assertGolden(`inject-${name}.yaml`, stdout);
  });
}
