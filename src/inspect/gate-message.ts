import * as z from 'zod/mini';
import { CATALOGUE, isCode } from '../causes/catalogue.ts';
import type { Fault } from '../causes/fault.ts';
import { type Outcome, passed, skipped } from '../checks/outcome.ts';
import { GATE } from '../inject/containers.ts';
import { shaped } from '../manifests/read.ts';
import { shellWord } from '../text/printable.ts';
import type { Subject } from './subject.ts';

const stateSchema = z.nullish(
  z.object({ terminated: z.nullish(z.object({ exitCode: z.number(), message: z.nullish(z.string()) })) }),
);
const statusesSchema = z.nullish(
  z.array(z.object({ name: z.string(), state: stateSchema, lastState: stateSchema })),
);

const HEADLINE = /^([a-z-]+) \((proven|likely); [^)]*\): (.*)/;

/** The pod can write anything there, so the message is only ever evidence: the fix is the catalogue's. */
export function checkGate({ workload, namespace }: Subject): Outcome<true> {
  const statuses = shaped(workload.manifest, statusesSchema, ['status', 'initContainerStatuses']) ?? [];
  for (const { name, state, lastState } of statuses) {
    const { exitCode, message } = state?.terminated ?? lastState?.terminated ?? {};
    const [headline = '', ...rest] = message?.trim().split('\n') ?? [];
    const [, code = '', confidence, summary] = HEADLINE.exec(headline) ?? [];
    if (!isCode(code)) continue;
    const found: Fault = {
      code,
      variant: Object.entries(CATALOGUE[code].variants ?? {}).find(
        ([, variant]) => variant.summary === summary,
      )?.[0],
      likely: confidence === 'likely',
      evidence: [
        `${name} ended with ${headline}`,
        ...rest.filter((line) => line.startsWith('  · ')).map((line) => line.slice(4)),
      ],
      fix: [
        "The gate's own report has the fix filled in:",
        `kubectl logs ${shellWord(workload.metadata.name ?? '')} -n ${shellWord(namespace)} -c ${shellWord(name)}`,
      ],
    };
    return exitCode === 0 ? passed(`${name} failed open`, found) : found;
  }
  const gate = statuses.find(({ name }) => name === GATE);
  if (!gate) return skipped('the pod has none');
  const exitCode = gate.state?.terminated?.exitCode;
  return exitCode === 0
    ? passed(`${gate.name} opened`)
    : skipped(
        `${gate.name} has named no cause${exitCode ? `, and exited ${exitCode}: read its log` : ' yet'}`,
      );
}
