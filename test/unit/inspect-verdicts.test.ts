// From a pod's status and log to its workload's verdict, with no apiserver.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { inspectPair } from '../../src/tools/inspect/inspection.ts';
import { account, cluster, grant } from '../support/analyzed.ts';
import { ago, CRASHING, READY, written } from '../support/kubelet.ts';
import { object, podSpec, policy } from '../support/manifests.ts';

const MOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const TOKEN = {
  name: 'kube-api-access-abcde',
  projected: {
    sources: [{ serviceAccountToken: { path: 'token' } }, { configMap: { name: 'kube-root-ca.crt' } }],
  },
};

/** Inspects a workload. Each pod is given as its container's status, with its `log` or the HTTP status for that. */
function inspectPods(
  states,
  {
    kind = 'StatefulSet',
    env = {},
    objects = [],
    unread = [],
    forbidden = [],
    hasToken = true,
    isNamed = true,
    controller = undefined,
    jobs = [],
    sidecar = undefined,
  } = {},
) {
  const container = {
    volumeMounts: hasToken ? [{ name: TOKEN.name, mountPath: MOUNT }] : [],
    env: Object.entries(env).map(([name, value]) => (value.valueFrom ? { name, ...value } : { name, value })),
  };
  const pods = states.map(({ log: _log, previous: _previous, phase = 'Running', ...status }, index) => {
    const spec = podSpec(container, {
      serviceAccountName: 'web',
      nodeName: 'node',
      volumes: hasToken ? [TOKEN] : [],
      automountServiceAccountToken: hasToken,
      restartPolicy: kind === 'StatefulSet' ? 'Always' : 'Never',
    });
    const containerStatuses = [{ name: 'app', ...status }];
    if (sidecar) {
      spec.containers.push({ ...container, name: 'kubereach', ...sidecar.spec });
      containerStatuses.push({ ...READY, name: 'kubereach' });
    }
    return object(
      'v1',
      'Pod',
      `web-${index}`,
      { spec, status: { phase, containerStatuses } },
      { namespace: 'shop', uid: `${index}`, labels: { 'controller-revision-hash': 'first' } },
    );
  });
  const get = async (path) => {
    const state = path.includes('container=kubereach') ? sidecar : states[/web-(\d+)/.exec(path)[1]];
    const log = (path.includes('previous=') && state.previous) || state.log || '';
    return typeof log === 'number'
      ? { status: log, headers: {}, body: '' }
      : { status: 200, headers: {}, body: log };
  };
  const { source, fields } = cluster([account('web'), ...grant('web', 'web'), ...objects], { forbidden });
  const review = () => ({ unread: 'you may not create access reviews' });
  const owner = { kind, namespace: 'shop', name: 'web', pods, jobs, controller };
  const inspection = {
    source,
    cluster: { ...fields.cluster, review, certificates: [], server: 'https://cluster.test:6443' },
    connection: { api: { get }, kubeletTimeouts: new Map() },
    settings: { logs: 'all', require: [] },
    requirements: [],
    inputs: [],
    isNamed,
  };
  return inspectPair({ before: owner, after: owner }, inspection, unread);
}

const logged = (line, ...secondsAgo) => secondsAgo.map((seconds) => written(line, seconds)).join('');
const repeating = (line) => ({ ...READY, log: logged(line, 180, 135, 90, 45, 1) });
const waiting = (reason) => ({
  phase: 'Pending',
  ready: false,
  restartCount: 0,
  state: { waiting: { reason } },
});
const ended = (exitCode, log) => ({
  phase: exitCode ? 'Failed' : 'Succeeded',
  ready: false,
  restartCount: 0,
  state: { terminated: { exitCode, startedAt: ago(3700), finishedAt: ago(3600) } },
  log: written(log, 3601),
});

const restarted = (lastRunSeconds, uptimeSeconds) => ({
  ready: true,
  restartCount: 5,
  state: { running: { startedAt: ago(uptimeSeconds) } },
  lastState: { terminated: { exitCode: 1, startedAt: ago(600 + lastRunSeconds), finishedAt: ago(600) } },
});

