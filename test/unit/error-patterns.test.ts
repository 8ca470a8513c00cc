import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { clueSearch } from '../../src/tools/log-errors/clues.ts';
import { ERROR_PATTERNS } from '../../src/tools/log-errors/patterns/list.ts';
import { API_PATH, CLIENT_MARKS, KUBERNETES } from '../../src/tools/log-errors/peer.ts';
import { readPasted } from '../../src/tools/log-errors/read.ts';
import { plainText } from '../../src/tools/log-errors/text.ts';
import { LOGGED, NOT_OURS, ONLY_PASTED, PASTED, UNKNOWN } from '../support/error-lines.ts';

const SAMPLES = readFileSync(new URL('../fixtures/error-samples.txt', import.meta.url), 'utf8')
  .split(/^\[([a-z-]+)\]$/m)
  .flatMap((part, index, parts) =>
    index > 0 && index % 2 === 0
      ? part
          .trim()
          .split('\n')
          .map((line) => [parts[index - 1], line])
      : [],
  );

const LINES = [
  ...[...SAMPLES, ...Object.values(LOGGED).flat(), ...ONLY_PASTED].map(([, line]) => line),
  ...PASTED.map(([line]) => line),
  ...NOT_OURS,
  ...UNKNOWN,
].map(plainText);

const patternsOf = ({ own = [], common = [], pasted = [] }) => [...own, ...common, ...pasted];

/** The parts of a pattern between its outermost bars. */
function alternativesOf({ source, flags }) {
  const parts = [''];
  let depth = 0;
  for (const [token] of source.matchAll(/\\.|\[(\\.|[^\]])*\]|./g)) {
    depth += Number(token === '(') - Number(token === ')');
    if (token === '|' && depth === 0) parts.push('');
    else parts[parts.length - 1] += token;
  }
  return parts.map((part) => new RegExp(part, flags));
}

test('each sample gives its cause first', () => {
  const wrong = SAMPLES.filter(
    ([code, line]) => (readPasted(line)?.reading?.causes[0].code ?? 'none') !== code,
  );
  assert.deepEqual(wrong, []);
});

test('every alternative of every pattern matches a sample that no earlier wording takes', () => {
  let left = LINES;
  const unexercised = ERROR_PATTERNS.flatMap((wording) => {
    const alternatives = patternsOf(wording).flatMap(alternativesOf);
    const idle = alternatives.filter((pattern) => !left.some((line) => pattern.test(line)));
    left = left.filter((line) => !alternatives.some((pattern) => pattern.test(line)));
    return idle.map(String);
  });
  assert.deepEqual(unexercised, []);
});

test('whatever makes an entry count holds a clue, so that the search of a log stops at it', () => {
  const cluesIn = clueSearch([]);
  const patterns = [
    ...ERROR_PATTERNS.flatMap(({ causes, own = [] }) => (causes.length > 0 ? own : [])),
    ...CLIENT_MARKS,
    API_PATH,
    KUBERNETES,
  ];
  const missed = patterns.flatMap(alternativesOf).filter((pattern) =>
    LINES.some((line) => {
      const spans = new RegExp(pattern, `${pattern.flags}d`).exec(line)?.indices.filter(Boolean);
      // A lookahead or the punctuation beside a match may complete the clue.
      return (
        spans && cluesIn(line.slice(Math.max(0, spans[0][0] - 2), Math.max(...spans.flat()) + 1)).length === 0
      );
    }),
  );
  assert.deepEqual(missed.map(String), []);
});

test('the search of a log stops at no ordinary line', () => {
  const cluesIn = clueSearch(['10.96.0.1:443']);
  for (const line of [
    '{"level":"info","msg":"request done","path":"/api/v1/orders/7","status":200,"error":null}',
    '192.0.2.7 - - [01/Jan/2026:10:00:00 +0000] "GET /missing HTTP/1.1" 404 153 "-" "curl/8.5.0"',
    'ERROR cannot reach redis: dial tcp 192.0.2.31:6379: i/o timeout',
    'WARN token expired, 401 Unauthorized, retrying with timeout=5s',
  ])
    assert.deepEqual(cluesIn(line), [], line);
});

test('every repeat in a wording has a bound, so that hostile text cannot stall the reader', () => {
  // A pattern that is anchored at the start is tried once.
  for (const { source } of ERROR_PATTERNS.flatMap(patternsOf).filter(
    (pattern) => !pattern.source.startsWith('^'),
  ))
    assert.doesNotMatch(source.replace(/\\.|\[[^\]]*\]/g, ''), /[*+]|,\}/, source);
});
