import { REFUSERS, WEBHOOK_URL } from '../../../diagnosis/admission.ts';
import { KUBELET_DENIAL } from '../denials.ts';
import { type ErrorPattern, onObject } from './pattern.ts';

const ETCD_STALLS =
  'etcdserver: (request timed out|leader changed|no leader|too many requests|server stopped)';

const KUBELET_URL = /:10250\/(containerLogs|exec|attach|portForward)\//.source;

/** The apiserver's errors that quote another's. The timeout or bad certificate inside is not the pod's own. */
export const quoting: ErrorPattern[] = [
  { causes: ['webhook-failed/conversion'], own: [/conversion webhook for \S{1,320} Kind=\w{1,63}/] },
  {
    causes: ['webhook-failed'],
    own: [/failed calling (admission )?webhook "[\w.-]{0,253}"?|failed to call webhook: Post/i, WEBHOOK_URL],
    common: [/failed (calling|to call) webhook|AdmissionWebhook" failed to complete/i],
  },
  { causes: ['admission-refused'], own: Object.values(REFUSERS) },
  // The workload called the kubelet itself.
  { causes: ['permission-denied'], own: [KUBELET_DENIAL] },
  // The kubelet is doing its job.
  { causes: [], own: [/unable to upgrade connection: container not found/] },
  {
    causes: ['kubelet-failed/refused'],
    own: [
      /provide credentials \( pods\/log [\w.-]{1,253}\)|unable to upgrade connection: Unauthorized/,
      /\(user=[\w:.-]{1,253}, verb=\w{1,20}, resource=nodes, subresource\S{0,3}=\W?(\w{1,20} )?proxy/,
    ],
  },
  {
    causes: ['kubelet-failed/certificate'],
    own: [new RegExp(`(${KUBELET_URL}|error dialing backend)(?=.{0,600}(x509|tls): )`)],
  },
  {
    causes: ['kubelet-failed'],
    own: [new RegExp(KUBELET_URL), /\( pods\/log [\w.-]{1,253}\)|reach service(?=: .{1,300}:10250\b)/],
  },
  {
    causes: ['port-not-listening', 'port-forward-failed'],
    own: [/error forwarding port(?=.{0,600}(connection refused))/i],
  },
  {
    causes: ['port-forward-failed', 'kubelet-failed'],
    own: [
      /error dialing backend|error forwarding port|unable to do port forwarding|lost connection to pod|error creating (error|forwarding) stream/i,
      /could not find a ready tiller|unable to upgrade connection: pod does not exist/,
    ],
  },
  {
    causes: ['aggregated-api-unavailable'],
    own: [
      /stale GroupVersion discovery|failing or missing response from|FailedDiscoveryCheck/,
      /(server APIs:|resource list for) \S{1,253}: (the server is currently unable|an error on the server|received empty|Got empty)/i,
      // Discovery lists a group that then is not found. controller-runtime asks without the list, so there it is a missing CRD.
      /(server APIs:(?<!group resources: .{1,80})|resource list for) \S{1,253}: the server could not find/,
      /no matches for kind "\w{1,63}" in version "[a-z.]{0,20}metrics\.k8s\.io/,
      /metrics\.k8s\.io\/\w{1,20}: (the server could not|Get(?=.{1,400}(deadline exceeded|request canceled)))|Metrics API not available/,
      /(unable to handle the request|not find the requested resource) \(\w{1,20} (\S{1,253}metrics\.k8s\.io|services https?:)/,
      /unable to handle the request \(\w{1,20} \w{1,63}\.[\w-]{1,63}\.[\w.-]{1,190}(?<!k8s\.io)[ )]/,
    ],
    common: [/available_controller\.go|loading OpenAPI spec for/],
  },
  {
    causes: ['aggregated-api-unavailable/proxied', 'port-forward-failed'],
    own: [/[Ee]rror trying to reach service/],
    vague: true,
  },
  {
    causes: ['storage-full'],
    // The apiserver passes etcd's error on as it is. A line that says more of etcd is about the workload's own.
    own: [/^(?!.*(etcd(?!server: mvcc)|clientv3|kvstore|:2379\b))(?=.*(database space exceeded))/],
    common: [/database space exceeded/],
  },
  {
    causes: ['apiserver-not-ready', 'apiserver-slow'],
    own: [onObject(ETCD_STALLS)],
    common: [new RegExp(ETCD_STALLS)],
  },
  {
    causes: ['apiserver-not-ready'],
    own: [/\[-\]etcd\S{0,20} failed|apiserver (is shutting down|not ready)|storage is \(re\)initializing/],
    common: [
      /not yet ready to handle request|before all known HTTP paths|Error from server: rpc error/,
      /\[-\]\S{1,80} failed|(readyz|healthz) check failed|etcd cluster is unavailable/,
    ],
  },
  {
    causes: ['apiserver-error'],
    // client-go puts a broken watch of its own in these words too.
    own: [
      /an error on the server (?!\("unable to decode an event)(\("|has prevented)|server \(InternalError\): /,
    ],
    common: [/Internal error occurred: /],
  },
];
