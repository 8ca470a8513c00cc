import type { Trust } from '../checks/ca.ts';
import type { Relied } from '../checks/certificate.ts';
import type { Credentials } from '../checks/credentials.ts';
import type { Identity } from '../checks/identity.ts';
import type { Target } from '../clients/target.ts';
import type { Attempt } from '../probe/attempt.ts';
import type { Route } from '../probe/dial.ts';
import type { Session, SessionSettings } from '../probe/session.ts';
import type { Handshake } from '../probe/tls.ts';
import type { View } from '../view/view.ts';
import type { Chain } from './chain.ts';

export type Link =
  | 'process'
  | 'environment'
  | 'client'
  | 'token'
  | 'ca'
  | 'dns'
  | 'tcp'
  | 'tls'
  | 'identity'
  | 'readiness'
  | 'rights'
  | 'idle';

/** A pass under way: its chain, its time, and what it has seen so far. */
export interface Pass {
  chain: Chain<Link>;
  attempt: Attempt;
  view?: View;
  target?: Target;
  credentials?: Credentials;
  trust?: Trust;
  route?: Route;
  handshake?: Handshake;
  relied?: Relied[];
  connection?: SessionSettings;
  session?: Session;
  identity?: Identity;
  /** The server sent `Retry-After`, so nothing more should be asked of it. */
  toldToWait?: boolean;
}
