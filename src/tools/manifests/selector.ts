import * as z from 'zod/mini';
import { labelsSchema, listOf } from './workload.ts';

const expressionSchema = z.object({
  key: z.string(),
  operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
  values: listOf(z.coerce.string()),
});
export const selectorSchema = z.object({
  matchLabels: labelsSchema,
  matchExpressions: listOf(expressionSchema),
});

type Expression = z.infer<typeof expressionSchema>;
export type Selector = z.infer<typeof selectorSchema>;

/** Whether labels match a label selector. An empty or absent selector selects everything. */
export function selects(selector: Selector | null | undefined, labels: Record<string, string>): boolean {
  const label = (key: string): string | undefined => (Object.hasOwn(labels, key) ? labels[key] : undefined);
  const hasLabels = Object.entries(selector?.matchLabels ?? {}).every(([key, value]) => label(key) === value);
  const expressions = selector?.matchExpressions ?? [];
  return hasLabels && expressions.every((expression) => satisfies(label(expression.key), expression));
}

/** Whether a label's value, which is undefined if the label is absent, satisfies an expression. */
function satisfies(value: string | undefined, { operator, values }: Expression): boolean {
  const exists = value !== undefined;
  const isListed = exists && (values ?? []).includes(value);
  return { In: isListed, NotIn: !isListed, Exists: exists, DoesNotExist: !exists }[operator];
}

const KEY = '[\\w./-]+';
/** One term and its comma: `!canary`, `app`, `app=web`, `app!=web` or `tier notin (a, b)`. */
const TERM = new RegExp(
  `\\s*(?:!\\s*(${KEY})|(${KEY})\\s*(?:(==?|!=)\\s*([\\w.-]*)|\\s(in|notin)\\s*\\(([\\w.,\\s-]*)\\))?)\\s*(?:,(?!\\s*$)|$)`,
  'gy',
);

/** Reads a selector as kubectl's -l takes it. Gives nothing if any part of the text is not a term. */
export function parseSelector(text: string): Selector | undefined {
  const terms = [...text.matchAll(TERM)];
  const matchedText = terms.map(([term]) => term).join('');
  if (terms.length === 0 || matchedText !== text) return undefined;
  return { matchExpressions: terms.map(asExpression) };
}

/**
 * Turns a match of TERM into an expression.
 * `app=web` has a `sign` and a `value`, and `app in (a, b)` has a `setOperator` and a `list`.
 */
function asExpression(term: RegExpExecArray): Expression {
  const [, negatedKey, key = '', sign, value = '', setOperator, list = ''] = term;
  if (negatedKey) return { key: negatedKey, operator: 'DoesNotExist' };
  if (sign) return { key, operator: sign === '!=' ? 'NotIn' : 'In', values: [value] };
  if (!setOperator) return { key, operator: 'Exists' };
  const values = list.split(',').map((each) => each.trim());
  return { key, operator: setOperator === 'notin' ? 'NotIn' : 'In', values };
}

/** Writes each label as a selector's text spells it, such as `app=web`. */
export function pairsOf(labels: Selector['matchLabels']): string[] {
  return Object.entries(labels ?? {}).map((pair) => pair.join('='));
}
