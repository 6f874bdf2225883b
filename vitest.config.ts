import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { noSkips } from './test/support/no-skips.js';
import { testsNeedingSdk } from './test/support/sdk-users.js';
import { SlowFirst } from './test/support/sequencer.js';
import { VULKAN_TOOLS } from './tools/setup/requirements.js';
import { currentStack } from './tools/setup/vulkan-stack.js';

const script = process.env.npm_lifecycle_event;
const onlyPeers = script === 'test:peers';
const withPeers = onlyPeers || script === 'test:all' || process.argv.some((arg) => /test.peers/.test(arg));

// CI must run everything, so there a missing SDK fails the tests.
const leftOut = process.env.CI || VULKAN_TOOLS.isMet() ? [] : testsNeedingSdk();
if (leftOut.length > 0) console.warn(`skipped, as they need ${VULKAN_TOOLS.name}: ${leftOut.join(' ')}`);

export default defineConfig({
  test: {
    include: [onlyPeers ? 'test/peers/**/*.test.ts' : 'test/**/*.test.ts'],
    exclude: withPeers ? leftOut : ['test/peers/**', ...leftOut],
    // Tests load native code and set environment variables, which threads would share.
    pool: 'forks',
    // The default leaves a core free, which on two would double the time.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    sequence: { sequencer: SlowFirst },
    ...(process.env.CI && { reporters: ['default', noSkips] }),
    // Tests run on lavapipe wherever they are, unless the caller names a driver.
    env: { ...currentStack(), ...(process.env.VK_DRIVER_FILES && { VK_DRIVER_FILES: process.env.VK_DRIVER_FILES }) },
    globalSetup: 'test/support/global-setup.ts',
    testTimeout: process.env.SCORIA_FUZZ_RUNS ? 0 : 300_000,
    hookTimeout: 600_000,
  },
});
