// Makes docs/diagnose.png, a picture of /diagnose in a real pod. `npm run picture` runs it beside a cluster.
import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { ADMIN, inject, kubectl, pod, whileServiceBlocked } from '../test/support/cluster.ts';
import { eventually, output, ROOT } from '../test/support/run.ts';

const PAGE = 'http://localhost:9740/diagnose';
const SIDECAR = [
  '--mode=sidecar',
  '--interval=5s',
  '--request-timeout=1s',
  '--require=list,watch configmaps',
];

const inShop = (args: string, input?: string) => kubectl(['-n', 'shop', ...args.split(' ')], input);
const untilStatus = (status: string) =>
  eventually(async () => (await fetch(PAGE)).headers.get('kubereach-status') === status, { seconds: 60 });

await kubectl(['create', 'namespace', 'shop']);
await inShop('create serviceaccount web');
await inShop('create role web --verb=list,watch --resource=configmaps');
await inShop('create rolebinding web --role=web --serviceaccount=shop:web');
const manifest = pod('web', {}, { serviceAccountName: 'web' });
await inShop('apply -f -', await inject(manifest, ...SIDECAR));
await inShop('wait pod/web --for condition=Ready --timeout 2m');
const portForward = spawn('kubectl', ['port-forward', '-n', 'shop', 'web', '9740'], {
  env: { ...process.env, ...ADMIN },
  stdio: ['ignore', 'ignore', 'inherit'],
});
await untilStatus('ok');

// One outage that has ended, and one that has not.
await sleep(10_000);
await whileServiceBlocked(() => sleep(10_000));
await untilStatus('ok');
await sleep(15_000);
await inShop('delete rolebinding web');
await untilStatus('fail');
// A request within a second of the sidecar's own run would be given that run, which lists no permissions.
await sleep(2_500);

const executablePath = (await output(['sh', '-c', 'command -v chromium'])).trim();
const browser = await chromium.launch({ executablePath, args: ['--no-proxy-server'] });
const page = await browser.newPage({ viewport: { width: 1040, height: 600 } });
await page.goto(PAGE);
await page.screenshot({ path: `${ROOT}docs/diagnose.png`, fullPage: true });
await browser.close();
portForward.kill();
