import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { output } from '../support/run.ts';
import { answer, startStandIn, status } from '../support/stand-in.ts';

// Here rather than among the rootless tests, because Chromium comes from Debian.

test('in Chromium, /diagnose is one page with the chain, the timings and the outages', async (context) => {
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

  const browser = await chromium.launch({
    executablePath: (await output(['sh', '-c', 'command -v chromium'])).trim(),
  });
  context.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1100, height: 900 } });
  const requests = [];
  page.on('request', (request) => requests.push(request.url()));
  await page.goto(`${sidecar.url}/diagnose`);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true });

  assert.deepEqual(requests, [`${sidecar.url}/diagnose`]);
  assert.equal(await page.title(), 'kubereach: apiserver-error');
  assert.ok((await page.locator('article').innerText()).includes(markup));
  assert.equal(await page.locator('img, script').count(), 0);
  assert.deepEqual((await page.locator('#chain th').allInnerTexts()).slice(-3), [
    '✓ tls',
    '✗ identity',
    '- readiness',
  ]);
  assert.match(await page.locator('#chain').innerText(), /\d\.\d ms/);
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
