import { readFileSync } from 'node:fs';
import { CATALOGUE, CODES, type Code, SECTIONS } from '../src/diagnosis/catalogue/catalogue.ts';
import type { Fault } from '../src/diagnosis/fault.ts';
import { describeWaiting } from '../src/diagnosis/render/text.ts';
import { explanationOf } from '../src/tools/explain/explanation.ts';

/** For each cause, the errors that other programs print for it. */
export const COMMON_ERRORS = new Map(
  readFileSync(new URL('../test/fixtures/common-errors.txt', import.meta.url), 'utf8')
    .trim()
    .split('\n\n')
    .slice(1)
    .map((paragraph) => {
      const [heading = '', ...errors] = paragraph.split('\n');
      return [heading.slice(1, -1), errors];
    }),
);

const INTRODUCTION = `# Causes

<!-- Generated from src/diagnosis/catalogue and test/fixtures/common-errors.txt by \`npm run generate\`. -->

Every code that a report can carry, with the errors that it causes and its fix. Search this page for your error, or run:

\`\`\`sh
kubereach explain 'dial tcp 10.96.0.1:443: i/o timeout'
\`\`\`

A report fills in the words in capitals. Where the evidence allows, it also names a narrower *variant* of the cause.

If *waiting will not help*, the init container gives up at once. If *waiting alone will not help*, somebody must fix
something, and the init container keeps trying until its timeout. A variant may differ from its cause in this.`;

/** docs/causes.md, whose headings are the alerts' runbook anchors. */
export function renderCausesDoc(): string {
  const sections = Object.entries(SECTIONS).map(([title, causes]) => ({
    title,
    codes: Object.keys(causes) as Code[],
  }));
  const index = sections.map(({ title, codes }) => `| ${title} | ${codes.map(linkTo).join(', ')} |`);
  const paragraphs = [
    INTRODUCTION,
    '## Index',
    ['| Subject | Codes |', '|---|---|', ...index].join('\n'),
    ...sections.flatMap(({ title, codes }) => [`## ${title}`, ...codes.flatMap(entryFor)]),
  ];
  return `${paragraphs.join('\n\n')}\n`;
}

function entryFor(code: Code): string[] {
  const cause = CATALOGUE[code];
  const errors = COMMON_ERRORS.get(code);
  return [
    `### ${code}`,
    ...(errors ? [fenced('text', errors.join('\n'))] : []),
    `**${cause.summary}** ${escapeMarkdown(cause.about)} ${describeWaiting(code)}`.trimEnd(),
    ...fixFor({ code }),
    ...variantsOf(code),
  ];
}

/** A variant that several codes share is described under the first, and linked from the others. */
function variantsOf(code: Code): string[] {
  return Object.entries(CATALOGUE[code].variants ?? {}).flatMap(([name, variant]) => {
    const first = CODES.find((other) => Object.values(CATALOGUE[other].variants ?? {}).includes(variant));
    if (first !== code) return [`Variant \`${name}\`: see [${first}](#${first}).`];
    return [`Variant \`${name}\`: **${variant.summary}**`, ...fixFor({ code, variant: name } as Fault)];
  });
}

function fixFor(cause: Pick<Fault, 'code' | 'variant'>): string[] {
  return explanationOf(cause).fix.map((step) => {
    if (typeof step === 'string') return escapeMarkdown(step);
    return fenced(step.kind === 'command' ? 'sh' : '', step.text);
  });
}

function linkTo(code: Code): string {
  return `[${code}](#${code})`;
}

function fenced(language: string, text: string): string {
  return `\`\`\`${language}\n${text}\n\`\`\``;
}

function escapeMarkdown(prose: string): string {
  return prose.replaceAll('*', '\\*');
}
