import { defineConfig } from 'vitest/config';
import { currentStack } from './tools/setup/vulkan-stack.js';

const peers = process.env.npm_lifecycle_event === 'test:peers' || process.argv.some((arg) => /test.peers/.test(arg));

export default defineConfig({
  test: {
    include: [peers ? 'test/peers/**/*.test.ts' : 'test/**/*.test.ts'],
    exclude: peers ? [] : ['test/peers/**'],
    // Tests load native code and set environment variables, which threads would share.
    pool: 'forks',
    // Tests run on lavapipe wherever they are, unless the caller names a driver.
    env: { ...currentStack(), ...(process.env.VK_DRIVER_FILES && { VK_DRIVER_FILES: process.env.VK_DRIVER_FILES }) },
    globalSetup: 'test/support/global-setup.ts',
    testTimeout: process.env.SCORIA_FUZZ_RUNS ? 0 : 300_000,
    hookTimeout: 600_000,
  },
});
