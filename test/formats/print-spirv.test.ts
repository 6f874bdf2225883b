import { expect, test } from 'vitest';
import { bytesOf, wordsOf } from '../../src/base/byte-source.js';
import { printGraphModule } from '../../src/formats/spirv-graph/print.js';
import { bindInOrder, GraphWriter } from '../../src/formats/spirv-graph/write.js';
import { HEADER_WORDS } from '../../src/spirv/module.js';
import { printSpirv } from '../../src/spirv/print.js';
import { graphCase } from '../compiler/numerics/random-graphs.js';
import { fuzzBytes } from '../support/fuzz.js';
import { repoPath } from '../support/paths.js';
import { assemble, compileShaderFile } from '../support/spirv.js';

function graphs(count) {
  const writer = new GraphWriter({ debugInfo: true, replicatedComposites: true });
  for (let seed = 0; seed < count; seed++)
    writer.addEntryPoint(`"graph" \\ é${seed}`, bindInOrder(graphCase(seed).graph));
  return writer.finish().words;
}

const shader = (name, ...flags) => compileShaderFile(repoPath('test/native/layer/shaders', name), flags);

test.each([
  ['graphs', () => graphs(40)],
  ['a shader with debug information', () => shader('functions.comp', '-gVS')],
  ['wide and specialized constants', () => shader('specialized.spvasm')],
])('spirv-as turns the text of %s back into the same words', (_, make) => {
  const words = make();
  const again = assemble(printGraphModule(words), ['--preserve-numeric-ids']);
  expect(again.subarray(HEADER_WORDS).join()).toBe(words.subarray(HEADER_WORDS).join());
});

test('operators appear by name', () => {
  expect(printGraphModule(graphs(1))).toContain(` ${graphCase(0).graph.nodes[0].op} %`);
});

test('damaged modules give text or a clear error', () => {
  const corpus = [graphs(1), shader('specialized.spvasm')].map(bytesOf);
  expect(fuzzBytes(corpus, (bytes) => printSpirv(wordsOf(bytes)), { runs: 200 }).accepted).toBeGreaterThan(0);
});
