import { type Fault, fault } from '../causes/fault.ts';
import { type Api, unavailableGroups } from '../rights/discovery.ts';
import { listed } from '../text/words.ts';

/** Only ever a warning, so discovery that fails is passed over. */
export async function checkAggregatedApis(api: Api): Promise<Fault | undefined> {
  const groups = await unavailableGroups(api);
  const name = groups[0]?.split('/').reverse().join('.');
  return name
    ? fault('aggregated-api-unavailable', [`No answer from ${listed(groups)}.`], { facts: { name } })
    : undefined;
}
