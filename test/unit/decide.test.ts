import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fault } from '../../src/diagnosis/fault.ts';
import { decide } from '../../src/tools/inspect/decide.ts';

const found = (severity, code, basis, more = {}) => ({
  severity,
  fault: fault(code, [`evidence of ${code}`], { basis }),
  ...more,
});
const pod = (candidates = [], more = {}) => ({ candidates, unread: [], ...more });

const CRASHING = found('doubt', 'pod-not-running', 'held');
const PROXY = found('warning', 'proxy-not-bypassed', 'held', { explains: ['connection-refused'] });
const REFUSED = found('failure', 'connection-refused', 'said', { symptomOf: ['connection-refused'] });
const NODE = found('explanation', 'connection-refused', 'held');
const LOG_UNREAD = { unread: 'a log', isLog: true };

const CASES = {
  'nothing found': [[pod()], 'no-fault-found'],
  'a warning alone': [[pod([PROXY])], 'no-fault-found proxy-not-bypassed'],
  'success from inside': [[pod([], { worksInside: true })], 'verified'],
  'success in one pod, while another crashes': [
    [pod([], { worksInside: true }), pod([CRASHING])],
    'undetermined pod-not-running',
  ],
  'no use for the API, even in a crash': [[pod([CRASHING], { excluded: 'no token' })], 'excluded'],
  'one pod excluded, and one not': [[pod([], { excluded: 'no token' }), pod()], 'no-fault-found'],
  'an unread log': [[pod([], { unread: [LOG_UNREAD] })], 'undetermined'],
  'an unread log of an excluded pod': [
    [pod([], { unread: [LOG_UNREAD], excluded: 'no token' })],
    'undetermined',
  ],
  'an unread answer': [[pod([], { unread: [{ unread: 'a review', isEssential: true }] })], 'undetermined'],
  'an unread side check': [[pod([], { unread: [{ unread: 'the nodes' }] })], 'no-fault-found'],
  'a cause beside a crash and an unread log': [
    [pod([CRASHING, REFUSED], { unread: [LOG_UNREAD] })],
    'failing connection-refused',
  ],
  'causes that were said, held and tried': [
    [pod([REFUSED, found('failure', 'account-missing', 'held'), found('failure', 'ca-mismatch', 'tried')])],
    'failing ca-mismatch account-missing connection-refused',
  ],
  'a warning that explains a symptom': [[pod([REFUSED, PROXY])], 'failing proxy-not-bypassed'],
  'an explanation with nothing to explain': [[pod([NODE])], 'no-fault-found'],
  'a symptom in one pod, and its possible cause in another': [
    [pod([REFUSED]), pod([PROXY])],
    'failing connection-refused proxy-not-bypassed',
  ],
  'the same cause in two pods': [[pod([REFUSED]), pod([REFUSED])], 'failing connection-refused'],
};

for (const [title, [pods, expected]] of Object.entries(CASES))
  test(`the verdict for ${title}`, () => {
    const { verdict, failures, warnings } = decide(pods);
    assert.equal([verdict, ...[...failures, ...warnings].map(({ code }) => code)].join(' '), expected);
  });

test('a symptom becomes evidence for its cause', () => {
  const [cause] = decide([pod([REFUSED, PROXY])]).failures;
  assert.deepEqual(cause.evidence, ['evidence of proxy-not-bypassed', 'evidence of connection-refused']);
});

test('a cause in only some pods names them', () => {
  const [cause] = decide([pod([], { name: 'web-0' }), pod([REFUSED], { name: 'web-1' })]).failures;
  assert.match(cause.evidence.at(-1), /web-1, but not in web-0/);
});
