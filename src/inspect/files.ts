import { asWorkload } from '../manifests/workload.ts';
import { Chain } from '../pass/chain.ts';
import { buildReport } from '../report/build.ts';
import type { Report } from '../report/schema.ts';
import type { Requirement } from '../rights/requirement.ts';
import { UsageError } from '../settings/usage-error.ts';
import { ownView } from '../view/own.ts';
import { examine } from './examine.ts';
import { fileSource, readManifests } from './file-source.ts';
import type { InspectSettings } from './options.ts';
import { checkRightsInFiles } from './rights.ts';

export async function inspectFiles(settings: InspectSettings, requirements: Requirement[]): Promise<Report> {
  const { filename, container, hostRoot, namespace = 'default' } = settings;
  if (hostRoot && ownView().kind(hostRoot) !== 'directory')
    throw new UsageError(`--host-root is "${hostRoot}", but must be a directory`);
  const manifests = await readManifests(filename);
  const workloads = manifests.flatMap((manifest) => asWorkload(manifest) ?? []);
  if (workloads.length === 0) throw new UsageError(`there is no Pod or workload in ${filename.join(', ')}`);

  const chain = new Chain<string>([]);
  const source = fileSource(manifests, namespace);
  for (const workload of workloads) {
    const place = workload.namespace && workload.namespace !== namespace ? `${workload.namespace}/` : '';
    await examine(chain, workload, {
      source,
      namespace,
      container,
      hostRoot,
      live: false,
      prefix: workloads.length > 1 ? `${place}${workload.title} ` : '',
      more: { rights: requirements.length > 0 && ((subject) => checkRightsInFiles(subject, requirements)) },
    });
  }
  return buildReport(chain.draft);
}
