/** `npm run setup [-- --tests] [-- --types] [-- --bench]`: provides what the machine lacks, then builds. */
import { parseArgs } from 'node:util';
import { buildParts, DEFAULT_PARTS } from './build/parts.js';
import { provide } from './setup/provide.js';
import { BENCH_PEERS, pythonEnvironment } from './setup/python.js';
import { BASICS, TEST_EXTRAS } from './setup/requirements.js';
import { exposeCachedStack } from './setup/vulkan-stack.js';
import { runScript } from './support/process.js';

const { values } = parseArgs({
  options: { tests: { type: 'boolean' }, types: { type: 'boolean' }, bench: { type: 'boolean' } },
});

await runScript('setup', async () => {
  for (const requirement of values.tests ? [...BASICS, ...TEST_EXTRAS] : BASICS) await provide(requirement);
  exposeCachedStack();
  await buildParts(values.types ? [...DEFAULT_PARTS, 'types'] : DEFAULT_PARTS);
  if (values.bench) for (const requirements of Object.values(BENCH_PEERS)) await pythonEnvironment(requirements);
});
