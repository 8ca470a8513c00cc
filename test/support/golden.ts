import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { ROOT } from './run.ts';

/** What differs from run to run, and the word that stands for it. */
const VARYING = [
  [/(\/[\w.-]+)*\/kubereach-\w{6}\/d\w{6}/g, '/scratch'],
  [/\d{4}-\d\d-\d\dT[\d:.]+Z/g, 'TIME'],
  [/(127\.0\.0\.1:|port )\d{4,5}\b(?<!8080)/g, '$1PORT'],
  [/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, 'UUID'],
  [/(?<=SHA-256 )[0-9A-F:]{11}/g, 'FINGERPRINT'],
  [/(?<=key id )[\w-]{43}/g, 'KEY_ID'],
  [/(?<="(port|uid|gid)": ?")\d+/g, 'N'],
  [/ \(\d+ ms\)$/gm, ''],
  [/(?<="durationMs": ?)[\d.]+/g, '0'],
  [/[\d.]+ ms(?=<)/g, '0 ms'],
  [/style="left:[^"]*"/g, 'style=""'],
  [/\b[\d.]+m?s(?= so far)|(?<=Gave up after )[\d.]+m?s/g, '0s'],
  [/(?<=^kubereach_\w+_seconds(_bucket|_sum)?(\{.*\})? )\S+$/gm, 'N'],
];

/** Holds an output against its file in test/golden. `UPDATE_GOLDEN=1` writes the file instead. */
export function assertGolden(name, output) {
  const path = `${ROOT}test/golden/${name}`;
  const steady = VARYING.reduce((text, [pattern, word]) => text.replace(pattern, word), output);
  if (process.env.UPDATE_GOLDEN) writeFileSync(path, steady);
  assert.equal(steady, readFileSync(path, 'utf8'), `${name} differs; UPDATE_GOLDEN=1 accepts the change`);
}
