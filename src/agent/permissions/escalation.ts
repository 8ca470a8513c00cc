import { type ResourceAttributes, resourceInRule } from '../../kube/rbac.ts';

// The permissions that can lead to more permissions, after Kubernetes' "Role Based Access Control Good Practices".

const ANY = /./;
const WRITE = /^(create|update|patch|delete|deletecollection|\*)$/;
const CHANGE = /^(create|update|patch|\*)$/;

/** A custom resource may share the name of one of Kubernetes' own, but not its power. */
const OWN_GROUP = /^(|\*|apps|batch|extensions|.*\.k8s\.io)$/;

/** Verbs, resources with their subresource, and what they allow. */
const RISKS: [RegExp, RegExp, string][] = [
  [ANY, /^secrets(\/\*)?$/, 'Secrets hold credentials'],
  [CHANGE, /^serviceaccounts\/(token|\*)$/, 'it can get the token of another ServiceAccount'],
  [
    CHANGE,
    /^(pods|replicationcontrollers|deployments|replicasets|statefulsets|daemonsets|jobs|cronjobs)$/,
    'a pod can run as any ServiceAccount, and mount any Secret',
  ],
  [
    ANY,
    /^pods\/(exec|attach|ephemeralcontainers|\*)$|^nodes\/(proxy|\*)$/,
    'it can run commands in other pods',
  ],
  [CHANGE, /^persistentvolumes$/, "a volume can open a node's files"],
  [CHANGE, /^certificatesigningrequests(\/(approval|\*))?$/, 'a certificate can name any user'],
  [WRITE, /^(mutat|validat)ing(webhookconfigurations|admissionpolic\w+)$/, 'admission sees every object'],
  [/^(update|patch|\*)$/, /^namespaces(\/.*)?$/, "a namespace's labels set its Pod Security"],
  [CHANGE, /^(cluster)?role(binding)?s$/, 'it can grant permissions'],
  [ANY, /^pods\/portforward$|^(pods|services)\/proxy$/, 'it can reach other pods past any policy'],
  [
    CHANGE,
    /^(apiservices|customresourcedefinitions|endpoints|endpointslices)$/,
    "others' requests can be sent elsewhere",
  ],
  [CHANGE, /^nodes$/, "a node's labels choose which pods come to it"],
  [/^delete/, /^(namespaces|nodes|customresourcedefinitions)$/, 'everything in it is deleted too'],
  [/^\*$/, /^(users|groups|serviceaccounts|signers)$/, 'it can act as another user'],
];

/** Says how a permission can lead to more permissions, if it can. */
export function riskOf(need: ResourceAttributes): string | undefined {
  if ('path' in need)
    return need.path.includes('*') ? 'a wildcard covers paths that are added later' : undefined;
  const { verb, group } = need;
  if (/^(impersonate|approve$|sign$)/.test(verb)) return 'it can act as another user';
  if (/^(escalate|bind)$/.test(verb)) return 'it can grant permissions that it lacks';
  const what = resourceInRule(need);
  if (!OWN_GROUP.test(group)) return undefined;
  // On EKS, aws-auth there says who is an administrator.
  const reachesKubeSystem = need.namespace === 'kube-system' || need.namespace === '';
  if (what === 'configmaps' && reachesKubeSystem && CHANGE.test(verb))
    return "the cluster's own settings are kept there";
  for (const [verbs, resources, risk] of RISKS) if (verbs.test(verb) && resources.test(what)) return risk;
  return undefined;
}
