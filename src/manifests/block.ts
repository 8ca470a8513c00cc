import { Document, visit } from 'yaml';

/** Strings that no version of YAML could take for anything else. All others are quoted. */
const PLAIN =
  /^(?!(y|n|yes|no|on|off|true|false|null|e[+-]?\d+)$)([a-z/]|--[a-z]|\d+(m|Mi)$)[\w./=@-]*(:[\w./@-]+)*$/i;

/** A value as block-style YAML, indented to `column`. */
export function asBlock(value: object, column: number): string {
  const document = new Document(value, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar: (_, node) => {
      if (typeof node.value === 'string' && !PLAIN.test(node.value)) node.type = 'QUOTE_DOUBLE';
    },
  });
  return document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true })
    .replace(/[^\n]+/g, (line) => ' '.repeat(column) + line);
}
