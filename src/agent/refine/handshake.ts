import { type Fault, fault, type Lines, withEvidence } from '../../diagnosis/fault.ts';
import { askAnonymously } from '../../kube/api/session.ts';
import { isIp } from '../../kube/net/address.ts';
import { dial, type Route } from '../../kube/net/dial.ts';
import type { TlsSettings } from '../../kube/net/tls.ts';
import type { Refiner, Run } from '../check.ts';
import { runControl } from './control.ts';

type TlsRoute = Route & { tls: TlsSettings };
type HandshakeFault = Fault<'tls-timeout' | 'tls-reset'>;

/** If every handshake stalls or is reset, tries one with a smaller hello or another server name. */
export const bySecondHandshake: Refiner = (cause, { seen: { route }, failed }, run) => {
  if (failed !== 'tls' || !route?.tls || cause.variant) return undefined;
  const tlsRoute = { ...route, tls: route.tls };
  if (cause.code === 'tls-timeout') return refineTimeout(cause, tlsRoute, run);
  return cause.code === 'tls-reset' ? refineReset(cause, tlsRoute, run) : undefined;
};

/** Finds out whether a handshake stalls because the path loses large packets, on the way out or back. */
async function refineTimeout(cause: Fault<'tls-timeout'>, route: TlsRoute, run: Run): Promise<Fault> {
  const suspected = { ...cause, variant: 'large-hello', likely: true } as const;
  const proof = ['A handshake with a hello that fits one packet completed.'];
  const [explained, status] = await Promise.all([
    tryChange({ smallHello: true }, suspected, proof, route, run),
    plainHttpStatus(route, run),
  ]);
  if (explained) return explained;
  const smallHelloFails = 'A handshake with a small hello did not complete either.';
  if (status === undefined) return withEvidence(cause, [smallHelloFails]);
  return withEvidence({ ...cause, variant: 'large-reply', likely: true }, [
    smallHelloFails,
    'The server is not frozen: its short answer to plain HTTP arrives, while its certificate does not.',
  ]);
}

/** Finds out whether a handshake is reset because of its server name (SNI), or because the port is not TLS. */
async function refineReset(cause: Fault<'tls-reset'>, route: TlsRoute, run: Run): Promise<Fault> {
  const { name } = route.tls;
  // The second handshake sends a server name only if the first did not. None is sent for an IP address.
  const sent = isIp(name) ? '' : name;
  const other = isIp(name) ? 'kubernetes.default.svc' : '';
  const describe = (sni: string): string => (sni ? `the server name ${sni}` : 'no server name');
  const dotHint =
    name.endsWith('.') && 'The name ends in a dot, which some clients send and some firewalls reject.';
  const suspected = { ...cause, variant: 'server-name', likely: true } as const;
  const proof = [`The handshake is reset with ${describe(sent)}, but not with ${describe(other)}.`, dotHint];
  const explained = await tryChange({ sni: other }, suspected, proof, route, run);
  if (explained) return explained;
  // Some plain HTTP servers hang up on a handshake instead of answering it. A TLS server answers plain HTTP with 400.
  const status = await plainHttpStatus(route, run);
  const servesPlainHttp = status !== undefined && status !== 400;
  if (servesPlainHttp)
    return fault('not-tls', [...cause.evidence, `It does answer plain HTTP, with ${status}.`]);
  const bothFail = `The handshake is reset with ${describe(sent)} and with ${describe(other)}.`;
  return withEvidence(cause, [bothFail, dotHint]);
}

/**
 * Tries a handshake with one setting changed, and returns nothing if that fails too.
 * If it works every time, the result is `suspected` with its proof. If it worked by luck, the fault is intermittent.
 */
async function tryChange(
  change: Partial<TlsSettings>,
  suspected: HandshakeFault,
  proof: Lines,
  route: TlsRoute,
  run: Run,
): Promise<Fault | undefined> {
  const changed = { ...route, tls: { ...route.tls, ...change } };
  if ('error' in (await dial(changed, run.attempt.briefly()))) return undefined;
  const signOfChance = await runControl(suspected, { same: route, changed }, run);
  return signOfChance
    ? withEvidence({ ...suspected, variant: 'intermittent' }, [signOfChance])
    : withEvidence(suspected, proof);
}

/** Sends plain HTTP to the TLS port, and returns the status. An apiserver answers with a short 400. */
async function plainHttpStatus(route: Route, { attempt }: Run): Promise<number | undefined> {
  if (route.proxy) return undefined;
  const reply = await askAnonymously({ ...route, tls: undefined }, '/', attempt.briefly());
  return 'status' in reply ? reply.status : undefined;
}
