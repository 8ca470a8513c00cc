import assert from 'node:assert/strict';
import { test } from 'node:test';
import { explanationsOf } from '../../src/tools/explain/explanation.ts';
import { readLogErrors } from '../../src/tools/log-errors/log.ts';
import { readPasted } from '../../src/tools/log-errors/read.ts';
import { OF_OTHERS, PASTED } from '../support/error-lines.ts';
import { kubereach } from '../support/run.ts';

const readError = (text) => readPasted(text)?.reading;
const candidatesFor = (text) => readError(text)?.causes.map(({ code }) => code) ?? [];

for (const [text, first, ...others] of PASTED) {
  test(`explains ${JSON.stringify(text.slice(0, 60))}`, () => {
    const candidates = candidatesFor(text);
    assert.equal(candidates[0], first);
    for (const code of others) assert.ok(candidates.includes(code), `${code} is not among ${candidates}`);
  });
}

test('no fix sets a variable to a placeholder', () => {
  const fixes = PASTED.flatMap(([text]) => explanationsOf(readError(text))).flatMap(({ fix }) => fix);
  assert.deepEqual(
    fixes.filter((step) => /=VALUE/.test(step.text ?? step)),
    [],
  );
});

test('a refusal by a quota is not taken for missing permissions', () => {
  assert.deepEqual(candidatesFor('pods "web" is forbidden: exceeded quota: compute'), ['quota-exhausted']);
});

test('a code gives its page, and a pipe gives the candidates', async () => {
  assert.match(
    (await kubereach(['explain', 'Token-Not-Mounted'])).stdout,
    /^token-not-mounted: [\s\S]*Fix\n {2}Set automount/,
  );
  assert.match(
    (await kubereach(['explain'], { input: 'Unauthorized\r\n' })).stdout,
    /^✗ If this came from the apiserver, the likeliest cause is token-rejected.\n[\s\S]*To tell them apart/,
  );
  assert.match((await kubereach(['explain'])).stdout, /^service-env-missing +The variables/);
});

test('a variant leads to its code, and a refusal to the command that fixes it', async () => {
  assert.match((await kubereach(['explain', 'key-rotated'])).stdout, /^token-rejected: /);
  const refusal =
    'User \\"jo\\" cannot get resource \\"deployments/scale\\" in API group \\"apps\\" in the namespace \\"shop\\"';
  assert.match(
    (await kubereach(['explain', refusal])).stdout,
    /check --require 'get deployments.apps\/scale -n shop'\n$/,
  );
});

const explain = async (text, ...flags) => (await kubereach(['explain', ...flags], { input: text })).stdout;

test('the likeliest cause leads with its fix, and the others get a line each', async () => {
  assert.match(
    await explain('Unauthorized'),
    /^✗ .*\n\ntoken-rejected: .*\n.*\n {2}· Unauthorized\nFix\n[\s\S]*\nLess likely\n {2}token-cached: /,
  );
  assert.match(await explain('leaderelection lost'), /· This error says little by itself/);
});

test('a fix holds the names that the error gave, in text and in JSON', async () => {
  const error = 'failed calling webhook "check.example.com": Post "https://check.policy.svc:443/": EOF';
  assert.match(await explain(error), /endpointslices -n policy -l kubernetes.io\/service-name=check\n/);
  const { candidates } = JSON.parse(
    await explain('is forbidden: exceeded quota: compute', '--output', 'json'),
  );
  assert.deepEqual(Object.keys(candidates[0]), ['code', 'summary', 'about', 'retryable', 'fix']);
  assert.match(candidates[0].fix.at(-1), /^kubectl describe resourcequota compute /);
});

test('an object that a policy turns down is not blamed on permissions', async () => {
  assert.match(
    await explain('pods "web" is forbidden: violates PodSecurity'),
    /^admission-refused: Pod Security/m,
  );
  const { code, stderr } = await kubereach(['explain', 'configmaps "web" already exists']);
  assert.equal(code, 2);
  assert.match(stderr, /the apiserver rejected the object/);
});

test('a refusal to escalate is told from a missing permission', () => {
  const { causes } = readError('is attempting to grant RBAC permissions not currently held');
  assert.deepEqual(causes, [{ code: 'permission-denied', variant: 'escalation' }]);
});