const crashedAfter = (error, seconds, lastLine = 'FATAL: no database') => ({
  ...CRASHING,
  lastState: { terminated: { exitCode: 1, finishedAt: ago(60) } },
  log: written(error, 60 + seconds) + written('something else\n'.repeat(30) + lastLine, 60),
});

const watchFailed = (why, port = 443) =>
  `E0102 reflector.go:150] Failed to watch *v1.Pod: Get "https://10.96.0.1:${port}/api/v1/pods": ${why}`;
const TIMEOUT = watchFailed('dial tcp 10.96.0.1:443: i/o timeout');
const UNKNOWN_CA = watchFailed(
  'tls: failed to verify certificate: x509: certificate signed by unknown authority',
);
const BARE_403 = 'kubernetes.client.exceptions.ApiException: (403) Reason: Forbidden';
const DEAD_PROXY = `${watchFailed('proxyconnect tcp: dial tcp 192.0.2.99:3128: connect: connection refused')}
The connection to the server 10.96.0.1:443 was refused - did you specify the right host or port?`;
const DENIED =
  'secrets is forbidden: User "system:serviceaccount:shop:web" cannot list resource "secrets" in API group "" in the namespace "shop"';
const UNKNOWN_WORDS = '[error] the Kubernetes API gave the inventory a cold shoulder';
const OTHER_WORDS = 'ERROR the sync with the apiserver gave up';
const ROUTINE_ERRORS = [
  'error: no matches for kind "Widget" in version "example.com/v1"',
  'error: pods "job" is forbidden: exceeded quota: compute, requested: pods=1, used: pods=4, limited: pods=4',
  'error: admission webhook "policy.example.com" denied the request: no owner label',
];
const PROXIED = { env: { HTTPS_PROXY: 'http://192.0.2.99:3128' } };
const sidecarThat = (line, spec) => ({ spec, log: written(JSON.stringify(line), 600) });
const WORKS = { level: 'info', identity: 'system:serviceaccount:shop:web' };
const HAS_NO_TOKEN = { level: 'error', cause: 'token-not-mounted', facts: {} };
const BYPASSED = { HTTPS_PROXY: 'http://192.0.2.99:3128', NO_PROXY: '10.96.0.1' };
const PROXY_IN_SECRET = {
  HTTPS_PROXY: { valueFrom: { secretKeyRef: { name: 'proxy', key: 'url' } } },
  NO_PROXY: '10.96.0.1',
};
const quota = (hard, used) => object('v1', 'ResourceQuota', 'compute', { status: { hard, used } });
const webhook = (service) => [
  object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'policy', {
    webhooks: [
      { name: 'policy.example.com', clientConfig: { service: { name: 'hook', namespace: 'shop' } } },
    ],
  }),
  object('v1', 'Service', 'hook', { spec: service }),
];
const WEBHOOK_FAILED =
  'error: Internal error occurred: failed calling webhook "policy.example.com": failed to call webhook: Post "https://hook.shop.svc:443/": context deadline exceeded';
const FAILED_MOUNT = object('v1', 'Event', 'mount', {
  involvedObject: { kind: 'Pod', uid: '0' },
  type: 'Warning',
  reason: 'FailedMount',
  message: 'secret "tls" not found',
});

const FAILED_PROBE = { ...FAILED_MOUNT, reason: 'Unhealthy', message: 'Liveness probe failed: no answer' };
const NO_SERVICE = { forbidden: ['Service', 'EndpointSlice'] };

const template = { spec: podSpec({}, { serviceAccountName: 'web' }) };
const job = (status) =>
  object(
    'batch/v1',
    'Job',
    'web',
    { spec: { template }, status },
    { namespace: 'shop', creationTimestamp: ago(600) },
  );
