import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CATALOGUE } from '../../src/diagnosis/catalogue/catalogue.ts';
import { fault } from '../../src/diagnosis/fault.ts';
import { applyCommand } from '../../src/diagnosis/fix.ts';
import { renderTermination } from '../../src/diagnosis/render/termination.ts';
import { buildReport, emptyDraft } from '../../src/diagnosis/report.ts';

const EVERY_VARIANT = Object.entries(CATALOGUE).flatMap(([code, { variants = {} }]) =>
  [undefined, ...Object.keys(variants)].map((variant) => ({ code, variant })),
);

test("every termination message begins with its code, and fits the kubelet's limit", () => {
  for (const { code, variant } of EVERY_VARIANT) {
    const cause = fault(code, Array(20).fill('x'.repeat(200)), { variant });
    const message = renderTermination(buildReport({ ...emptyDraft(), cause }).cause);
    assert.ok(message.startsWith(`${code} `));
    assert.ok(Buffer.byteLength(message) <= 2048);
  }
});

test('a command that does not fit is left out whole', () => {
  const cause = fault('permission-denied', ['denied'], {
    fix: [applyCommand(Array(100).fill('x'.repeat(50)))],
  });
  assert.doesNotMatch(renderTermination(buildReport({ ...emptyDraft(), cause }).cause), /EOF/);
});

test("in inspect's own report, no fix says to inspect the pod, and a workload's words lead to nothing drastic", () => {
  for (const { code, variant } of EVERY_VARIANT) {
    const cause = fault(code, ['logged'], { variant, basis: 'said' });
    const { fix, confidence } = buildReport({ ...emptyDraft(), cause, inspected: true }).cause;
    assert.equal(confidence, 'likely');
    const commands = fix.map((step) => step.text ?? '').join('\n');
    assert.doesNotMatch(commands, /inspect pod\/|\bmv |certs renew|defrag/, code);
  }
});
