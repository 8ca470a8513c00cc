import { type Fault, isFault } from '../../diagnosis/fault.ts';
import type { TlsRules } from '../../kube/net/tls.ts';
import type { With } from '../check.ts';
import type { RunSettings } from '../settings.ts';
import { controllerRuntime } from './controller-runtime.ts';
import { fabric8 } from './fabric8/fabric8.ts';
import { helm, tiller } from './helm.ts';
import { java } from './java.ts';
import { javascript } from './javascript.ts';
import { kubeRs } from './kube-rs.ts';
import { kubectl } from './kubectl.ts';
import { reportPastedKubeconfig } from './misplaced.ts';
import { CLIENT_NAMES, type KnownClient } from './options.ts';
import { python } from './python.ts';
import { inCluster } from './service-account.ts';
import { type Client, predict, type Target } from './target.ts';
import { terraform, terraformHelm, terraformHelmV1, terraformHelmV2, terraformV1 } from './terraform.ts';

export const CLIENTS: Record<KnownClient, Client> = {
  'in-cluster': inCluster,
  kubectl: model(kubectl),
  helm: model(helm),
  tiller: model(tiller, 'lenient'),
  'controller-runtime': model(controllerRuntime),
  terraform: model(terraform),
  'terraform-v1': model(terraformV1, 'lenient'),
  'terraform-helm': model(terraformHelm),
  'terraform-helm-v1': model(terraformHelmV1, 'lenient'),
  'terraform-helm-v2': model(terraformHelmV2, 'lenient'),
  python: model(python),
  javascript: model(javascript, 'node'),
  java: model(java, 'lenient'),
  fabric8: model(fabric8, 'lenient'),
  'kube-rs': model(kubeRs, 'lenient'),
};

/** Completes a client's rules: it reports a pasted kubeconfig, and verifies TLS by `tlsRules` if not as Go does. */
function model(rules: Client, tlsRules?: TlsRules): Client {
  return (input) => {
    const target = reportPastedKubeconfig(rules, input);
    return tlsRules && !isFault(target) ? { tlsRules, ...target } : target;
  };
}

export interface OtherClient {
  client: KnownClient;
  target: Target | Fault;
}

/** What each client that the workload may have would do, except the one that was checked. */
export function otherClients(seen: With<'view'>, settings: RunSettings): OtherClient[] {
  return (seen.possibleClients ?? CLIENT_NAMES)
    .filter((client) => client !== seen.client)
    .map((client) => ({ client, target: predict(client, CLIENTS[client], seen.view, settings).target }));
}