const FAILED_JOB = job({ conditions: [{ type: 'Failed', status: 'True', reason: 'BackoffLimitExceeded' }] });
const cronJob = (status, ...jobs) => ({
  kind: 'CronJob',
  controller: object(
    'batch/v1',
    'CronJob',
    'web',
    { spec: { jobTemplate: { spec: { template } } }, status },
    { namespace: 'shop' },
  ),
  jobs,
});
const RECURRING = {
  "client-go's bare 401": 'E0104 10:00:00.000000 1 quota.go:408] failed to discover resources: Unauthorized',
  "fabric8's denied watch":
    'WARN WatchConnectionManager:125 - Exec Failure: HTTP 403, Status: 403 - Forbidden',
  "Calico's 401":
    '[ERROR][1] client.go 261: Error getting cluster information error=connection is unauthorized: Unauthorized',
  'a lease that is not renewed, at the level info':
    'I0104 10:00:00.000000 1 leaderelection.go:283] failed to renew lease shop/web: timed out waiting for the condition',
  "fabric8's watch, at the level info":
    'INFO AbstractWatchManager:447 - Unknown Watch error received 8 times\njava.net.ConnectException',
  'an error whose cause the pod spec rules out': `open ${MOUNT}/token: no such file or directory`,
  'unknown words, at the level info': '[info] Failed to get nodes from k8s - 403',
  "an older kube-rs's list": 'WARN reconcile failed: InitialListFailed { source: HyperError(Connect) }',
  'an error in a field':
    'WARN agent::kubernetes::reflector: Retrying. error=InitialListFailed(Service(Closed))',
  'an input for Events':
    '[error] [input:kubernetes_events:kubernetes_events.0] upstream connection initialization error',
  "the Service's name in a tuple":
    '[info] Failed to get nodes - {to_address,{"kubernetes.default.svc",443}},nxdomain',
};

