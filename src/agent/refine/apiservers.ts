import { CATALOGUE, type VariantOf } from '../../diagnosis/catalogue/catalogue.ts';
import { type Fault, firmEvidence, withEvidence } from '../../diagnosis/fault.ts';
import { askAnonymously } from '../../kube/api/session.ts';
import type { Refiner } from '../check.ts';
import { describeSweep, isMixed, sweepApiservers } from '../checks/apiservers.ts';
import { notReady } from '../checks/readiness.ts';
import { runControl } from './control.ts';

const WORTH_A_SWEEP = ['tcp', 'tls', 'identity', 'readiness'];

/** Dialling each apiserver by itself tells a broken Service from one broken apiserver, and from all of them. */
export const byApiserver: Refiner = async (cause, { seen, failed = '' }, pass) => {
  if (!WORTH_A_SWEEP.includes(failed)) return undefined;
  const sweep = (await sweepApiservers(seen, pass, cause.code)) ?? pass.history.seen.sweep;
  if (!sweep) return undefined;
  const ofThisOutage = sweep.during === cause.code && sweep.pass > (pass.history.lastGood?.run ?? -1);
  if (!ofThisOutage && !isMixed(sweep)) return undefined;

  const broken = sweep.probes.find(({ problem }) => problem);
  const variant: VariantOf<'connection-refused'> = isMixed(sweep)
    ? 'some-apiservers'
    : broken
      ? 'all-apiservers'
      : 'service-routing';
  const fits = CATALOGUE[cause.code].variants?.[variant];
  const doubtful = fits && variant === 'service-routing' && seen.route;
  const chance = doubtful && (await runControl({ code: cause.code, variant }, { same: doubtful }, pass));
  if (chance) return { fault: withEvidence(cause, [...describeSweep(sweep), chance]), value: { sweep } };
  const narrowed = fits
    ? {
        ...cause,
        variant,
        likely: variant === 'all-apiservers',
        evidence: firmEvidence(cause),
        facts: { ...cause.facts, name: broken?.address },
      }
    : cause;
  return { fault: withEvidence(narrowed as Fault, describeSweep(sweep)), value: { sweep } };
};

/** Checking a token can need etcd, while /readyz without one does not, and names it. */
export const byEtcd: Refiner = async ({ code, evidence }, { seen: { connection }, failed }, { attempt }) => {
  const mayBeEtcd = failed === 'identity' && (code === 'response-timeout' || code === 'apiserver-error');
  if (!mayBeEtcd || !connection || attempt.pause) return undefined;
  const unready = notReady(
    await askAnonymously(connection.route, `${connection.pathPrefix}/readyz`, attempt),
  );
  return unready && withEvidence(unready, [evidence[0]]);
};
