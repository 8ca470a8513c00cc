import { spawnSync } from 'node:child_process';
import { startApiserver } from './support/apiserver.ts';
import { authority, claimsOf, secondsFromNow } from './support/pki.ts';
import { startStandIn } from './support/stand-in.ts';

const heading = (text) =>
  console.log(
    `\n${process.stdout.isTTY && !process.env.NO_COLOR ? `\x1b[1m== ${text}\x1b[0m` : `== ${text}`}\n`,
  );

async function show(title, pod, ...args) {
  heading(title);
  console.log(
    `$ ${['kubereach check', ...args.map((word) => (word.includes(' ') ? `'${word}'` : word))].join(' ')}`,
  );
  const { stdout, code } = await pod.run(['check', ...args]);
  console.log(`${stdout}(exit ${code})`);
}

const real = ['kube-apiserver', 'etcd'].every((program) => !spawnSync(program, ['--version']).error);
console.log(
  real
    ? 'Starting a real kube-apiserver and etcd on loopback.'
    : "No kube-apiserver and etcd could be had, so this runs on the tests' stand-in server.",
);
const server = await (real ? startApiserver() : startStandIn());
const shop = { namespace: 'shop', account: 'checkout' };
const expiredCopy = (token) => server.key.sign({ ...claimsOf(token), exp: secondsFromNow(-7200) });

await show('A healthy pod', await server.pod(shop));
await show(
  'Tiller dials localhost:8080: its ServiceAccount turned the token off',
  (await server.pod({ account: 'tiller', namespace: 'kube-system' })).unmount(),
);
await show(
  'The pod runs as the default ServiceAccount',
  await server.pod({ namespace: 'shop' }),
  '--require',
  'list,watch configmaps',
);
const stale = await server.pod(shop);
await show('A bare "Unauthorized"', stale.project({ token: expiredCopy(stale.token) }));
await show(
  'A healthy pod, in which kubectl dials localhost:8080',
  await server.pod(shop),
  '--client',
  'kubectl',
  '--',
  '--request-timeout=5s',
);

heading('The sidecar, while the CA bundle is replaced and put back');
const pod = await server.pod(shop);
const sidecar = await pod.serve(['--interval', '1s']);
await sidecar.sees();
pod.project({ 'ca.crt': (await authority()).cert });
await sidecar.sees('ca-mismatch');
pod.project({ 'ca.crt': server.ca.cert });
await sidecar.sees();
console.log(`$ curl ${sidecar.url}/diagnose\n${(await sidecar.get('/diagnose')).body}`);
await sidecar.stop();
await server.stop();
await server.etcd?.stop();
console.log('Everything is stopped, and its files are removed.');
