/** The modules and data that the C cases read. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bindInOrder, GraphWriter, writeSpirvGraph } from '../../../src/formats/spirv-graph/write.js';
import { DYNAMIC, GraphBuilder } from '../../../src/graph/index.js';
import { evaluateGraph } from '../../../src/graph/reference/evaluate.js';
import { assembleGraph, BAD_BROADCAST, SPECIALIZED_SHIFT, UNSET_OUTPUT } from '../../support/graph-assembly.js';
import { repoPath } from '../../support/paths.js';
import { Random } from '../../support/random.js';
import { frameGraph, modelFiles } from './models.js';
import { assemble, compileShaderFile } from '../../support/spirv.js';

const ELEMENTS = 'bool int8_t uint16_t float16_t bfloat16_t floate4m3_t floate5m2_t float int64_t double'.split(' ');
const SHADERS =
  'add.comp functions.comp ranks.comp plain.comp replicated.comp specialized.spvasm corners.vert paint.frag texels.comp';

function graphOf(element, shape, define) {
  const g = new GraphBuilder();
  return g.build(define(g, g.input(element, shape)));
}

/** Graph constant 0, which the C case supplies. */
function supplied(element, shape, bytes = new Uint8Array()) {
  return { type: { element, shape }, constant: { id: 0, read: () => bytes } };
}

const written = (graph, slots = {}) => writeSpirvGraph({ ...bindInOrder(graph), ...slots }).words;
const inversion = (shape) => written(graphOf('i8', shape, (g, x) => g.unary('BITWISE_NOT', x)));

function entryPoints() {
  const writer = new GraphWriter();
  writer.addEntryPoint('negate', bindInOrder(graphOf('i32', [8], (g, x) => g.negate(x))));
  writer.addEntryPoint('absolute', bindInOrder(graphOf('i32', [8], (g, x) => g.unary('ABS', x))));
  return writer.finish().words;
}

function arrays() {
  const g = new GraphBuilder();
  const [a, b] = [g.input('i32', [8]), g.input('i32', [8])];
  const slots = (binding) => [0, 1].map((arrayElement) => ({ set: 0, binding, arrayElement, arrayLength: 2 }));
  return written(g.build(g.sub(a, b), g.add(a, b)), { inputSlots: slots(0), outputSlots: slots(1) });
}

function deep() {
  const random = new Random(7);
  const [shape, weights] = [[1, 12, 12, 16], random.bytes(16 * 3 * 3 * 16)];
  const weight = supplied('i8', [16, 3, 3, 16], weights);
  const graph = graphOf('i8', shape, (g, x) => {
    const layer = (y) =>
      g.rescale(g.conv2d(y, weight, g.constant('i32', [1], [0]), { pad: [1, 1, 1, 1] }), 'i8', 0.001);
    return layer(layer(x));
  });
  const files = { 'deep.spv': written(graph), 'deep-weights.bin': weights };
  for (const which of [0, 1]) {
    const bytes = (files[`deep-input-${which}.bin`] = random.bytes(12 * 12 * 16));
    files[`deep-output-${which}.bin`] = evaluateGraph(graph, [{ element: 'i8', shape, bytes }])[0].bytes;
  }
  return files;
}

function graphs() {
  const scale = graphOf('i32', [8], (g, x) => g.add(g.mul(x, supplied('i32', [8])), g.reduce('REDUCE_SUM', x, 0)));
  const slot = (set, binding) => [{ set, binding, arrayElement: 0 }];
  const identity = (g, x) => g.conv2d(x, g.constant('i8', [1, 1, 1, 1], [1]), g.constant('i32', [1], [0]));
  return {
    'scale.spv': written(scale),
    'sparse.spv': written(scale, { inputSlots: slot(3, 9), outputSlots: slot(1, 4) }),
    'offset.spv': written(graphOf('i32', [2, 4], (g, x) => g.add(x, supplied('i32', [2, 4])))),
    'identity-convolution.spv': written(graphOf('i8', [1, 1, 4, 1], identity)),
    'invert.spv': inversion([1, 7, 13, 4]),
    'unshaped.spv': inversion([DYNAMIC, DYNAMIC, DYNAMIC, DYNAMIC]),
    'entry-points.spv': entryPoints(),
    'arrays.spv': arrays(),
    'shift.spv': assembleGraph(SPECIALIZED_SHIFT),
    'bad-broadcast.spv': assembleGraph(BAD_BROADCAST),
    'unset-output.spv': assembleGraph(UNSET_OUTPUT),
    ...deep(),
    ...modelFiles('frame', frameGraph()),
  };
}

/** An ordinary shader of 40 KB. */
function large() {
  const sums = Array.from({ length: 2000 }, (_, i) => `%v${i + 1} = OpIAdd %int %v${i} %v0`);
  return assemble(`OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main"
    OpExecutionMode %main LocalSize 1 1 1
    %void = OpTypeVoid
    %action = OpTypeFunction %void
    %int = OpTypeInt 32 0
    %v0 = OpConstant %int 1
    %main = OpFunction %void None %action
    %entry = OpLabel
    ${sums.join('\n')}
    OpReturn
    OpFunctionEnd`);
}

function shaders() {
  const compile = (name, ...flags) => compileShaderFile(repoPath('test/native/layer/shaders', name), flags);
  return Object.fromEntries([
    ...SHADERS.split(' ').map((name) => [name.replace(/\.\w+$/, '.spv'), compile(name)]),
    ...ELEMENTS.map((element) => [`elements-${element}.spv`, compile('elements.comp', `-DELEMENT=${element}`)]),
    ...['float-1', 'float-4', 'int8_t-4'].flatMap((variant) => {
      const [element, count] = variant.split('-');
      const flags = [`-DELEMENT=${element}`, `-DCOUNT=${count}`];
      return ['TENSORS', 'BUFFERS'].map((kind) => [
        `speed-${variant}-${kind}.spv`,
        compile('speed.comp', `-D${kind}`, ...flags),
      ]);
    }),
    ['large.spv', large()],
  ]);
}

export function writeAssets(folder: string): void {
  for (const [name, data] of Object.entries({ ...graphs(), ...shaders() })) writeFileSync(join(folder, name), data);
}
