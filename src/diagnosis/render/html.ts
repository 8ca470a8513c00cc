/** Markup that kubereach wrote itself. Everything else that enters a template is escaped. */
export class Html {
  readonly markup: string;

  constructor(markup: string) {
    this.markup = markup;
  }
}

type Content = Html | string | number | null | undefined | false | Content[];

/** Builds markup from a template, and escapes the values. `false` and `undefined` give nothing. */
export function html(literals: TemplateStringsArray, ...contents: Content[]): Html {
  // `String.raw` only interleaves the literals with the values here.
  return new Html(String.raw({ raw: literals }, ...contents.map(render)));
}

/** Escapes a sentence, and shows what stands between backticks as code. */
export function withCode(sentence: string): Html {
  // Splitting on a pattern with a group leaves what the group matched at the odd indexes.
  const parts = sentence.split(/`([^`]+)`/);
  return html`${parts.map((part, index) => (index % 2 === 1 ? html`<code>${part}</code>` : part))}`;
}

function render(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (Array.isArray(content)) return content.map(render).join('');
  if (content === null || content === undefined || content === false) return '';
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export const PAGE_STYLE = `
:root { color-scheme: light dark; --ink: #1d2430; --faint: #5d6675; --paper: #fff; --panel: #f3f5f8;
  --line: #d9dee6; --pass: #1a7f45; --warn: #9a6400; --fail: #c62f2f; --bar: #4472c4 }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ee; --faint: #9aa4b2; --paper: #14181e;
  --panel: #1e242d; --line: #333c48; --pass: #4cc27f; --warn: #e0ac3f; --fail: #f47171; --bar: #6f9be6 } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.3rem; line-height: 1.3; margin: 0 } h2 { font-size: 1.05rem; margin: 2rem 0 .5rem } h3 { font-size: 1rem; margin: 0 }
p, ul { margin: .4rem 0 } small, .skip, .faint { color: var(--faint) }
.pass { color: var(--pass) } .warn { color: var(--warn) } .fail { color: var(--fail) }
article { border-left: 4px solid; background: var(--panel); padding: .8rem 1rem; margin: 1rem 0 }
article > :not(h3) { color: var(--ink) }
pre { background: var(--paper); border: 1px solid var(--line); padding: .5rem .7rem; margin: .4rem 0;
  overflow-x: auto; user-select: all; font-size: .85rem }
code { font-size: .9em }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .35rem .6rem .35rem 0; border-top: 1px solid var(--line) }
th, .number, time { white-space: nowrap } .number { text-align: right; font-variant-numeric: tabular-nums }
.track { position: relative; height: .7rem; margin-top: .4rem } td:has(.track) { width: 22% }
.track i { position: absolute; inset-block: 0; min-width: 3px; background: var(--bar) }
.track i.fail { background: var(--fail) }
.timeline { height: 1.6rem; background: color-mix(in srgb, var(--pass) 30%, var(--paper)) }
.axis { display: flex; justify-content: space-between; gap: 1rem; margin-bottom: .8rem }
@media (max-width: 40rem) { td:has(.track) { display: none } time { white-space: normal } }
`;
