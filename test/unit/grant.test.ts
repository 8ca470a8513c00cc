import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { riskOf } from '../../src/agent/permissions/escalation.ts';
import { grantFix } from '../../src/agent/permissions/grant.ts';

const WEB = 'system:serviceaccount:shop:web';

/** Reads `VERB RESOURCE[.GROUP][/SUBRESOURCE] [NAMESPACE]`. */
function need(text) {
  const [verb, what, namespace = ''] = text.split(' ');
  const [type, subresource] = what.split('/');
  const [resource, group = ''] = type.split(/\.(.*)/);
  return { verb, group, resource, subresource, namespace };
}

function fixFor({ asked = [], said = [], user = WEB }) {
  const steps = grantFix(asked.map(need), user, { said: said.map(need) }).map((step) => step.text ?? step);
  const block = steps.find((step) => step.endsWith('EOF')) ?? '';
  const objects = parseAllDocuments(block.split('\n').slice(1, -1).join('\n')).map((one) => one.toJS());
  const rules = objects.flatMap(({ metadata, rules = [] }) =>
    rules.map(({ verbs, resources }) => `${verbs} ${resources} ${metadata.namespace ?? 'everywhere'}`),
  );
  return { text: steps.join('\n'), rules, name: objects[0]?.metadata.name };
}

test('the rights that lead to more rights are told from those that do not', () => {
  const risky = `get secrets, watch secrets.*, create pods, patch deployments.apps, * cronjobs.batch, get pods/exec,
    patch pods/ephemeralcontainers, create persistentvolumes, get nodes/proxy, escalate roles.rbac.authorization.k8s.io,
    bind clusterroles.rbac.authorization.k8s.io, impersonate users, * groups, create serviceaccounts/token,
    update certificatesigningrequests.certificates.k8s.io/approval, approve signers.certificates.k8s.io, patch namespaces,
    delete validatingwebhookconfigurations.admissionregistration.k8s.io, create clusterrolebindings.rbac.authorization.k8s.io`;
  const plain = `list pods, delete pods, get pods/log, patch deployments.apps/scale, list nodes, get nodes/metrics,
    list namespaces, get serviceaccounts, update leases.coordination.k8s.io, create jobs.example.com`;
  const isRisky = (text) => Boolean(riskOf(need(text)));
  assert.deepEqual(
    risky.split(/,\s+/).filter((text) => !isRisky(text)),
    [],
  );
  assert.deepEqual(plain.split(/,\s+/).filter(isRisky), []);
});

test("a workload's words win it no power outside its namespace, and only a caution inside", () => {
  const { text, rules } = fixFor({
    said: [
      'get services',
      'get secrets shop',
      'list secrets',
      'create pods kube-system',
      'impersonate users',
    ],
  });
  assert.deepEqual(rules, ['get services everywhere', 'get secrets shop']);
  assert.match(text, /the workload's own words/);
  assert.match(text, /^Caution, these lead to more rights: get secrets in shop \(/m);
  assert.match(
    text,
    /left out: list,watch secrets cluster-wide .*create pods in kube-system .*impersonate users/,
  );
  assert.match(text, /check --require 'list,watch secrets -A' \\\n +--require 'create pods -n kube-system'/);
  assert.deepEqual(fixFor({ said: ['get secrets shop'], user: 'shop' }).rules, []);
});

test('what is required on purpose is granted as it was asked, with the caution', () => {
  const { text, rules } = fixFor({ asked: ['list secrets'] });
  assert.deepEqual(rules, ['list secrets everywhere']);
  assert.match(text, /^Caution/);
  assert.doesNotMatch(text, /own words|left out/);
});

test('one paste gives an informer its watch, and a stream both of its verbs', () => {
  assert.deepEqual(
    fixFor({ said: ['list pods shop', 'get pods/exec shop'], asked: ['create pods/attach shop'] }).rules,
    ['create,get pods/attach shop', 'list,watch pods shop', 'get,create pods/exec shop'],
  );
});

test("a role's name is its holder's alone, whatever it grants", () => {
  const nameFor = (user, right = 'get nodes') => fixFor({ asked: [right], user }).name;
  assert.equal(nameFor(WEB), nameFor(WEB, 'list pods'));
  const names = [WEB, 'system:serviceaccount:lab:web', 'shop:web', 'a/b', 'a=2fb', 'a%b'].map((user) =>
    nameFor(user),
  );
  assert.equal(new Set(names).size, names.length);
  assert.doesNotMatch(names.join(), /[/%]/);
});

test('a log wins no way into other namespaces by a wider or a quieter right', () => {
  const said = [
    'patch configmaps',
    'update endpoints default',
    'create pods/portforward',
    'get services/proxy',
  ];
  assert.deepEqual(fixFor({ said }).rules, []);
});
