import type { FixStep } from '../fix.ts';
import type { CheckResult, Diagnosis, Finding, Outage } from '../schema.ts';
import { outageLength, outageName, podLocation, toSecond, whereOlderOutagesAre } from './diagnosis.ts';
import { Html, html, PAGE_STYLE, withCode } from './html.ts';
import { headline, MARKS } from './text.ts';
import { verdictLine } from './verdict.ts';

/** The page's Content-Security-Policy. It runs no script and loads nothing. */
export const PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/** Renders `/diagnose` for a browser, in the same order as the text. */
export function renderPage(diagnosis: Diagnosis): string {
  const { status, cause, warnings } = diagnosis;
  const { tone, text } = verdictLine(diagnosis);
  const where = podLocation(diagnosis);
  return html`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>kubereach: ${cause?.code ?? warnings[0]?.code ?? status}</title><link rel="icon" href="data:,">
<style>${new Html(PAGE_STYLE)}</style>
<h1 class="${tone}">${MARKS[tone]} ${text}</h1>
${where && html`<p id="pod">In ${where}</p>`}
<p class="faint">${subtitle(diagnosis)}</p>
${cause && findingBox(cause, 'fail', `Cause: ${headline(cause)}`)}
${warnings.map((warning) => findingBox(warning, 'warn', `Warning: ${warning.code}`))}
${clientSteps(diagnosis.steps)}
<h2>Checks</h2>${checkTable(diagnosis.checks)}
<h2>Outages</h2>${timeline(diagnosis)}${outageTable(diagnosis)}
<div class="faint" id="older">${whereOlderOutagesAre(diagnosis).map(fixStep)}</div>
</html>`.markup;
}

/** Says since when the workload has been failing, which server was checked, as whom, and when. */
function subtitle({ cause, outages, target, identity, checkedAt }: Diagnosis): string {
  const failingSince = cause ? outages.at(-1)?.start : undefined;
  const parts = [
    failingSince && `Since ${toSecond(failingSince)}`,
    target?.server,
    identity && `as ${identity.username}`,
    `checked at ${toSecond(checkedAt)}`,
  ];
  return parts.filter(Boolean).join(' · ');
}

function findingBox({ summary, evidence, fix }: Finding, tone: string, title: string): Html {
  return html`<article class="${tone}"><h3>${title}</h3><p>${withCode(summary)}</p>
<ul>${evidence.map(listItem)}</ul><p><b>Fix</b></p>
${fix.map(fixStep)}</article>`;
}

function fixStep(step: FixStep): Html {
  return typeof step === 'string' ? html`<p>${withCode(step)}</p>` : html`<pre>${step.text}</pre>`;
}

function listItem(line: string): Html {
  return html`<li>${withCode(line)}</li>`;
}

function clientSteps(steps: string[]): Html | false {
  return steps.length > 0 && html`<h2>How the client chose its server</h2><ol>${steps.map(listItem)}</ol>`;
}

/** One row for each check, with a bar that shows when it ran and for how long. */
function checkTable(checks: CheckResult[]): Html {
  const total = totalDuration(checks);
  const rows = checks.map(({ name, status, detail, durationMs }, index) => {
    const ran = status !== 'skip';
    const start = totalDuration(checks.slice(0, index));
    return html`<tr><th class="${status}">${MARKS[status]} ${name}</th><td class="${ran ? '' : 'skip'}">${withCode(detail || 'skipped')}</td>
<td class="number">${ran && `${durationMs.toFixed(1)} ms`}</td>
<td><div class="track">${ran && bar({ start, length: durationMs, total }, status, name)}</div></td></tr>`;
  });
  return html`<table id="checks">${rows}</table>`;
}

function totalDuration(checks: CheckResult[]): number {
  return checks.reduce((sum, check) => sum + check.durationMs, 0);
}

/** Draws the outages as red bars on a green track that ends now. */
function timeline({ outages, watchingSince, checkedAt, outagesDropped }: Diagnosis): Html {
  // If older outages were forgotten, the time before the oldest one must not look healthy.
  const [oldest] = outages;
  const first = outagesDropped > 0 && oldest ? oldest.start : watchingSince;
  const total = millisecondsBetween(first, checkedAt);
  const bars = outages.map((outage) => {
    const start = millisecondsBetween(first, outage.start);
    const length = millisecondsBetween(outage.start, outage.end ?? checkedAt);
    return bar({ start, length, total }, 'fail', outageName(outage));
  });
  return html`<div class="track timeline" id="timeline" role="img" aria-label="Outages over time">${bars}</div>
<div class="axis"><small>${toSecond(first)}</small><small>${toSecond(checkedAt)}</small></div>`;
}

function millisecondsBetween(earlier: string, later: string): number {
  return Date.parse(later) - Date.parse(earlier);
}

/** Draws a bar on a track that runs from 0 to `total`. */
function bar(place: { start: number; length: number; total: number }, tone: string, title: string): Html {
  const percent = (part: number): string => `${((100 * part) / (place.total || 1)).toFixed(2)}%`;
  return html`<i class="${tone}" title="${title}" style="left: min(${percent(place.start)}, 100% - 3px); width: ${percent(place.length)}"></i>`;
}

function outageTable({ outages, checkedAt }: Diagnosis): Html {
  if (outages.length === 0) return html`<p>None since this sidecar started.</p>`;
  const rows = outages.toReversed().map((outage) => outageRow(outage, checkedAt));
  return html`<table id="outages">${rows}</table>`;
}

function outageRow(outage: Outage, now: string): Html {
  return html`<tr><td><time>${toSecond(outage.start)}</time></td><td class="number">${outageLength(outage, now)}</td>
<td><b class="${outage.end ? '' : 'fail'}">${outageName(outage)}</b><br><small>${withCode(outage.evidence[0] ?? '')}</small></td></tr>`;
}
