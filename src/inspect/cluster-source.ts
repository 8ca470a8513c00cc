import { ApiException, KubeConfig, KubernetesObjectApi } from '@kubernetes/client-node';
import { serverUrl } from '../clients/target.ts';
import { API_VERSIONS } from '../manifests/kinds.ts';
import { manifestOf } from '../manifests/read.ts';
import type { Pass } from '../pass/pass.ts';
import { Attempt, failed } from '../probe/attempt.ts';
import type { ProxyServer } from '../probe/tunnel.ts';
import { proxyUrl } from '../probe/tunnel.ts';
import { messageOf } from '../text/printable.ts';
import { describeQuery, type Source } from './source.ts';

/**
 * Hands client-node the server and credentials of a pass that succeeded. Its own loader reads
 * kubeconfigs differently from kubectl, and falls back to localhost:8080.
 */
export function kubeConfigOf({ target, trust, credentials }: Pass): KubeConfig {
  if (!target) throw new Error('the pass has no target');
  const encoded = (pem: string | undefined): string | undefined => pem && Buffer.from(pem).toString('base64');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: 'cluster',
      server: serverUrl(target.server),
      caData: encoded(trust?.pem),
      tlsServerName: target.serverName,
      proxyUrl: target.proxy && withLogin(target.proxy),
      // client-node takes an http server, such as kubectl proxy, only with this set. No credentials go to one.
      skipTLSVerify: Boolean(target.insecure) || target.server.scheme === 'http',
    },
    {
      name: 'user',
      token: credentials?.token?.value,
      certData: encoded(credentials?.certificate?.cert),
      keyData: encoded(credentials?.certificate?.key),
      impersonateUser: target.impersonate?.user,
      ...target.basic,
    },
  );
  return config;
}

function withLogin(proxy: ProxyServer): string {
  const login =
    proxy.login && `${encodeURIComponent(proxy.login.username)}:${encodeURIComponent(proxy.login.password)}@`;
  return proxyUrl(proxy).replace('://', `://${login ?? ''}`);
}

export function clusterSource(config: KubeConfig, timeoutMs: number): Source {
  const api = KubernetesObjectApi.makeApiClient(config);
  return {
    async find(query) {
      const { kind, name, namespace, labelSelector } = query;
      const apiVersion = API_VERSIONS[kind];
      const fetchItems = async (): Promise<object[]> =>
        name
          ? [await api.read({ apiVersion, kind, metadata: { name, namespace } })]
          : (
              await api.list(
                apiVersion,
                kind,
                namespace,
                undefined,
                undefined,
                undefined,
                undefined,
                labelSelector,
              )
            ).items;
      const result = await new Attempt(timeoutMs, timeoutMs).phase<{ objects: object[] }>((settle) => {
        fetchItems().then(
          (objects) => settle({ objects }),
          (error) =>
            settle(
              error instanceof ApiException
                ? failed(String(error.code), `HTTP ${error.code}`)
                : failed('FAILED', messageOf(error)),
            ),
        );
        return () => {};
      });
      const what = describeQuery(query);
      if ('objects' in result)
        return {
          items: result.objects.flatMap((object) => manifestOf(what, { ...object, apiVersion, kind })),
        };
      if (result.error.code === '404') return { items: [] };
      return {
        unknown:
          result.error.code === '403'
            ? `you may not read ${what}`
            : `${what} could not be read (${result.error.message})`,
      };
    },
  };
}
