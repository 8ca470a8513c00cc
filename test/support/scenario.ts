import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually } from './run.ts';

const brief = (report) =>
  JSON.stringify({ cause: report.cause, warnings: report.warnings, steps: report.steps }, null, 1);

/** Asserts a failing report's code, variant, exit status and evidence. */
export function assertCause(report, name, evidence) {
  const [code, variant] = name.split('/');
  assert.deepEqual([report.cause?.code, report.cause?.variant], [code, variant], brief(report));
  assert.deepEqual([report.status, report.exit], ['fail', 1]);
  assert.match(report.cause.evidence.join('\n'), evidence);
  assert.ok(report.cause.fix.length > 0);
  assert.doesNotMatch(report.cause.fix.join('\n'), /cluster-admin|--insecure|undefined/);
}

export function assertHealthy(report, warnings = []) {
  assert.equal(report.cause, null, brief(report));
  assert.deepEqual(
    report.warnings.map((warning) => warning.code),
    warnings,
    brief(report),
  );
  assert.deepEqual([report.status, report.exit], [warnings.length > 0 ? 'warn' : 'ok', 0]);
}

/** Asserts that inspect could not tell whether the one workload that was named works. */
export function assertUndetermined(report, warnings) {
  const { verdict, status, exit, cause } = report;
  const found = [verdict, status, exit, cause, report.warnings.map(({ code }) => code)];
  assert.deepEqual(found, ['undetermined', 'warn', 3, null, warnings], brief(report));
}

/**
 * A test that makes a fault for real and gives the report. `name` is a code, or `code/variant`.
 * The catalogue's test looks for one of these, or of `warningScenario`, for every code.
 */
export function scenario(name, title, evidence, makeFault, more = () => {}) {
  test(`${name}: ${title}`, async (context) => {
    const report = await makeFault(context);
    assertCause(report, name, evidence);
    await more(report.cause, report);
  });
}

export function warningScenario(code, title, evidence, makeOddity, more = () => {}) {
  test(`${code} (warning): ${title}`, async (context) => {
    const report = await makeOddity(context);
    assertHealthy(report, [code]);
    assert.match(report.warnings[0].evidence.join('\n'), evidence);
    await more(report.warnings[0], report);
  });
}

/** For an oddity that draws several warnings. The evidence is the first's, which it gives. */
export function assertWarns(report, codes, evidence) {
  assertHealthy({ exit: 0, ...report }, codes);
  assert.match(report.warnings[0].evidence.join('\n'), evidence);
  return report.warnings[0];
}

/** Repeats a check or a diagnosis until its report is as wanted, since the apiserver learns of changes a little later. */
export function reportWhere(look, holds, options = {}) {
  return eventually(async () => {
    const report = await look();
    assert.ok(holds(report), brief(report));
    return { exit: report.cause ? 1 : 0, ...report };
  }, options);
}

export const isOk = ({ status }) => status === 'ok';
export const isNotOk = ({ status }) => status !== 'ok';

/** A kubeconfig with one context. */
export function kubeconfig(cluster, user = {}, context = {}, name = 'main') {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name, ...context } }],
    clusters: [{ name, cluster }],
    users: [{ name, user }],
  };
}
