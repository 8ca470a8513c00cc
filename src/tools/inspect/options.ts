import { requireOptions } from '../../agent/permissions/requirement.ts';
import { runOptions } from '../../agent/settings.ts';
import {
  choice,
  count,
  type Option,
  optional,
  readWith,
  repeatable,
  type Settings,
  text,
  toggle,
  withDefault,
} from '../../lib/options/option.ts';
import { parseSelector, type Selector } from '../manifests/selector.ts';

const selector: Option<Selector> = {
  help: 'check the workloads whose pods have these labels',
  placeholder: 'SELECTOR',
  accepts: "a label selector, such as 'app=web' or 'tier in (front,back),!canary'",
  schema: readWith(parseSelector),
};

export const inspectOptions = {
  namespace: {
    ...optional(text('NAMESPACE', "with no name, check all its workloads; by default, the context's")),
    short: 'n',
  },
  allNamespaces: { ...toggle('check every workload of the cluster'), short: 'A' },
  selector: { ...optional(selector), short: 'l' },
  with: repeatable(text('FILE', 'check as if these manifests were applied; repeatable')),
  without: repeatable(text('FILE', 'check as if these objects were deleted, before --with; repeatable')),
  context: optional(text('NAME', "the kubeconfig's context to use")),
  kubeconfig: optional(text('FILE', 'the kubeconfig to use')),
  kuberc: optional(text('FILE', "kubectl's preferences, for their policy on credential plugins")),
  container: {
    ...optional(text('NAME', "the container to check; by default, the pod's main one")),
    short: 'c',
  },
  ...requireOptions,
  logs: withDefault('all', choice(['all', 'unready', 'none'], 'whose logs are read')),
  verbose: { ...toggle('also print what was excluded or skipped, and explain every warning'), short: 'v' },
  inside: toggle('also run the checks where the pod is, in an ephemeral container or a short-lived Job'),
  image: optional(text('IMAGE', "with --inside: kubereach's image")),
  port: optional(count('try a port-forward to this port of the pod', 65_535)),
  requestTimeout: { ...runOptions.requestTimeout, help: 'for each lookup, and for the port-forward' },
  filename: {
    ...repeatable(text('FILE', 'check these manifests, or a folder of them, with no cluster; repeatable')),
    short: 'f',
  },
  hostRoot: optional(text('DIR', "with -f: the node's root, to check that a static pod's files exist")),
};

export type InspectSettings = Settings<typeof inspectOptions>;
