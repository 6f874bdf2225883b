/** The form of rewritten shaders. What they compute is tested through the layer, in test/native/layer. */
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { bytesOf, wordsOf } from '../../src/base/byte-source.js';
import { LimitError } from '../../src/base/errors.js';
import { rewriteTensorShader } from '../../src/compiler/tensor-shaders/index.js';
import { printSpirv } from '../../src/spirv/print.js';
import { fuzzBytes } from '../support/fuzz.js';
import { repoPath } from '../support/paths.js';
import { assemble, compileShaderFile, spirvProblems } from '../support/spirv.js';

const FULL = { features: { int8: true, storage8: true, storage16: true, replicatedComposites: true } };
const BARE = { kind: 'cpu', features: { int8: false, storage8: false, storage16: false, replicatedComposites: false } };

const path = (name) => repoPath('test/native/layer/shaders', name);
const shader = (name, flags?, target?) => compileShaderFile(path(name), flags, target);

function rewritten(words, device = FULL, target?) {
  const result = rewriteTensorShader(words, device);
  expect(spirvProblems(result, target)).toBe('');
  const text = printSpirv(result);
  expect(text.replace(/".*"/g, '')).not.toMatch(/Op\w+ARM|Capability \w+ARM/);
  return text;
}

/** The assembly test shader, with some of its text replaced. */
function edited(...replacements) {
  const text = readFileSync(path('specialized.spvasm'), 'utf8');
  return assemble(replacements.reduce((result, [from, to]) => result.replace(from, to), text));
}

describe('rewritten shaders are valid and free of tensors', () => {
  const narrow = ['bool', 'int8_t', 'uint16_t', 'float16_t', 'bfloat16_t', 'floate4m3_t', 'floate5m2_t'];
  test.each(narrow)('%s, with and without narrow storage', (element) => {
    const words = shader('elements.comp', [`-DELEMENT=${element}`]);
    expect(rewritten(words)).not.toContain('OpAtomic');
    expect(rewritten(words, BARE)).not.toMatch(/StorageBuffer\d+BitAccess/);
  });

  test.each(['float', 'int64_t', 'double'])('%s', (element) => {
    rewritten(shader('elements.comp', [`-DELEMENT=${element}`]));
  });

  test.each(['ranks.comp', 'corners.vert', 'paint.frag', 'specialized.spvasm'])('%s', (name) => {
    rewritten(shader(name));
  });

  test.each(['vulkan1.0', 'vulkan1.1', 'vulkan1.3'])('functions, for %s, need no variable pointers', (target) => {
    const text = rewritten(shader('functions.comp', [], target), FULL, target);
    expect(text).not.toContain('VariablePointers');
    expect(text).toContain('StorageBufferArrayNonUniformIndexing');
  });

  test('with source-level debug information', () => {
    expect(rewritten(shader('functions.comp', ['-gVS']))).toContain('OpName');
  });

  test('beside a graph in the same module', () => {
    const graph = `OpGraphEntryPointARM %graph "graph" %target %target
      %graph = OpGraphARM %graph_type
      %x = OpGraphInputARM %target_type %zero
      OpGraphSetOutputARM %x %zero
      OpGraphEndARM`;
    rewritten(
      edited(
        ['OpExtension', 'OpCapability GraphARM\nOpExtension "SPV_ARM_graph"\n$&'],
        ['%main = ', '%graph_type = OpTypeGraphARM 1 %target_type %target_type\n$&'],
        ['OpFunctionEnd', `$&\n${graph}`],
      ),
    );
  });
});

test('memory operands carry over', () => {
  const text = rewritten(shader('specialized.spvasm'));
  expect(text).toMatch(/OpLoad .* Aligned\|MakePointerVisible\|NonPrivatePointer 16 %\d+/);
  expect(text).toMatch(/OpStore .* Aligned\|MakePointerAvailable\|NonPrivatePointer 4 %\d+/);
  expect(rewritten(shader('ranks.comp'))).toContain('Nontemporal');
});

test('replicated composites are spelled out only for a driver without them', () => {
  const words = shader('replicated.comp');
  expect(rewritten(words)).toMatch(/ConstantCompositeReplicateEXT[^]*CompositeConstructReplicateEXT/);
  expect(rewritten(words, BARE)).not.toMatch(/Replicate|replicated_composites|PhysicalStorage/);
});

describe('refusals', () => {
  test.each([
    [
      'the wrong element type',
      [['%nothing = OpTensorReadARM %int', '%nothing = OpTensorReadARM %long']],
      /element type/,
    ],
    [
      'a choice between tensors',
      [['OpCopyObject %target_type', 'OpSelect %target_type %more %loaded']],
      /yields a tensor/,
    ],
    ['too many coordinates', [['OpSpecConstant %int 2', 'OpConstant %int 7']], /1 to 6 coordinates/],
    ['too long an access', [['%four = OpConstant %int 4', '%four = OpConstant %int 4097']], /limit is 4096/],
  ])('%s', (_, replacements, message) => {
    expect(() => rewriteTensorShader(edited(...replacements), FULL)).toThrow(message);
  });

  test('a small module that would grow without bound', () => {
    const copies = Array.from({ length: 100 }, (_, i) => `%c${i} = OpConstantCompositeReplicateEXT %huge %one\n`);
    const huge = `%many = OpConstant %int 65000\n%huge = OpTypeArray %int %many\n${copies.join('')}$&`;
    expect(() => rewriteTensorShader(edited(['%main = ', huge]), BARE)).toThrow(LimitError);
  });
});

test('damaged shaders give a module or a clear error', () => {
  const names = ['functions.comp', 'specialized.spvasm', 'replicated.comp', 'paint.frag'];
  const corpus = [...names.map((name) => shader(name)), shader('elements.comp', ['-DELEMENT=bool'])].map(bytesOf);
  let run = 0;
  const counts = fuzzBytes(corpus, (bytes) => rewriteTensorShader(wordsOf(bytes), run++ % 2 ? BARE : FULL));
  console.log('tensor shaders', counts);
  expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(50);
});
