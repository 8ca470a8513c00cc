import type { Api } from '../../../kube/api/discovery.ts';
import type { Session } from '../../../kube/api/session.ts';

/** The user's connection to the apiserver. */
export interface Connection {
  /** Requests may overlap. One that is throttled or cut is sent again. */
  api: Api & Pick<Session, 'send'>;
  /** Opens a connection of its own, for a stream. */
  newSession(): Session;
}