const CASES = {
  ...Object.fromEntries(
    Object.entries(RECURRING).map(([title, line]) => [
      title,
      [[repeating(line)], /^(failing|undetermined) /],
    ]),
  ),
  "another service's bare 401": [
    [repeating('E0104 10:00:00.000000 1 sync.go:4] login to vault: Unauthorized')],
    'no-fault-found',
  ],
  "another pod's error, which a log shipper prints": [
    [repeating(JSON.stringify({ stream: 'stderr', log: TIMEOUT }))],
    'no-fault-found',
  ],
  'one denial at the level WARN': [
    [{ ...READY, log: logged(`WARN no OpenShift: ${DENIED}`, 30) }],
    'no-fault-found permission-denied',
  ],
  'the same, if it recurs': [[repeating(`WARN no OpenShift: ${DENIED}`)], 'failing permission-denied'],
  'a failed Job whose pod is gone': [
    [],
    'undetermined pod-not-running',
    /BackoffLimitExceeded/,
    { kind: 'Job', controller: FAILED_JOB },
  ],
  'a Job that succeeded, whose pod is gone': [
    [],
    'no-fault-found',
    undefined,
    { kind: 'Job', controller: job({ completionTime: ago(500) }) },
  ],
  'a CronJob whose last Job failed': [
    [],
    'undetermined pod-not-running',
    /BackoffLimitExceeded/,
    cronJob({ lastScheduleTime: ago(600) }, FAILED_JOB),
  ],
  'a CronJob that keeps no failed Job': [
    [],
    'undetermined pod-not-running',
    /did not succeed/,
    cronJob({ lastScheduleTime: ago(60), lastSuccessfulTime: ago(3600) }),
  ],
  'a CronJob that has succeeded since a failure': [
    [],
    'no-fault-found',
    undefined,
    cronJob({ lastScheduleTime: ago(60), lastSuccessfulTime: ago(50) }, FAILED_JOB),
  ],
  'a CronJob whose first run has just begun': [
    [],
    'no-fault-found',
    undefined,
    cronJob({ lastScheduleTime: ago(1), active: [{ name: 'web' }] }),
  ],
  'a pod that has run for two minutes, after crashes within seconds': [[restarted(2, 120)], 'no-fault-found'],
  'a pod that has run for two minutes, after crashes within three': [
    [restarted(180, 120)],
    'undetermined pod-not-running',
  ],
  'a pod that has run for seconds, after crashes': [[restarted(2, 20)], 'undetermined pod-not-running'],
  'an error behind text that is not ASCII': [
    [repeating(`${'注文を処理しました\n'.repeat(30)}${TIMEOUT}`)],
    'failing connection-timeout',
  ],
  'a sidecar that works': [[READY], 'verified', undefined, { env: BYPASSED, sidecar: sidecarThat(WORKS) }],
  "a sidecar that works without the workload's proxy": [
    [READY],
    'no-fault-found',
    undefined,
    { env: BYPASSED, sidecar: sidecarThat(WORKS, { env: [] }) },
  ],
  "a sidecar that works without the workload's proxy, which a Secret names": [
    [READY],
    'no-fault-found',
    undefined,
    {
      env: PROXY_IN_SECRET,
      sidecar: sidecarThat(WORKS, { env: [{ name: 'NO_PROXY', value: '10.96.0.1' }] }),
    },
  ],
  'a sidecar that has that proxy too': [
    [READY],
    'verified',
    undefined,
    { env: PROXY_IN_SECRET, sidecar: sidecarThat(WORKS) },
  ],
  "a sidecar that works without the workload's proxy, beside the workload's timeouts from before it": [
    [repeating(TIMEOUT)],
    'failing connection-timeout',
    undefined,
    { env: BYPASSED, sidecar: { spec: { env: [] }, log: written(JSON.stringify(WORKS)) } },
  ],
  'a sidecar that fails': [
    [READY],
    'failing token-not-mounted',
    undefined,
    { sidecar: sidecarThat(HAS_NO_TOKEN) },
  ],
  'a sidecar that alone has no token': [
    [READY],
    'undetermined token-not-mounted',
    /differs from app in its token/,
    { sidecar: sidecarThat(HAS_NO_TOKEN, { volumeMounts: [] }) },
  ],
  'a quota with room again, which forbids something else outright': [
    [{ ...READY, log: logged(ROUTINE_ERRORS[1], 30) }],
    'no-fault-found quota-exhausted',
    /not used up/,
    {
      objects: [
        quota({ pods: '4', 'services.loadbalancers': '0' }, { pods: '1', 'services.loadbalancers': '0' }),
      ],
    },
  ],
  'a webhook whose Service has no endpoint': [
    [repeating(WEBHOOK_FAILED)],
    'failing webhook-failed',
    /no ready endpoint/,
    { objects: webhook({}) },
  ],
  'a webhook behind an ExternalName, which never has one': [
    [repeating(WEBHOOK_FAILED)],
    'failing webhook-failed',
    /^(?!.*no ready endpoint)/s,
    { objects: webhook({ type: 'ExternalName' }) },
  ],
  "a Kubernetes client's timeouts to a host that ends like a source file": [
    [repeating('E0102 reflector.go:150] Failed to watch *v1.Pod: dial tcp api.staging.go:6443: i/o timeout')],
    'no-fault-found',
  ],
  'a pod that is unready, a month after a crash on an API error': [
    [
      {
        ...restarted(2, 30 * 86_400),
        ready: false,
        lastState: { terminated: { exitCode: 1, finishedAt: ago(30 * 86_400) } },
        previous: written(TIMEOUT, 30 * 86_400),
      },
    ],
    'undetermined pod-not-running',
  ],
  'an unknown CA just now': [[{ ...READY, log: logged(UNKNOWN_CA, 10) }], 'failing ca-mismatch'],
  'an unknown CA once, four minutes ago': [
    [{ ...READY, log: logged(UNKNOWN_CA, 240) }],
    'no-fault-found ca-mismatch',
  ],
  'a bare 403 that recurs, long after a denial that named its permission': [
    [{ ...READY, log: logged(DENIED, 3000) + repeating(BARE_403).log }],
    /^(failing|undetermined) /,
  ],
  'a crash just after a denial, with a long usage text': [
    [crashedAfter(DENIED, 0)],
    'failing permission-denied',
  ],
  'a crash after a denial and other work': [
    [crashedAfter(DENIED, 5)],
    'undetermined pod-not-running permission-denied',
  ],
  'a crash after an unknown CA and other work': [
    [crashedAfter(UNKNOWN_CA.replace(/.*(?=Get)/, 'error: '), 5)],
    'undetermined pod-not-running ca-mismatch',
  ],
  'a strict client that keeps refusing the CA': [
    [
      repeating(
        "MaxRetryError: HTTPSConnectionPool(host='10.96.0.1', port=443): Max retries exceeded with url: /api/v1/pods (Caused by SSLError(SSLCertVerificationError(1, '[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: Missing Authority Key Identifier')))",
      ),
    ],
    'failing ca-not-strict',
  ],
  "a kubeconfig that names the pod's own loopback": [
    [
      repeating(
        'E0102 memcache.go:265] Get "https://127.0.0.1:41234/api?timeout=32s": dial tcp 127.0.0.1:41234: connect: connection refused',
      ),
    ],
    'failing client-diverges',
    /KUBECONFIG.*41234/s,
    { env: { KUBECONFIG: '/k/config' } },
  ],
  'a kubeconfig, beside timeouts to the Service': [
    [repeating(TIMEOUT)],
    'failing connection-timeout client-diverges',
    undefined,
    { env: { KUBECONFIG: '/k/config' } },
  ],
  'a crash after a denial and a slow shutdown': [
    [crashedAfter(DENIED, 5, 'INFO stopped')],
    'failing permission-denied',
  ],
  'the next run of a loop that gets past a denial': [
    [
      {
        ...crashedAfter(DENIED, 5),
        state: { running: { startedAt: ago(3) } },
        previous: crashedAfter(DENIED, 5).log,
        log: written(DENIED, 2),
      },
    ],
    'undetermined pod-not-running permission-denied',
  ],
  'a sidecar that finds that some clients would fail': [
    [READY],
    'no-fault-found some-clients-fail',
    undefined,
    {
      sidecar: {
        log:
          sidecarThat(WORKS).log +
          sidecarThat({ level: 'warn', warning: 'some-clients-fail', facts: {} }).log,
      },
    },
  ],
  'a quiet pod': [[READY], 'no-fault-found'],
  'a crash in unknown words': [
    [{ ...CRASHING, log: written('panic: no cheese') }],
    'undetermined pod-not-running',
    /CrashLoopBackOff/,
  ],
  'a pod that cannot pull its image': [
    [waiting('ImagePullBackOff')],
    'undetermined pod-not-running',
    /ImagePullBackOff/,
  ],
  'a pod that cannot mount a volume': [
    [waiting('ContainerCreating')],
    'undetermined pod-not-running',
    /FailedMount: secret "tls" not found/,
    { objects: [FAILED_MOUNT] },
  ],
  'a pod that stays unready': [[{ ...READY, ready: false }], 'undetermined pod-not-running', /not ready/],
  'one replica of three cut off': [
    [READY, READY, repeating(TIMEOUT)],
    'failing connection-timeout',
    /web-2, but not in web-0, web-1/,
  ],
  'one timeout': [[{ ...READY, log: logged(TIMEOUT, 1) }], 'no-fault-found'],
  'a rate limiter that keeps giving up': [
    [
      repeating(
        'level=error msg="sync failed" err="list jobs: client rate limiter Wait returned an error: context deadline exceeded"',
      ),
    ],
    /^(failing|undetermined) /,
    /rate limiter/,
  ],
  'a watch that keeps ending with 401': [
    [repeating('WARN agent::kubernetes::reflector: watch ended. error=BadStatus { status: 401 }')],
    /^(failing|undetermined) /,
    /401/,
  ],
  'a 403 that names no permission': [
    [repeating('[error] could not read the members from the Kubernetes API: 403')],
    /^(failing|undetermined) /,
    /403/,
  ],
  'unknown words about Kubernetes that recur': [
    [repeating(UNKNOWN_WORDS)],
    'undetermined api-errors-logged',
    /Kubernetes API/,
  ],
  'several unknown errors that recur': [
    [
      {
        ...READY,
        log: [180, 90, 45, 1].map((seconds) => logged(`${UNKNOWN_WORDS}\n${OTHER_WORDS}`, seconds)).join(''),
      },
    ],
    'undetermined api-errors-logged',
    /(?=.*Kubernetes API)(?=.*gave up)/s,
  ],
  'unknown words that recur, behind three newer warnings': [
    [{ ...READY, log: logged(UNKNOWN_WORDS, 180, 135, 90, 45, 5) + logged(ROUTINE_ERRORS.join('\n'), 1) }],
    /^undetermined api-errors-logged/,
  ],
  'the same words, once': [[{ ...READY, log: logged(UNKNOWN_WORDS, 1) }], 'no-fault-found'],
  "another service's errors": [[repeating('error: dial tcp 10.0.3.7:5432: i/o timeout')], 'no-fault-found'],
  "a CronJob's last run, which hid a denial": [
    [ended(0, `ERROR ${DENIED}`)],
    'undetermined permission-denied',
    /secrets/,
    { kind: 'CronJob' },
  ],
  'a dead proxy': [[repeating(DEAD_PROXY)], 'failing proxy-not-bypassed', /proxyconnect/, PROXIED],
  'a Job that ended behind a dead proxy': [
    [ended(1, DEAD_PROXY)],
    'failing proxy-not-bypassed',
    /proxyconnect/,
    { ...PROXIED, kind: 'Job' },
  ],
  'a wrong port': [
    [repeating(watchFailed('dial tcp 10.96.0.1:6443: i/o timeout', 6443))],
    'failing client-diverges',
    /KUBERNETES_SERVICE_PORT to "6443"/,
    { env: { KUBERNETES_SERVICE_PORT: '6443' } },
  ],
  'an optional denial at the level INFO': [
    [repeating(`level=info msg="skipping secrets" reason=${DENIED}`)],
    'no-fault-found permission-denied',
  ],
  'an informer that keeps being denied': [
    [
      repeating(
        `I0102 10:00:00.000000 1 reflector.go:150] Failed to watch *v1.Secret: failed to list *v1.Secret: ${DENIED}`,
      ),
    ],
    'failing permission-denied',
  ],
  'a crash by a liveness probe': [
    [CRASHING],
    'undetermined pod-not-running',
    /Liveness probe failed/,
    { objects: [FAILED_PROBE] },
  ],
  'a container that keeps exiting with 0': [
    [{ ...ended(0, 'bye'), phase: 'Running', restartCount: 4 }],
    'undetermined pod-not-running',
    /exited with 0/,
  ],
  'timeouts, for a user who may not read the Service': [
    [repeating(TIMEOUT)],
    'failing connection-timeout',
    /10\.96\.0\.1:443/,
    NO_SERVICE,
  ],
  'bare timeouts, for that user': [
    [repeating('error: dial tcp 172.20.0.1:443: i/o timeout')],
    'failing connection-timeout',
    /172\.20/,
    NO_SERVICE,
  ],
  "another service's errors, for that user": [
    [repeating('error: dial tcp 10.0.3.7:443: i/o timeout')],
    'no-fault-found',
    undefined,
    NO_SERVICE,
  ],
  'a bound workload with no token, in a sweep': [
    [repeating('error: open /var/run/secrets/kubernetes.io/serviceaccount/token: no such file or directory')],
    'failing token-not-mounted',
    /automountServiceAccountToken/,
    { hasToken: false, isNamed: false },
  ],
  'the same, if it is quiet': [
    [READY],
    'excluded token-not-mounted',
    undefined,
    { hasToken: false, isNamed: false },
  ],
  'counters that are named after errors': [
    [
      repeating('level=info msg=stats server=https://10.96.0.1:443 errors=0 unauthorized=0 forbidden=2'),
      repeating('{"level":"info","host":"https://10.96.0.1:443","forbidden":0,"unauthorized":0}'),
    ],
    'no-fault-found',
  ],
  'a quota that was lowered below its use': [
    [repeating(ROUTINE_ERRORS[1])],
    'failing quota-exhausted',
    /has used all of its pods/,
    {
      objects: [
        object('v1', 'ResourceQuota', 'compute', { status: { hard: { pods: '4' }, used: { pods: '12' } } }),
      ],
    },
  ],
  'an error that is only named at the level debug': [
    [repeating('DEBUG calling https://10.96.0.1:443/api/v1/pods (will retry on connection refused)')],
    'undetermined connection-refused',
  ],
  'an expired watch at the level INFO': [
    [repeating('INFO listing again: ApiException: (410) Reason: Expired: too old resource version: 1 (2)')],
    'no-fault-found watch-expired',
  ],
  "a CronJob's last run, which hid a timeout": [
    [ended(0, TIMEOUT)],
    'undetermined connection-timeout',
    /timeout/,
    { kind: 'CronJob' },
  ],
  'a slow poller that is denied, between two polls': [
    [{ ...READY, log: logged(`ERROR ${DENIED}`, 490, 320, 150) }],
    'failing permission-denied',
  ],
  'a slow poller that times out, between two polls': [
    [{ ...READY, log: logged(TIMEOUT, 440, 290, 140) }],
    'undetermined connection-timeout',
  ],
  'a dead proxy, beside a policy that would block too': [
    [repeating(DEAD_PROXY)],
    'failing proxy-not-bypassed connection-timeout',
    /proxyconnect/,
    { ...PROXIED, objects: [policy('deny', { policyTypes: ['Egress'] })] },
  ],
  "a wrong port in the program, with the Service's name": [
    [repeating('curl: (7) Failed to connect to kubernetes.default.svc port 6443: Connection refused')],
    'failing client-fault',
    /443, and not 6443/,
  ],
  "the same with the Service's address": [
    [repeating(watchFailed('dial tcp 10.96.0.1:6443: i/o timeout', 6443))],
    'failing client-fault',
    /443, and not 6443/,
  ],
  'plain HTTP to the TLS port': [
    [
      repeating(
        "E0102 memcache.go:265] couldn't get current server API group list: the server rejected our request for an unknown reason",
      ),
    ],
    'failing client-config-invalid',
  ],
  'a log that the kubelet does not give': [[{ ...READY, log: 500 }], 'undetermined'],
};

