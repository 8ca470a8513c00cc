import assert from 'node:assert/strict';
import { test } from 'node:test';
import { renderDiagnosis } from '../../src/diagnosis/render/diagnosis.ts';
import { renderPage } from '../../src/diagnosis/render/page.ts';

const diagnosis = (more) => ({
  status: 'ok',
  checkedAt: '2030-01-01T01:00:00Z',
  watchingSince: '2030-01-01T00:00:00Z',
  cause: null,
  checks: [{ name: 'tcp', status: 'pass', detail: 'connected', durationMs: 1 }],
  steps: [],
  warnings: [],
  outages: [],
  outagesDropped: 0,
  ...more,
});

for (const render of [renderDiagnosis, renderPage]) {
  test(`${render.name} names the pod, and says where older outages are`, () => {
    const pod = { name: 'web-0', namespace: 'shop', node: 'n1' };
    const shown = render(diagnosis({ pod, outagesDropped: 3, restarted: true }));
    assert.match(shown, /pod web-0, namespace shop, node n1/);
    assert.match(shown, /3 older outages[\s\S]*kubectl logs web-0 -n shop -c kubereach[\n<]/);
    assert.match(shown, /kubectl logs web-0 -n shop -c kubereach --previous/);
  });

  test(`${render.name} offers the previous log only after a restart`, () => {
    assert.doesNotMatch(render(diagnosis({ outagesDropped: 3 })), /--previous/);
    assert.doesNotMatch(render(diagnosis()), /kubectl logs/);
  });

  test(`${render.name} gives the verdict, then the cause and its fix, then the checks`, () => {
    const cause = { code: 'connection-refused', summary: 'SUMMARY', evidence: [], fix: ['FIX'] };
    assert.match(render(diagnosis({ cause })), /✗ [\s\S]*SUMMARY[\s\S]*FIX[\s\S]*✓ tcp/);
  });

  test(`${render.name} keeps a pod's name from acting in a terminal, a page or a shell`, () => {
    const shown = render(diagnosis({ pod: { name: '$(id)\x1b[2J' }, restarted: true }));
    assert.ok(!shown.includes('\x1b'));
    assert.match(shown, /kubectl logs ('|&#39;)\$\(id\)/);
  });
}

test('the page is green only while no warning means present harm', () => {
  const warned = (code) =>
    renderPage(diagnosis({ status: 'warn', warnings: [{ code, summary: '', evidence: [], fix: [] }] }));
  assert.match(warned('proxy-in-use'), /<h1 class="pass">✓/);
  assert.match(warned('rights-lost'), /<h1 class="warn">!.*rights-lost/);
});

test('the page shows what stands between backticks as code, and still escapes it', () => {
  const warnings = [{ code: 'proxy-in-use', summary: 'Run `a <b>` or `', evidence: [], fix: [] }];
  assert.match(renderPage(diagnosis({ warnings })), /Run <code>a &#60;b&#62;<\/code> or `/);
});
