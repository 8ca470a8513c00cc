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
  // A suspect setting explains any failed identity check. Some also explain a failure to connect.
  const explainsNoConnection = !session && suspect?.explains === 'connection';
  if (suspect && (failed === 'identity' || explainsNoConnection))
    return withEvidence(suspect.fault, [symptom]);
  // These are the words of Go's own HTTP server.
  const wantsTls = !route.tls && symptom?.includes('HTTP request to an HTTPS server');
  return wantsTls ? withEvidence(plainHttp(target), [symptom]) : undefined;
};

/** Over plain HTTP, the proxy itself may be what answers in these ways. */
const PROXY_REPLIES: Code[] = ['not-an-apiserver', 'connection-reset', 'response-timeout'];

/** After a failure through a proxy, tries the direct route to find out whether the proxy is to blame. */
export const byProxy: Refiner = async (cause, { seen: { target, route, socket, session }, failed }, run) => {
  const proxy = target?.proxy;
  if (!proxy || !route) return undefined;
  const isBlamedOnClient = cause.code === target.suspect?.fault.code;
  if (isBlamedOnClient) return undefined;
  // An open session shows that the proxy works, unless the reply came from the proxy itself.
  const proxyMayHaveAnswered = failed === 'identity' && !route.tls && PROXY_REPLIES.includes(cause.code);
  if (session && !proxyMayHaveAnswered) return undefined;

  const detour = describeDetour(proxy, route);
  const evidence = [`through the proxy: ${cause.evidence[0]}`, detour];
  const facts = { ...proxy.bypass, name: proxy.origin };
  const directRoute = { ...route, proxy: undefined };
  if (!(await reachesTrustedServer(directRoute, run.attempt))) {
    // The proxy took the connection, so the fault may well lie behind it.
    if (socket) return withEvidence(cause, [detour]);
    return fault('proxy-failed', [...evidence, 'The direct route fails too.'], { facts });
  }
  const variant = proxy.bypass ? undefined : 'configured';
  if (MAY_BE_CHANCE.includes(cause.code)) {
    const routes = { same: route, changed: directRoute };
    const signOfChance = await runControl({ code: 'proxy-not-bypassed', variant }, routes, run);
    if (signOfChance) return withEvidence(cause, [detour, signOfChance]);
  }
  const direct = `Dialled directly, ${hostPort(route.server)} answers.`;
  return fault('proxy-not-bypassed', [...evidence, direct], { facts, variant });
};
