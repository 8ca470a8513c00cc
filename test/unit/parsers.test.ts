import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { isIP } from 'node:net';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { pickFlags } from '../../src/agent/clients/arguments.ts';
import { isExempt } from '../../src/agent/clients/go/proxy.ts';
import { parseProxy } from '../../src/agent/clients/proxy.ts';
import { serverFromVariables } from '../../src/agent/clients/service-account.ts';
import { parseServer, serverUrl } from '../../src/agent/clients/target.ts';
import { parseClaims } from '../../src/agent/credentials/claims.ts';
import { parseRequirement } from '../../src/agent/permissions/requirement.ts';
import { fault } from '../../src/diagnosis/fault.ts';
import { renderTermination } from '../../src/diagnosis/render/termination.ts';
import { buildReport, emptyDraft } from '../../src/diagnosis/report.ts';
import { isIp } from '../../src/kube/net/address.ts';
import { parseBundle } from '../../src/kube/net/certificates.ts';
import { proxyUrl } from '../../src/kube/net/tunnel.ts';
import { parseEnviron } from '../../src/kube/view/process.ts';
import { printable, shellWord } from '../../src/lib/printable.ts';
import { parseDuration } from '../../src/lib/time.ts';
import { YamlError } from '../../src/lib/yaml/error.ts';
import { parseYaml } from '../../src/lib/yaml/read.ts';
import { separateJsonStream } from '../../src/lib/yaml/skim.ts';
import { authority } from '../support/pki.ts';

fc.configureGlobal({ seed: 9740, numRuns: 300 });
const holds = (title, ...parts) => test(title, () => fc.assert(fc.property(...parts)));

const anything = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom(...'a1 .:/[]-*,=@%$\'"\\\n\x1b') }),
);
const port = fc.integer({ min: 1, max: 65_535 });
const host = fc.oneof(fc.ipV4(), fc.ipV6(), fc.domain());

holds(
  'a duration is the sum of its terms',
  fc.nat(99),
  fc.nat(99),
  fc.nat(999),
  (minutes, seconds, milliseconds) => {
    assert.equal(
      parseDuration(`${minutes}m${seconds}s${milliseconds}ms`),
      minutes * 60_000 + seconds * 1000 + milliseconds,
    );
    assert.equal(parseDuration(`${seconds}.5`), seconds * 1000 + 500);
  },
);

test('what Go would not take is no duration', () => {
  for (const text of ['', '-1s', '1d', '5 s', '1m30', 's', '1.2.3', '1e3', '1sx'])
    assert.equal(parseDuration(text), undefined, text);
});

holds('isIp agrees with Node', fc.oneof(host, anything), (text) => assert.equal(isIp(text), isIP(text) > 0));

holds('any real host and port make a server, and survive its URL', host, port, (name, number) => {
  const server = serverFromVariables(
    { KUBERNETES_SERVICE_HOST: name, KUBERNETES_SERVICE_PORT: String(number) },
    true,
  );
  assert.deepEqual([server.host, server.port], [name, number]);
  assert.equal(
    new URL(serverUrl(parseServer(serverUrl(server), 'http'))).href,
    new URL(serverUrl(server)).href,
  );
});

holds(
  "a proxy's password is kept for use and out of its address",
  fc.string({ minLength: 1 }),
  fc.domain(),
  (password, name) => {
    const proxy = parseProxy(`http://jo:${encodeURIComponent(password)}@${name}:3128`);
    assert.deepEqual([proxy.login.password, proxyUrl(proxy)], [password, `http://${name}:3128`]);
  },
);

holds('adding a host to any NO_PROXY exempts it', anything, host, port, (list, name, number) =>
  assert.ok(isExempt({ host: name, port: number }, `${list},${name}`)),
);
holds('names never exempt an address', fc.array(fc.domain()), fc.ipV4(), (names, ip) =>
  assert.ok(!isExempt({ host: ip, port: 443 }, names.join())),
);

