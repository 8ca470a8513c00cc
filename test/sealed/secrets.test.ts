import '../support/sealed.ts';

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { assertNoCanary, CANARIES, PASSWORD, TOKEN } from '../support/canary.ts';
import { base64 } from '../support/pki.ts';
import { eventually } from '../support/run.ts';
import { kubeconfig } from '../support/scenario.ts';
import { listen } from '../support/servers.ts';
import { answer, startStandIn, status } from '../support/stand-in.ts';

// The whole program, with a canary in it, and every output read. The servers here repeat what they are sent.

const server = await startStandIn({
  intercept: ({ headers }, response) =>
    answer(
      response,
      500,
      status(500, `got ${headers.authorization}, that is ${headers.authorization?.split(' ')[1]}`),
    ),
});
const proxy = await listen(
  createServer(({ headers }, response) => {
    const login = headers['proxy-authorization'].split(' ')[1];
    response.writeHead(502).end(`Proxy-Authorization: Basic ${login}; ${login} is ${atob(login)}`);
  }),
);
const cluster = {
  server: `https://127.0.0.1:${server.port}`,
  'certificate-authority-data': base64(server.ca.cert),
};

const configured = (content) => (pod) => ({ KUBECONFIG: pod.write('config', content) });
const plugin = (script, fields) => (pod) => {
  const command = pod.write('plugin', `#!/bin/sh\n${script}\necho please log in >&2; exit 1\n`, 0o755);
  const exec = { apiVersion: 'client.authentication.k8s.io/v1beta1', command, ...fields };
  return { ...configured(kubeconfig(cluster, { exec }))(pod), INHERITED: PASSWORD };
};

/** Each mistake, with the words that must still come through. */
const MISTAKES = {
  'a kubeconfig in KUBECONFIG': [
    /holds a kubeconfig/,
    (pod) => pod.unmount() && { KUBECONFIG: CANARIES['kubeconfig in YAML'] },
  ],
  'a token in tokenFile': [/names no file/, configured(kubeconfig(cluster, { tokenFile: TOKEN }))],
  'a password that YAML reads as an alias': [
    /alias/,
    configured(`users:\n- user:\n    password: *${PASSWORD}\n`),
  ],
  'a plugin that repeats all it has': [
    /please log in/,
    plugin(
      `echo "$INHERITED $*" >&2; echo "> Authorization: Bearer ${TOKEN}" >&2; set -x; : "$INHERITED" ${TOKEN}; set +x`,
      {
        args: ['-p', CANARIES.key.split('\n')[3]],
      },
    ),
  ],
  'a server that repeats a token': [/got Bearer/, configured(kubeconfig(cluster, { token: TOKEN }))],
  'a proxy that repeats its login': [
    /Proxy-Authorization: Basic/,
    configured(
      kubeconfig({
        server: 'http://127.0.0.1:1',
        'proxy-url': `http://jo:${PASSWORD}@127.0.0.1:${proxy.port}`,
      }),
    ),
  ],
};

const printed = ({ stdout, stderr }) => stdout + stderr;

for (const [title, [kept, environment]] of Object.entries(MISTAKES)) {
  test(`no output shows ${title}`, async () => {
    const pod = await server.pod();
    pod.setEnv(environment(pod));
    const client = ['--client', 'kubectl'];
    const message = pod.write('termination-log', '');
    await using sidecar = await pod.serve(client);
    await eventually(() => sidecar.passes());
    const page = async (format) => (await sidecar.get(`/diagnose?format=${format}`)).body;
    const outputs = {
      text: printed(await pod.run(['check', ...client])),
      JSON: printed(await pod.run(['check', '--output', 'json', ...client])),
      "the gate's log": printed(
        await pod.run(['wait', '--timeout', '3s', '--termination-log', message, ...client]),
      ),
      'the termination message': readFileSync(message, 'utf8'),
      inspect: printed(await pod.run(['inspect', 'pod/web'])),
      "the sidecar's page": await page('html'),
      "the sidecar's JSON": await page('json'),
      "the sidecar's log": printed(sidecar.result),
    };
    for (const [where, text] of Object.entries(outputs)) {
      assertNoCanary(text, where);
      assert.match(text, kept, `${where}: ${text}`);
    }
    for (const path of ['/metrics', '/readyz']) assertNoCanary((await sidecar.get(path)).body, path);
  });
}

test('no usage error shows a secret that was given as an argument or a setting', async () => {
  const pod = await server.pod();
  for (const secret of [TOKEN, CANARIES['kubeconfig in YAML']]) {
    for (const args of [
      [secret],
      ['check', secret],
      ...['require', 'require-file', 'request-timeout', 'process', 'service-account-dir'].map((flag) => [
        'check',
        `--${flag}=${secret}`,
      ]),
      ['inject', '--image=kubereach', secret],
      ['inspect', secret],
      ['inspect', '-f', secret],
      ['inspect', 'pod/web', '--kubeconfig', secret],
    ]) {
      const result = await pod.run(args);
      assertNoCanary(printed(result), args.join(' '));
      // Where the secret could be a name or a path, it is looked for, and the answer is a report.
      const { code, stdout, stderr } = result;
      assert.match(`${code} ${stderr || stdout}`, /^2 kubereach: |^1 (.*\n)*✗ /, args.join(' '));
    }
  }
});

test("inject and inspect quote no secret of a manifest, but in inject's copy of it", async () => {
  const pod = await server.pod();
  const env = Object.entries({
    KUBECONFIG: CANARIES['kubeconfig in JSON'],
    KUBE_CONFIG_PATH: CANARIES['kubeconfig in YAML'],
    KUBE_TOKEN: TOKEN,
    HELM_KUBETOKEN: PASSWORD,
    KUBERNETES_AUTH_TOKEN: PASSWORD,
    KUBERNETES_MASTER: `https://jo:${PASSWORD}@127.0.0.1`,
    HTTPS_PROXY: `jo:${PASSWORD}@127.0.0.1:1`,
    DB_PASSWORD: PASSWORD,
  }).map(([name, value]) => ({ name, value }));
  const spec = (more) => ({
    containers: [{ name: 'app', image: 'app', args: [`--token=${PASSWORD}`], ...more }],
  });
  const manifests = [
    ...[{ env }, ...env.map((one) => ({ env: [one] }))].map((more, index) =>
      JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: `web-${index}` }, spec: spec(more) }),
    ),
  ].join('\n---\n');
  for (const text of [manifests, `kind: Pod\nstringData:\n  password: *${PASSWORD}\n`]) {
    const file = pod.write('manifest.yaml', text);
    assertNoCanary((await pod.run(['inject', '--image=kubereach', file])).stderr, 'inject');
    assertNoCanary(printed(await pod.run(['inspect', '-f', file, '--output', 'json'])), 'inspect');
    assertNoCanary(printed(await pod.run(['check', '--require-file', file])), '--require-file');
  }
});
