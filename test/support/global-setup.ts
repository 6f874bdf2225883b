/** Brings `dist/` up to date, so that a single test file run by hand tries the current command line. */
import { buildDist } from '../../tools/build/javascript.js';
import { exposeCachedStack } from '../../tools/setup/vulkan-stack.js';

export async function setup(): Promise<void> {
  exposeCachedStack();
  // A file that does not parse fails the tests that use it, and need not stop the others.
  await buildDist().catch(console.error);
}
