/** Brings `dist/` up to date, so that a single test file run by hand tries the current command line. */
import { buildDist } from '../../tools/build/javascript.js';
import { exposeCachedStack } from '../../tools/setup/vulkan-stack.js';

export async function setup(): Promise<void> {
  exposeCachedStack();
  await buildDist();
}
