import '../support/sealed.ts';

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startApiserver } from '../support/apiserver.ts';
import { base64 } from '../support/pki.ts';
import { assertCause, assertHealthy, kubeconfig } from '../support/scenario.ts';
import { helmRelease } from './real-clients.ts';

const server = await startApiserver();
const cluster = { server: server.url, 'certificate-authority-data': base64(server.ca.cert) };

for (const client of ['terraform-helm', 'terraform-helm-v2', 'terraform-helm-v1']) {
  test(`${client}: a helm_release whose kubeconfig is absent when the provider starts`, async () => {
    const pod = await server.pod();
    const path = `${pod.home}/made-later`;
    pod.setEnv({ KUBE_CONFIG_PATH: path, KUBE_CONFIG: path, KUBE_HOST: server.url });
    const apply = [...(await helmRelease(client)), 'apply', '-auto-approve', '-no-color'];

    const failed = await pod.exec(apply);
    assert.match(failed.stderr.replace(/\s+/g, ' '), /cluster unreachable: stat \S+made-later: no such file/);
    const report = await pod.check(['--client', client]);
    assertCause(report, 'client-config-invalid/missing-file', /made-later does not exist/);
    assert.match(report.cause.fix[0], /made-later before the client starts/);

    pod.write('made-later', kubeconfig(cluster, { token: server.adminToken }));
    const fixed = await pod.exec(apply);
    assert.equal(fixed.code, 0, fixed.stderr);
    assertHealthy(await pod.check(['--client', client]));
  });
}
