import { type Fault, fault, type Lines, withEvidence } from '../../diagnosis/fault.ts';
import { askAnonymously } from '../../kube/api/session.ts';
import { isIp } from '../../kube/net/address.ts';
import { dial, type Route } from '../../kube/net/dial.ts';
import type { TlsSettings } from '../../kube/net/tls.ts';
import type { Refiner, Run } from '../check.ts';
import { runControl } from './control.ts';

type TlsRoute = Route & { tls: TlsSettings };
type Unfinished = Fault<'tls-timeout' | 'tls-reset'>;

/** A second handshake, changed in one way, tells the look-alikes apart. */
export const bySecondHandshake: Refiner = (cause, { seen: { route }, failed }, pass) => {
  if (failed !== 'tls' || !route?.tls) return undefined;
  const secure = { ...route, tls: route.tls };
  if (cause.code === 'tls-timeout') return stalled(cause, secure, pass);
  return cause.code === 'tls-reset' ? cut(cause, secure, pass) : undefined;
};

/** Gives `suspected` if the change cures the handshake, and nothing if it does not. */
async function ifCuredBy(
  change: Partial<TlsSettings>,
  suspected: Unfinished,
  proof: Lines,
  route: TlsRoute,
  pass: Run,
): Promise<Fault | undefined> {
  const changed = { ...route, tls: { ...route.tls, ...change } };
  if ('error' in (await dial(changed, pass.attempt.briefly()))) return undefined;
  const chance = await runControl(suspected, { same: route, changed }, pass);
  return chance
    ? withEvidence({ ...suspected, variant: 'intermittent' }, [chance])
    : withEvidence(suspected, proof);
}

/** The status that the TLS port gives a request in plain HTTP. An apiserver's is a short 400. */
async function plainStatus(route: Route, { attempt }: Run): Promise<number | undefined> {
  const reply = route.proxy
    ? undefined
    : await askAnonymously({ ...route, tls: undefined }, '/', attempt.briefly());
  return reply && 'status' in reply ? reply.status : undefined;
}

async function stalled(cause: Fault<'tls-timeout'>, route: TlsRoute, pass: Run): Promise<Fault> {
  const [cured, status] = await Promise.all([
    ifCuredBy(
      { smallHello: true },
      { ...cause, variant: 'large-hello', likely: true },
      ['A second handshake, with a hello that fits one packet, completed.'],
      route,
      pass,
    ),
    plainStatus(route, pass),
  ]);
  if (cured) return cured;
  const again = withEvidence(cause, ['A second handshake, with a small hello, did not complete either.']);
  if (status === undefined) return again;
  const suspected = { ...cause, evidence: again.evidence, variant: 'large-reply', likely: true } as const;
  const chance = await runControl(suspected, { same: route }, pass);
  return chance
    ? withEvidence({ ...cause, variant: 'intermittent' }, [chance])
    : withEvidence(suspected, [
        'The server is not frozen: its short answer to plain HTTP arrives, while its certificate does not.',
      ]);
}

async function cut(cause: Fault<'tls-reset'>, route: TlsRoute, pass: Run): Promise<Fault> {
  const { name } = route.tls;
  const sni = isIp(name) ? 'kubernetes.default.svc' : '';
  const [sent, other] = isIp(name)
    ? ['no server name', `the server name ${sni}`]
    : [`the server name ${name}`, 'no server name'];
  const dot =
    name.endsWith('.') && 'The name ends in a dot, which some clients send and some firewalls reject.';
  const cured = await ifCuredBy(
    { sni },
    { ...cause, variant: 'server-name', likely: true },
    [`It did so with ${sent}, but not with ${other}.`, dot],
    route,
    pass,
  );
  if (cured) return cured;
  // Some plain HTTP servers hang up on a handshake instead of answering it.
  const status = await plainStatus(route, pass);
  return status !== undefined && status !== 400
    ? fault('not-tls', [...cause.evidence, `It does answer plain HTTP, with ${status}.`])
    : withEvidence(cause, [`It did so with ${sent} and with ${other}.`, dot]);
}
