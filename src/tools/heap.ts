import { setFlagsFromString } from 'node:v8';

/**
 * Pages of JSON and trees of YAML are garbage at once, and V8 would let hundreds of megabytes of them pile up.
 * This makes it collect once the heap has grown by `growthPercent`.
 */
export function collectEagerly(growthPercent = 20): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString(`--heap-growing-percent=${growthPercent}`);
}
