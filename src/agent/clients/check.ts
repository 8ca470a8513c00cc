import { basename, join } from 'node:path';
import { type Fault, isFault } from '../../diagnosis/fault.ts';
import { passed } from '../../diagnosis/outcome.ts';
import { proxyUrl } from '../../kube/net/tunnel.ts';
import type { View } from '../../kube/view/view.ts';
import { type Answer, type Check, defineCheck } from '../check.ts';
import type { RunSettings } from '../settings.ts';
import type { ClientName } from './options.ts';
import { inCluster } from './service-account.ts';
import { type Client, serverUrl } from './target.ts';

export const environment = defineCheck({
  name: 'environment',
  applies: (settings) => settings.client === 'in-cluster',
  needs: ['view'],
  gives: ['target', 'steps'],
  run: ({ view }, { settings }) => chooseTarget(inCluster, view, settings, ''),
});

export const client = defineCheck({
  name: 'client',
  applies: (settings) => settings.client !== 'in-cluster',
  needs: ['view'],
  gives: ['target', 'steps'],
  async run({ view }, { settings }) {
    const { CLIENTS } = await import('./registry.ts');
    return chooseTarget(CLIENTS[settings.client], view, settings, `${settings.client} dials `);
  },
});

/** A target that looked wrong, but that the server has accepted, is only a warning. */
const suspicion = <Row extends string>({
  name,
  applies,
}: Check<Row>): Check<'suspicion', Row, 'target', never> => ({
  name: 'suspicion',
  under: name,
  applies,
  needs: ['target'],
  run: ({ target }) => passed('', target.suspect?.fault),
});
export const suspicions = [suspicion(environment), suspicion(client)] as const;

function chooseTarget(
  rules: Client,
  view: View,
  settings: RunSettings,
  lead: string,
): Answer<'target' | 'steps'> {
  const steps: string[] = [];
  const warnings: Fault[] = [];
  const target = rules({
    view,
    mount: settings.mount,
    args: settings.args ?? clientArguments(view.process?.argv ?? [], settings.client),
    step: (text) => steps.push(text),
    warn: (warning) => warnings.push(warning),
  });
  if (isFault(target)) return { fault: target, value: { steps } };
  const through = target.proxy ? `, through ${proxyUrl(target.proxy)}` : '';
  return { detail: lead + serverUrl(target.server) + through, value: { target, steps }, warnings };
}

/** A process may be the client itself, a wrapper such as `tini -- kubectl …`, or a program built on it. */
function clientArguments(argv: string[], name: ClientName): string[] {
  const start = argv.findIndex((word) => basename(word) === name);
  return start >= 0 ? argv.slice(start + 1) : argv.slice(1).filter((word) => word !== '--');
}

const STEERING =
  /^(KUBECONFIG|KUBERNETES_(MASTER|AUTH_.+|CERTS_.+|IMPERSONATE_.+)|KUBE_(HOST|TOKEN|CONFIG_PATHS?|INSECURE|.+_DATA|TLS_.+|PROXY_URL|RS_.+)|HELM_KUBE.+)$/;

/** Warns where common clients would leave the in-cluster path. A clean pod never loads their rules. */
export const divergence = defineCheck({
  name: 'divergence',
  under: 'environment',
  applies: ({ client }) => client === 'in-cluster',
  needs: ['view', 'target'],
  async run({ view, target }, { settings: { mount } }) {
    const steered = Object.keys(view.env).some((name) => STEERING.test(name) && view.env[name]);
    const isClient = ['kubectl', 'helm'].includes(view.process?.name ?? '');
    if (!steered && !isClient && !view.kind(join(view.env.HOME ?? '', '.kube', 'config'))) return undefined;
    return passed('', (await import('./divergence.ts')).divergence({ view, mount }, target));
  },
});
