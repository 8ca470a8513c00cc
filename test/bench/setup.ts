// A real apiserver and a healthy pod, for the sections that need them.
import { startApiserver } from '../support/apiserver.ts';
import { serving } from '../support/pki.ts';
import { ROOT } from '../support/run.ts';

export const BARE = `${ROOT}test/bench/bare.cjs`;

export const server = await startApiserver();
// RSA, as kubeadm issues it: the handshake is most of what a run of the checks costs the server.
const rsa = {
  name: 'RSASSA-PKCS1-v1_5',
  modulusLength: 2048,
  publicExponent: new Uint8Array([1, 0, 1]),
  hash: 'SHA-256',
};
await server.present(
  await serving(server.ca, { keys: await crypto.subtle.generateKey(rsa, true, ['sign', 'verify']) }),
);
export const pod = await server.pod();
export const env = { ...pod.env, KUBEREACH_SERVICE_ACCOUNT_DIR: pod.mount, PATH: process.env.PATH };
