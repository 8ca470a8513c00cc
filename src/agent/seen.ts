import type { Socket } from 'node:net';
import type { Experiments } from '../diagnosis/experiments.ts';
import type { Fault } from '../diagnosis/fault.ts';
import type { Session, SessionSettings } from '../kube/api/session.ts';
import type { Address } from '../kube/net/address.ts';
import type { Route } from '../kube/net/dial.ts';
import type { Handshake } from '../kube/net/tls.ts';
import type { View } from '../kube/view/view.ts';
import type { KnownClient } from './clients/options.ts';
import type { Target } from './clients/target.ts';
import type { CertificateInUse } from './credentials/certificate-faults.ts';
import type { Credentials } from './credentials/credentials.ts';
import type { Trust } from './credentials/trust.ts';
import type { GrantedRules } from './permissions/granted-rules.ts';
import type { ResourceAttributes } from './permissions/requirement.ts';

/** What a check can hand on to other checks and to the refiners. What it keeps for itself is its own memory. */
export interface Seen {
  view: View;
  /** The clients that the workload may have, if that is known. The checks follow the first. */
  possibleClients: KnownClient[];
  /** The client whose rules the checks followed. */
  client: KnownClient;
  /** Why the checks failed for the first client, in a run that passed for another. */
  firstClientsCause: Fault;
  /** How the client chose its server. */
  steps: string[];
  target: Target;
  credentials: Credentials;
  trust: Trust;
  route: Route;
  addresses: string[];
  socket: Socket;
  handshake: Handshake;
  certificates: CertificateInUse[];
  /** What a further connection to the same server needs. */
  connection: SessionSettings;
  session: Session;
  identity: Identity;
  /** The ServiceAccount's RBAC rules, and the number of the run that last asked for them. */
  grantedRules: GrantedRules;
  rulesListedIn: number;
  /** The required permissions. `unreviewed` is set if the server would not say whether they are granted. */
  required: { needs: ResourceAttributes[]; unreviewed: boolean };
  /** The server's token issuer and signing keys, read in advance because a rejected token cannot read them. */
  issuer: string;
  keyIds: string[];
  /** The apiservers' own addresses, behind the Service. */
  apiservers: Address[];
  /** Those of them that fail while others work, as HOST:PORT. */
  brokenApiservers: string[];
  experiments: Experiments;
}

export interface Identity {
  /** Unknown where a server before 1.28 accepts an opaque token. */
  username: string | undefined;
  /** The server has no SelfSubjectReview. */
  legacy: boolean;
  /** It has one, but a webhook or a proxy breaks it. */
  unreviewed: boolean;
  tookMs: number;
  clockSkewMs: number | undefined;
}