holds(
  'any JSON is a readable claim set or none',
  fc.jsonValue(),
  fc.constantFrom('exp', 'aud', 'sub', 'kubernetes.io'),
  (value, key) => {
    const part = (content) => Buffer.from(JSON.stringify(content)).toString('base64url');
    const claims = parseClaims(`${part({})}.${part({ iss: 'here', [key]: value })}.c2ln`);
    assert.equal(claims.issuer, 'here');
    assert.ok(claims.audiences.every((audience) => typeof audience === 'string'));
  },
);

const { cert } = await authority();
holds(
  'text around certificates changes nothing',
  anything,
  anything,
  fc.boolean(),
  (before, between, crlf) => {
    const pem = `${before}\n${cert}${between}\n${cert}`;
    assert.equal(parseBundle(crlf ? pem.replaceAll('\n', '\r\n') : pem).certificates.length, 2);
  },
);

holds(
  'a requirement reads the same in any spacing and order',
  fc.subarray(['get', 'list', 'watch'], { minLength: 1 }),
  fc.constantFrom(',', ', '),
  fc.constantFrom('-n prod', '-n=prod', '-nprod', '--namespace prod', '--namespace=prod'),
  fc.boolean(),
  (verbs, comma, scope, first) => {
    const rule = `${verbs.join(comma)}  pods/log web`;
    assert.deepEqual(parseRequirement(first ? ` ${scope} ${rule}` : `${rule} ${scope} `), [
      { verbs, resource: 'pods/log', name: 'web', namespace: 'prod' },
    ]);
  },
);

holds(
  "a flag's last value counts, whatever surrounds it",
  fc.array(fc.constantFrom('get', '-o', 'wide', '--all', '--server=old')),
  fc.webUrl(),
  fc.constantFrom('--server ', '--server=', '-s ', '-s', '-s='),
  (noise, url, form) => {
    const args = [...noise, ...(form + url).split(' '), '--', '--server=ignored'];
    assert.equal(pickFlags(args, { valued: ['server'], short: { s: 'server' } }).last('server'), url);
  },
);

holds('of an environment, only what bears on API access is kept', fc.string(), (value) => {
  assert.deepEqual(parseEnviron(`PASSWORD=${value}\0KUBECONFIG=${value}\0junk\0`), { KUBECONFIG: value });
});

holds('no parser throws on anything', anything, (text) => {
  for (const parse of [
    parseDuration,
    parseClaims,
    parseProxy,
    parseRequirement,
    parseBundle,
    parseEnviron,
    separateJsonStream,
  ])
    parse(text);
  parseServer(text, 'https');
  assert.ok(serverFromVariables({ KUBERNETES_SERVICE_HOST: text, KUBERNETES_SERVICE_PORT: text }, true));
  try {
    parseYaml(text);
  } catch (error) {
    assert.ok(error instanceof YamlError);
  }
});

holds('printable text is one bounded line', anything, (text) =>
  assert.match(printable(text.repeat(99)), /^[^\p{Cc}\p{Cf}]{0,600}$/u),
);

test('a shell reads a quoted word back as it was', async () => {
  const words = await fc.sample(fc.string({ minLength: 1 }));
  assert.deepEqual(
    execFileSync('sh', ['-c', `printf '%s\\n' ${words.map(shellWord).join(' ')}`], { encoding: 'utf8' })
      .split('\n')
      .slice(0, -1),
    words,
  );
});

holds(
  'a termination message fits 2 KiB and starts with the cause',
  fc.array(anything.map((text) => text.repeat(40))),
  (evidence) => {
    const message = renderTermination(
      buildReport({ ...emptyDraft(), cause: fault('token-rejected', evidence) }).cause,
    );
    assert.ok(Buffer.byteLength(message) <= 2048 && message.startsWith('token-rejected ('));
  },
);
