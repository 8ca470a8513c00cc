import type { AnyRefiner } from '../check.ts';
import { byCaHistory, byClock } from './certificates.ts';
import { byClient, byProxy } from './client.ts';
import { byConnections } from './connections.ts';
import { bySecondHandshake } from './handshake.ts';
import { byEtcd, byReplySize, withReachability } from './replies.ts';
import { byRoute } from './route.ts';
import { byTokenHistory } from './token.ts';

/** Every refiner, in order. Those that find another cause behind a failed connection come before the experiments on it. */
export const REFINERS: AnyRefiner[] = [
  withReachability,
  byClock,
  byClient,
  byProxy,
  byEtcd,
  byReplySize,
  byCaHistory,
  byTokenHistory,
  byConnections,
  byRoute,
  bySecondHandshake,
];
