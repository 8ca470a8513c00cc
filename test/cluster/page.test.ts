import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { output } from '../support/run.ts';
import { answer, startStandIn, status } from '../support/stand-in.ts';

// Here rather than among the rootless tests, because Chromium comes from Debian.
const browser = await chromium.launch({
  executablePath: (await output(['sh', '-c', 'command -v chromium'])).trim(),
  // What a hostile page does to reach a port-forward.
  args: ['--host-resolver-rules=MAP rebound.test 127.0.0.1', '--no-proxy-server'],
});
after(() => browser.close());

async function open({ url }) {
  const page = await browser.newPage({ viewport: { width: 1100, height: 900 } });
  const requests = [];
  page.on('request', (request) => requests.push(request.url()));
  const response = await page.goto(`${url}/diagnose`);
  return { page, requests, status: response.status() };
}

test('a healthy page names its pod, claims only what was verified, and is closed to other sites', async () => {
  const pod = await (await startStandIn()).pod({ namespace: 'shop', env: { HOSTNAME: 'web-0' } });
  await using sidecar = await pod.serve();
  const { page } = await open(sidecar);
  assert.match(await page.locator('h1.pass').innerText(), /^✓ /);
  assert.equal(await page.locator('#pod').innerText(), 'In pod web-0, namespace shop');
  assert.equal(await page.locator('pre').count(), 0);
  assert.equal((await open({ url: `http://rebound.test:${sidecar.port}` })).status, 403);
});

test('in Chromium, /diagnose is one page with the checks, the timings and the outages', async () => {
  const server = await startStandIn();
  const pod = await server.pod({ namespace: 'shop', account: 'checkout' });
  await using sidecar = await pod.serve(['--interval', '100ms']);
  const { token } = pod;
  for (const [broken, cause] of [
    ['', 'token-empty'],
    ['junk', 'token-malformed'],
  ]) {
    await sidecar.sees();
    await sleep(600);
    pod.project({ token: broken });
    await sidecar.sees(cause);
    pod.project({ token });
  }
  await sidecar.sees();
  const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
  server.intercept = (_, response) => answer(response, 500, status(500, markup));
  await sidecar.sees('apiserver-error');
  await sleep(500);

  const { page, requests } = await open(sidecar);

  assert.deepEqual(requests, [`${sidecar.url}/diagnose`]);
  assert.equal(await page.title(), 'kubereach: apiserver-error');
  assert.ok((await page.locator('article').innerText()).includes(markup));
  assert.equal(await page.locator('img, script').count(), 0);
  assert.deepEqual((await page.locator('#checks th').allInnerTexts()).slice(-4), [
    '✓ tls',
    '✗ identity',
    '- readiness',
    '- permissions',
  ]);
  assert.match(await page.locator('#checks').innerText(), /\d\.\d ms/);
  assert.deepEqual(await page.locator('#outages b').allInnerTexts(), [
    'apiserver-error',
    'token-malformed',
    'token-empty',
  ]);

  const track = await page.locator('#timeline').boundingBox();
  const bars = await Promise.all((await page.locator('#timeline i').all()).map((bar) => bar.boundingBox()));
  assert.ok(track.x < bars[0].x && bars[0].x < bars[1].x && bars[1].x < bars[2].x);
  assert.ok(
    Math.abs(bars[2].x + bars[2].width - (track.x + track.width)) < 2,
    'the open outage reaches the present',
  );

  await page.setViewportSize({ width: 380, height: 800 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= 380), 'it fits a phone');
});
