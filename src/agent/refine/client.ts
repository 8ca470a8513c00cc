import type { Code } from '../../diagnosis/catalogue/catalogue.ts';
import { fault, withEvidence } from '../../diagnosis/fault.ts';
import { hostPort } from '../../kube/net/address.ts';
import { reachesTrustedServer } from '../../kube/net/dial.ts';
import type { Refiner } from '../check.ts';
import { describeDetour } from '../checks/tcp.ts';
import { plainHttp } from '../clients/fallback.ts';
import { MAY_BE_CHANCE, runControl } from './control.ts';

/** Blames the client's configuration, where a failure to connect or to authenticate is only its symptom. */
export const byClient: Refiner = ({ evidence: [symptom] }, { seen: { target, route, session }, failed }) => {
  if (!target || !route) return undefined;
  const { suspect } = target;
  if (suspect && (failed === 'identity' || (!session && suspect.explains === 'connection')))
    return withEvidence(suspect.fault, [symptom]);
  // These are the words of Go's own HTTP server.
  const wantsTls = !route.tls && symptom?.includes('HTTP request to an HTTPS server');
  return wantsTls ? withEvidence(plainHttp(target), [symptom]) : undefined;
};

/** Over plain HTTP, the proxy itself may be what answers in these ways. */
const PROXY_REPLIES: Code[] = ['not-an-apiserver', 'connection-reset', 'response-timeout'];

/** After a failure through a proxy, the direct route tells whether the proxy is to blame. */
export const byProxy: Refiner = async (cause, { seen: { target, route, socket, session }, failed }, run) => {
  const proxy = target?.proxy;
  if (!proxy || !route || cause.code === target.suspect?.fault.code) return undefined;
  const proxyMayHaveAnswered = failed === 'identity' && !route.tls && PROXY_REPLIES.includes(cause.code);
  if (session && !proxyMayHaveAnswered) return undefined;

  const detour = describeDetour(proxy, route);
  const evidence = [`through the proxy: ${cause.evidence[0]}`, detour];
  const facts = { ...proxy.bypass, name: proxy.origin };
  const changed = { ...route, proxy: undefined };
  if (!(await reachesTrustedServer(changed, run.attempt))) {
    if (socket) return withEvidence(cause, [detour]);
    return fault('proxy-failed', [...evidence, 'The direct route fails too.'], { facts });
  }
  const variant = proxy.bypass ? undefined : 'configured';
  if (MAY_BE_CHANCE.includes(cause.code)) {
    const byChance = await runControl({ code: 'proxy-not-bypassed', variant }, { same: route, changed }, run);
    if (byChance) return withEvidence(cause, [detour, byChance]);
  }
  const direct = `Dialled directly, ${hostPort(route.server)} answers.`;
  return fault('proxy-not-bypassed', [...evidence, direct], { facts, variant });
};