for (const [title, [pods, expected, evidence, options]] of Object.entries(CASES))
  test(`the verdict for ${title}`, async () => {
    const { verdict, failures, warnings } = await inspectPods(pods, options);
    const findings = [...failures, ...warnings];
    const summary = [verdict, ...findings.map(({ code }) => code)].join(' ');
    assert.match(summary, new RegExp(expected.source ?? `^${expected}$`));
    if (evidence) assert.match(findings[0].evidence.join('\n'), evidence);
  });

test('no workload is called fault-free while a pod is not running, or something that was asked went unread', async () => {
  const NOT_RUNNING = [
    CRASHING,
    waiting('ErrImagePull'),
    { ...READY, ready: false },
    ended(1, 'bye'),
    { ...READY, phase: 'Unknown' },
  ];
  const log = fc.constantFrom('', written('served'), written(TIMEOUT), written(DENIED, 3000), 403, 404, 500);
  const pod = fc.tuple(fc.constantFrom(READY, READY, READY, ...NOT_RUNNING), log);
  const holds = async (pods, isUnanswered) => {
    const unread = isUnanswered ? [{ unread: 'the question', isEssential: true }] : [];
    const { verdict } = await inspectPods(
      pods.map(([state, log]) => ({ ...state, log })),
      { unread },
    );
    const isInDoubt = isUnanswered || pods.some(([state, log]) => state !== READY || typeof log === 'number');
    assert.equal(verdict === 'no-fault-found', !isInDoubt);
  };
  const pods = fc.array(pod, { minLength: 1, maxLength: 4 });
  await fc.assert(fc.asyncProperty(pods, fc.constantFrom(false, false, true), holds), {
    seed: 27,
    numRuns: 300,
  });
});

test('a pod that runs as a ServiceAccount which its template no longer names gets no grant', async () => {
  const fixFor = async (serviceAccountName) => {
    const template = { spec: podSpec({}, { serviceAccountName }) };
    const controller = object('apps/v1', 'StatefulSet', 'web', { spec: { template } }, { namespace: 'shop' });
    const { failures } = await inspectPods([{ ...CRASHING, log: written(DENIED) }], { controller });
    return [failures[0].code, failures[0].fix.length > 0];
  };
  assert.deepEqual(await fixFor('web'), ['permission-denied', true]);
  assert.deepEqual(await fixFor('new'), ['permission-denied', false]);
});

test('a pod whose template has dropped the proxy is told to be replaced, unless it is up to date', async () => {
  const isCalledOutdated = async (updateRevision) => {
    const fields = { spec: { template }, status: { updateRevision } };
    const controller = object('apps/v1', 'StatefulSet', 'web', fields, { namespace: 'shop' });
    const { failures } = await inspectPods([repeating(DEAD_PROXY)], { ...PROXIED, controller });
    return failures[0].evidence.some((line) => line.includes('no HTTPS_PROXY'));
  };
  assert.deepEqual([await isCalledOutdated('second'), await isCalledOutdated('first')], [true, false]);
});
