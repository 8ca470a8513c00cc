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

export type Selector = z.infer<typeof selectorSchema>;

/** Whether labels match a label selector. An empty or absent selector selects everything. */
export function selects(selector: Selector | null | undefined, labels: Record<string, string>): boolean {
  const label = (key: string): string | undefined => (Object.hasOwn(labels, key) ? labels[key] : undefined);
  if (Object.entries(selector?.matchLabels ?? {}).some(([key, value]) => label(key) !== value)) return false;
  return (selector?.matchExpressions ?? []).every(({ key, operator, values }) => {
    const exists = label(key) !== undefined;
    const listed = values?.some((value) => value === label(key)) ?? false;
    return { In: listed, NotIn: !listed, Exists: exists, DoesNotExist: !exists }[operator];
  });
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
  if (terms.length === 0 || terms.map(([term]) => term).join('') !== text) return undefined;
  return {
    matchExpressions: terms.map(([, negatedKey, key = '', sign, value, setOperator, list]) => {
      if (negatedKey) return { key: negatedKey, operator: 'DoesNotExist' };
      if (!sign && !setOperator) return { key, operator: 'Exists' };
      const values = (value ?? list ?? '').split(',').map((each) => each.trim());
      return { key, operator: sign === '!=' || setOperator === 'notin' ? 'NotIn' : 'In', values };
    }),
  };
}

/** Labels as a selector's text spells them. */
export function pairsOf(labels: Selector['matchLabels']): string[] {
  return Object.entries(labels ?? {}).map((pair) => pair.join('='));
}