test('pasted denials get one Role, unless the client had no credentials', async () => {
  const denial = (user, verb) =>
    `User "${user}" cannot ${verb} resource "pods" in API group "" in the namespace "shop"\n`;
  const web = 'system:serviceaccount:shop:web';
  const text = await explain(denial(web, 'list') + denial(web, 'watch') + denial(web, 'list'));
  assert.equal(text.match(/^kind: Role$/gm).length, 1);
  assert.match(text, /resources: \["pods"\], verbs: \["list", "watch"\]/);
  assert.match(text, /subjects: \[\{kind: ServiceAccount, name: "web", namespace: "shop"\}\]/);
  assert.doesNotMatch(await explain(denial('system:anonymous', 'list')), /kubectl apply|--require/);
});

test('pasted text reaches no command or terminal as more than a name', async () => {
  const text = await explain(
    `pods "$(id)'" is forbidden: User "a" cannot get resource "pods" in API group "" at the cluster scope
     User "b\x1b]0;\u202e" cannot get path "/x" User "c" cannot get path "/'$(id)'"`,
  );
  assert.match(text, /check --require 'get pods -A'\n$/);
  assert.doesNotMatch(text, /\$\(|[^\P{Cc}\n]|\p{Cf}/u);
});

test("another service's error is not the apiserver's, pasted or logged", async () => {
  for (const line of OF_OTHERS) {
    assert.equal(typeof readPasted(line)?.from, 'object', line);
    assert.deepEqual(readLogErrors(line, ['10.96.0.1:443']), [], line);
  }
  const { code, stdout, stderr } = await kubereach(['explain', 'dial tcp 192.0.2.31:6379: i/o timeout']);
  assert.deepEqual([code, stdout], [2, '']);
  assert.match(stderr, /not from the apiserver, but from 192.0.2.31:6379;/);
});

test('an error is surely from the apiserver only where it shows that', () => {
  for (const [from, line] of [
    ['apiserver', 'dial tcp 172.20.0.1:443: connect: connection refused'],
    ['apiserver', 'Get "https://cp.example.com:6443/.well-known/openid-configuration": EOF'],
    ['apiserver', 'Unable to connect to the server: dial tcp 192.0.2.9:7000: i/o timeout'],
    ['unknown', 'dial tcp 192.168.49.2:8443: connect: no route to host'],
    ['unknown', 'dial tcp 127.0.0.1:41233: connect: connection refused'],
    ['unknown', 'Get "https://prod.example.com/version": net/http: TLS handshake timeout'],
    ['unknown', 'failed to get secret redis-auth: Unauthorized'],
    ['unknown', 'curl: (60) SSL certificate problem\nMore details here: https://curl.se/docs/sslcerts.html'],
  ])
    assert.equal(readPasted(line).from, from, line);
});

test('from one line, the fix for a certificate is a look at it', () => {
  for (const error of [
    'x509: certificate is valid for 10.0.0.1, not 10.96.0.1',
    'x509: certificate has expired or is not yet valid',
    'certificate is not yet valid',
    'x509: certificate specifies an incompatible key usage',
    'certificate verify failed: Missing Authority Key Identifier',
  ]) {
    const [{ fix }] = explanationsOf(readError(`Get "https://10.96.0.1:443/api": ${error}`));
    assert.match(fix[1].text, /^openssl s_client -connect 10.96.0.1:443 /, error);
    assert.doesNotMatch(JSON.stringify(fix), /kubeadm|[Rr]eissue/, error);
  }
});

test('the command that confirms a grant asks only for what was granted', async () => {
  const denial = (resource) =>
    `User "system:serviceaccount:shop:web" cannot list resource "${resource}" in API group "" at the cluster scope\n`;
  assert.match(
    await explain(denial('nodes') + denial('secrets')),
    /check --require 'list,watch nodes -A'\n$/,
  );
});

test('a dash with nothing on standard input is an error', async () => {
  for (const input of ['', '\ufeff \r\n']) {
    const { code, stdout, stderr } = await kubereach(['explain', '-'], { input });
    assert.deepEqual([code, stdout], [2, '']);
    assert.match(stderr, /standard input is empty/);
  }
});

test("a denial that names another namespace's ServiceAccount wins no write there", async () => {
  const denial = (namespace) =>
    `User "system:serviceaccount:${namespace}:web" cannot delete resource "pods" in API group "" in the namespace "${namespace}"\n`;
  assert.match(await explain(denial('shop')), /auth reconcile/);
  assert.doesNotMatch(await explain(denial('shop') + denial('kube-system')), /auth reconcile/);
});
