import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { ROOT } from './run.ts';

/** The code blocks of a page, from each section whose heading matches. What precedes the first has the page's title. */
export function codeBlocks(page, heading = /./) {
  return readFileSync(ROOT + page, 'utf8')
    .split(/^## /m)
    .filter((section) => heading.test(section.split('\n')[0]))
    .flatMap((section) => [...section.matchAll(/^```(\w*)\n([\s\S]*?)^```$/gm)])
    .map(([, language, text]) => ({ language, text }));
}

/** The commands of a `console` block, each with the lines that the page shows of its output. */
export function commandsIn(text) {
  return text
    .split(/^\$ /m)
    .slice(1)
    .map((entry) => {
      const [command, ...shown] = entry.trimEnd().split('\n');
      return { command, shown };
    });
}

/** Numbers, times and spacing differ from run to run. A metric's 0 or 1 does not. */
const steady = (line) =>
  line
    .replace(/ \(\d+ ms\)$/, '')
    .replace(/[\d-]{10}T[\d:.]+Z/g, 'TIME')
    .replace(/(?<!^kubereach_\S+ (?=[01]$))\b\d[\d.e+hms]*/g, 'N')
    .replace(/\s+/g, ' ')
    .trim();

/** Asserts that the output has the lines that a page shows, in that order. Only `...` may stand for other lines. */
export function assertShows(output, shown) {
  const literal = (line) => steady(line).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const pattern = shown
    .map((line) => (line.trim() === '...' ? '(?:.*\\n)*?' : `${literal(line)}\\n`))
    .join('');
  const actual = `${output.trimEnd().split('\n').map(steady).join('\n')}\n`;
  assert.ok(
    new RegExp(`^${pattern}$`).test(actual),
    `The page shows\n${shown.join('\n')}\nbut it printed\n${output}`,
  );
}
