import { type Fault, isFault } from '../../causes/fault.ts';
import { type ClientInput, type Server, serverUrl, type Target } from '../target.ts';
import type { Kubeconfig } from './load.ts';
import { type Selection, selectCurrent, toTarget } from './to-target.ts';

export interface Reading {
  /** How this library's reading of the chosen cluster and user departs from the format's. */
  adjust?(selection: Selection): Selection;
  defaultScheme?(server: string): Server['scheme'];
}

/** The target of a kubeconfig's current context, for the libraries outside Go. */
export function currentTarget(
  input: ClientInput,
  config: Kubeconfig | Fault,
  reading: Reading = {},
): Target | Fault {
  const selection = isFault(config) ? config : selectCurrent(config, input);
  if (isFault(selection)) return selection;
  const scheme = reading.defaultScheme?.(selection.cluster.server ?? '') ?? 'http';
  const target = toTarget(reading.adjust?.(selection) ?? selection, scheme);
  if (!isFault(target)) input.step(`server ${serverUrl(target.server)}, from ${target.origin}`);
  return target;
}

export function withoutProxyUrl(selection: Selection): Selection {
  return { ...selection, cluster: { ...selection.cluster, 'proxy-url': undefined } };
}
