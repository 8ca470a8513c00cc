import { readText, type View } from './view.ts';

export interface ResolverConfig {
  nameservers: string[];
  search: string[];
  ndots: number;
  /** The addresses that /etc/hosts gives a name. */
  pinned(name: string): string[];
}

/** Reads a view's /etc/resolv.conf, so that names can be resolved as that container would resolve them. */
export function readResolverConfig(view: View): ResolverConfig {
  const settings = table(view, '/etc/resolv.conf');
  const values = (key: string): string[][] =>
    settings.filter(([first]) => first === key).map((row) => row.slice(1));
  const [, ndots = '1'] = /ndots:(\d+)/.exec(values('options').join(' ')) ?? [];
  return {
    nameservers: values('nameserver').flat(),
    search: (values('search').at(-1) ?? []).filter((domain) => domain !== '.'),
    ndots: Number(ndots),
    pinned: (name) =>
      table(view, '/etc/hosts').flatMap(([address = '', ...names]) =>
        names.some((listed) => listed.toLowerCase() === name) ? [address] : [],
      ),
  };
}

/** The cluster's domain, if the pod uses the cluster DNS. The kubelet then starts the search list with NAMESPACE.svc.DOMAIN. */
export function clusterDomain({ search }: ResolverConfig): string | undefined {
  return /^(?:[^.]+\.)?svc\.(.+)/.exec(search[0] ?? '')?.[1];
}

/** Reads a file as rows of words, without its comments. */
function table(view: View, path: string): string[][] {
  const lines = (readText(view, path, 1 << 20) ?? '').split('\n');
  return lines.map((line) => line.replace(/[#;].*/, '').match(/\S+/g) ?? []);
}
