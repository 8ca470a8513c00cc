import * as z from 'zod/mini';
import { CATALOGUE, isCode } from '../../../diagnosis/catalogue/catalogue.ts';
import { PLACEHOLDERS } from '../../../diagnosis/catalogue/cause.ts';
import type { Fault, KnownFacts } from '../../../diagnosis/fault.ts';
import { command } from '../../../diagnosis/fix.ts';
import { findingSchema } from '../../../diagnosis/schema.ts';
import { decodeJson } from '../../../lib/decode.ts';
import type { Unread } from '../objects.ts';
import type { AgentReport } from '../observation.ts';
import { type Log, stampedLines } from './logs.ts';

const MAX_EVIDENCE = 100;
const MAX_QUOTED_LINES = 20;
/** A value that no program takes for a flag, and no reader for a sentence. */
const PLAIN_VALUE = /^[\w/*.[][\w/*.[\]@%+=:,-]{0,500}$/;
/** The cluster says which pod a command acts on. */
const FROM_THE_CLUSTER = ['namespace', 'account', 'pod', 'container', 'node'];

const optionalText = z.optional(z.string());
const lineSchema = z.extend(z.partial(findingSchema), {
  level: z.string(),
  cause: optionalText,
  warning: optionalText,
  cleared: optionalText,
  identity: optionalText,
  server: optionalText,
});

type Line = z.infer<typeof lineSchema>;
type AgentFinding = Partial<z.infer<typeof findingSchema>> & { code: string };

/**
 * Turns a finding that kubereach printed in a pod into a fault. Returns nothing if this release does not know its code.
 * Any container could have forged it, so its own fix is never offered as advice: the catalogue's is used instead.
 */
export function faultFromFinding(finding: AgentFinding): Fault | undefined {
  const { code, variant = '', confidence, evidence = [], facts, permissions } = finding;
  if (!isCode(code)) return undefined;
  const found = {
    code,
    variant: Object.hasOwn(CATALOGUE[code].variants ?? {}, variant) ? variant : undefined,
    likely: confidence === 'likely',
    evidence: evidence.slice(0, MAX_EVIDENCE),
    facts: safeFacts(facts ?? {}),
    permissions,
  } as Fault;
  return facts ? found : withQuotedMessage(found, finding.fix ?? []);
}

/** Keeps the facts that are safe in a fix: known ones with plain values, which do not say what a command acts on. */
function safeFacts(facts: Record<string, string>): KnownFacts {
  const isSafe = ([name, value]: [string, string]): boolean =>
    Object.hasOwn(PLACEHOLDERS, name) && !FROM_THE_CLUSTER.includes(name) && PLAIN_VALUE.test(value);
  return Object.fromEntries(Object.entries(facts).filter(isSafe));
}

/** Quotes what a container wrote, for a finding that has no facts to fill the catalogue's fix with. */
function withQuotedMessage(found: Fault, message: string[]): Fault {
  const lines = message.flatMap((text) => text.split(/\r?\n/)).filter((line) => line.trim());
  const quoted = lines.slice(0, MAX_QUOTED_LINES).map((line) => `It wrote: "${line.trim()}"`);
  const name = found.variant ? `${found.code}/${found.variant}` : found.code;
  const nextStep = ['This explains the cause and its fix:', command`kubereach explain ${name}`];
  return { ...found, evidence: [...found.evidence, ...quoted], nextStep };
}

/** Reads the code that starts the termination message of kubereach's init container. The rest is only quoted. */
export function faultFromTermination(message: string): Fault | undefined {
  const code = /^[a-z-]+/.exec(message)?.[0] ?? '';
  return faultFromFinding({ code, fix: [message] });
}

/** Replays the log of the init container or the sidecar, to find its latest result and the warnings not yet cleared. */
export function reportInLog(log: Log, container: string): AgentReport | Unread {
  let state: { line: Line; since: number } | undefined;
  const warnings = new Map<string, Fault | undefined>();
  for (const { text, at } of stampedLines(log)) {
    const line = decodeJson(lineSchema, text);
    if (line?.warning) warnings.set(line.warning, faultFromFinding({ ...line, code: line.warning }));
    else if (line?.cleared) warnings.delete(line.cleared);
    else if (line && isChangeOfState(line)) state = { line, since: at };
  }
  if (!state) return { unread: `the log of ${container} has no result yet`, isLog: true };

  const { line, since } = state;
  const cause = line.cause ? faultFromFinding({ ...line, code: line.cause }) : undefined;
  if (line.cause && !cause)
    return { unread: `${container} reports ${line.cause}, which only a later release knows`, isLog: true };
  const known = [...warnings.values()].filter((warning) => warning !== undefined);
  return { container, cause, since, identity: line.identity, warnings: known };
}

/** Whether a line of kubereach's log says that the checks began to fail or to pass. */
function isChangeOfState({ cause, level, server, identity }: Line): boolean {
  if (cause) return true;
  // Of the lines at the level info, only that of a success names the apiserver or the identity.
  return level === 'info' && Boolean(server ?? identity);
}
