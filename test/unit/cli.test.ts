import assert from 'node:assert/strict';
import { test } from 'node:test';
import { VERSION } from '../../src/lib/version.ts';
import { commands, kubereach } from '../support/run.ts';

test('--version and --help', async () => {
  assert.equal((await kubereach(['--version'])).stdout, `kubereach ${VERSION}\n`);
  for (const command of [[], ...(await commands()).map((name) => [name])]) {
    const { code, stdout } = await kubereach([...command, '--help']);
    assert.equal(code, 0);
    assert.match(stdout, /^Usage: kubereach[\s\S]*Examples:\n {2}\w/);
  }
});

for (const [args, env, complaint] of [
  [['chek'], {}, /unknown command "chek"; the commands are wait, /],
  [['x7Kq2mZp9Lw4Rt8Vb3Nc'], {}, /unknown command "(?!x7Kq)/],
  [['check', '--timeout', '5'], {}, /unknown option --timeout; the options are --output, /],
  [['check', '--output', 'yaml'], {}, /--output is "yaml", but must be one of text, json/],
  [['check', '--request-timeout', '0'], {}, /--request-timeout is "0", but must be a duration above 0/],
  [['check', '--request-timeout', '--output=json'], {}, /--request-timeout needs a value/],
  [
    ['check'],
    { KUBEREACH_REQUEST_TIMEOUT: '5 seconds' },
    /KUBEREACH_REQUEST_TIMEOUT is "5 seconds", but must be .* 1m30s/,
  ],
  [['check', '--require', 'configmaps list'], {}, /--require is "configmaps list", but must be 'VERB/],
  [['check', '--require', 'get', 'pods'], {}, /--require is "get"/],
  [['check', '--require-file', '/no/such/file'], {}, /\/no\/such\/file does not exist/],
  [['check', '--require-file', '/dev/zero'], {}, /larger than the limit of 32 MiB/],
  [['check', '--client', 'curl'], {}, /one of any, client-go, in-cluster, kubectl, /],
  [['check', '--', '--as=jo'], {}, /name it with --client/],
  [['check', '--output', '\x1b[2J'], {}, /"\\u001b\[2J"/],
  [['wait'], { KUBEREACH_TRY: 'maybe' }, /KUBEREACH_TRY is "maybe", but must be true or false/],
  [['wait', '--restart-policy', 'never'], {}, /must be one of Always, OnFailure, Never/],
  [['release', 'web'], {}, /takes no argument/],
  [['serve', '--listen', 'http://:80'], {}, /--listen is .* such as :9740/],
  [['serve', '--failure-threshold', '0'], {}, /a whole number from 1/],
  [['inspect'], {}, /takes KIND\/NAME or -f FILE/],
  [['inspect', 'service/web'], {}, /KIND is one of pod, /],
  [['explain', 'the printer is on fire'], {}, /neither a cause code nor an error/],
]) {
  test(`exits 2 with one line: ${JSON.stringify({ args, env })}`, async () => {
    const { code, stdout, stderr } = await kubereach(args, { env });
    assert.deepEqual([code, stdout], [2, '']);
    assert.match(stderr, /^kubereach: [^\n]+\n$/);
    assert.match(stderr, complaint);
  });
}

test('a flag beats its variable, and an empty variable is no setting', async () => {
  assert.match(
    (await kubereach(['check'], { env: { KUBEREACH_OUTPUT: 'json', KUBEREACH_CLIENT: '' } })).stdout,
    /^\{/,
  );
  assert.match(
    (await kubereach(['check', '-o', 'text'], { env: { KUBEREACH_OUTPUT: 'junk' } })).stdout,
    /^✗/,
  );
});
