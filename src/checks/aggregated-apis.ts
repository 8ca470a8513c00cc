import { type Fault, fault, isFault } from '../causes/fault.ts';
import { type Api, discover } from '../rights/discovery.ts';
import { listed } from '../text/words.ts';

/** Only ever a warning, so discovery that fails is passed over. */
export async function checkAggregatedApis(api: Api): Promise<Fault | undefined> {
  const found = await discover(api, '/apis', { oneRequest: true });
  const [first] = isFault(found) ? [] : found.unavailable;
  if (isFault(found) || !first) return undefined;
  const name = first.split('/').reverse().join('.');
  return fault('aggregated-api-unavailable', [`No answer from ${listed(found.unavailable)}.`], {
    facts: { name },
  });
}
