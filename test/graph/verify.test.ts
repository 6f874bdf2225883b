/** Each ERROR_IF of TOSA 1.0, and each limit of level 8K, broken in a graph that is otherwise legal. */
import { describe, expect, test } from 'vitest';
import { GraphError, LimitError } from '../../src/base/errors.js';
import { GraphBuilder, verifyGraph } from '../../src/graph/index.js';
import { COMBINATIONS, operatorCase } from '../compiler/numerics/random-graphs.js';

/** From text such as `i8[1,8,8,4]`. */
function value(text) {
  const [, element, shape] = /(\w+)(\[.*)/.exec(text);
  return { type: { element, shape: JSON.parse(shape) } };
}

function single(op, types, attributes) {
  const [inputs, outputs] = types.split('->').map((side) => (side.match(/\S+/g) ?? []).map(value));
  return { inputs, outputs, nodes: [{ op, attributes, inputs, outputs, location: 'here' }] };
}

const NAN = { nanMode: 'propagate' };
const SUM = { accumulator: 'i32', localBound: false, inputZp: 0, weightZp: 0 };
const CONV = { ...SUM, pad: [0, 0, 0, 0], stride: [1, 1], dilation: [1, 1] };
const POOL = { kernel: [2, 2], stride: [2, 2], pad: [0, 0, 0, 0] };
const SCALE = {
  scale32: true,
  rounding: 'single',
  perChannel: false,
  inputUnsigned: false,
  outputUnsigned: false,
  inputZp: 0,
  outputZp: 0,
};
const RESIZE = { mode: 'nearest', scale: [2, 1, 2, 1], offset: [0, 0], border: [1, 1] };

const WINDOW_FAULTS = [
  [{ stride: [0, 1] }, 'stride must be at least 1'],
  [{ pad: [0, 0, -1, 0] }, 'pad must not be negative'],
  [{ stride: [4, 4] }, 'must be a multiple of its step of 4'],
  [{ stride: [1] }, 'stride must be a list of 2'],
  [{ stride: [8193, 1] }, 'level 8K allows at most 8192', LimitError],
];
const POOL_FAULTS = [
  ...WINDOW_FAULTS,
  [{ kernel: [2, 0] }, 'kernel must be at least 1'],
  [{ kernel: [10, 2] }, 'the window must fit'],
  [{ pad: [2, 0, 0, 0] }, 'pad must be smaller than the kernel'],
];
const CONV_FAULTS = [
  ...WINDOW_FAULTS,
  [{ dilation: [1, 0] }, 'dilation must be at least 1'],
  [{ dilation: [4096, 1] }, 'the dilated kernel size is 12288', LimitError],
  [{ inputZp: 128 }, 'input_zp must be a value of i8'],
  [{ accumulator: 'f32' }, 'are not allowed'],
];
const AXIS_FAULTS = [-1, 2].map((axis) => [{ axis }, 'axis must be an axis of the input']);

/** A legal use, then faults: other attributes, other types, or both, with a part of the message. */
const TABLE = [
  ['ARGMAX', 'f32[2,3] -> i32[2]', { axis: 1, ...NAN }, [...AXIS_FAULTS, [{ nanMode: 3 }, 'nan_mode must be one of']]],
  ['MAX_POOL2D', 'i8[1,8,8,4] -> i8[1,4,4,4]', { ...POOL, ...NAN }, POOL_FAULTS],
  [
    'AVG_POOL2D',
    'i16[1,8,8,4] -> i16[1,4,4,4]',
    { ...POOL, accumulator: 'i32', inputZp: 0, outputZp: 0 },
    [...POOL_FAULTS, [{ inputZp: 1 }, 'input_zp must be 0 for i16'], [{ outputZp: 1 }, 'output_zp must be 0 for i16']],
  ],
  [
    'CONV2D',
    'i8[1,8,8,4] i8[5,3,3,4] i32[5] -> i32[1,6,6,5]',
    CONV,
    [
      ...CONV_FAULTS,
      ['i8[1,8,8,4] i8[5,3,3,4] i32[4] -> i32[1,6,6,5]', 'bias must hold one value, or one per output channel'],
      ['i8[1,8,8,3] i8[5,3,3,4] i32[5] -> i32[1,6,6,5]', 'the same input channels'],
      ['i8[8,8,4] i8[5,3,3,4] i32[5] -> i32[1,6,6,5]', 'input must have rank 4'],
      ['i8[1,8,8,4] i8[5,3,3,4] -> i32[1,6,6,5]', 'its input bias is missing'],
      [['i8[1,8,8,4] i4[5,3,3,4] i32[5] -> i32[1,6,6,5]', { weightZp: 1 }], 'weight_zp must be 0 for i4'],
    ],
  ],
  [
    'DEPTHWISE_CONV2D',
    'i8[1,8,8,4] i8[3,3,4,2] i32[8] -> i32[1,6,6,8]',
    CONV,
    [...CONV_FAULTS, ['i8[1,8,8,4] i8[3,3,4,2] i32[4] -> i32[1,6,6,8]', 'bias must hold']],
  ],
  [
    'CONV3D',
    'i8[1,4,4,4,1] i8[1,3,3,3,1] i32[1] -> i32[1,2,2,2,1]',
    { ...SUM, pad: [0, 0, 0, 0, 0, 0], stride: [1, 1, 1], dilation: [1, 1, 1] },
    [
      [{ stride: [1, 1, 2] }, 'multiple of its step'],
      [{ pad: [0, 0, 0, 0, 0, -1] }, 'pad must not be negative'],
      [{ dilation: [0, 1, 1] }, 'dilation must be at least 1'],
    ],
  ],
  [
    'TRANSPOSE_CONV2D',
    'i8[1,4,4,2] i8[3,3,3,2] i32[1] -> i32[1,8,9,3]',
    { ...SUM, outPad: [-1, 0, 0, 0], stride: [2, 2] },
    [
      [{ outPad: [0, 0, 0, -3] }, 'out_pad must be greater than minus the kernel size'],
      [{ stride: [2, 0] }, 'stride must be at least 1'],
      ['i8[1,4,4,2] i8[3,3,3,2] i32[2] -> i32[1,8,9,3]', 'bias must hold'],
    ],
  ],
  [
    'FFT2D',
    'f32[1,4,8] f32[1,4,8] -> f32[1,4,8] f32[1,4,8]',
    { inverse: false, localBound: false },
    [
      ['f32[1,4,6] f32[1,4,6] -> f32[1,4,6] f32[1,4,6]', 'powers of two'],
      ['f32[1,4,8] f32[1,8,8] -> f32[1,4,8] f32[1,4,8]', 'both inputs must have the same shape'],
      ['f32[1,4,8] f32[1,4,8] -> f32[1,4,8]', 'too few results'],
    ],
  ],
  [
    'RFFT2D',
    'f32[1,4,8] -> f32[1,4,5] f32[1,4,5]',
    { localBound: false },
    [['f32[1,3,8] -> f32[1,3,5] f32[1,3,5]', 'powers of two']],
  ],
  [
    'MATMUL',
    'f16[2,3,4] f16[2,4,5] -> f32[2,3,5]',
    { aZp: 0, bZp: 0 },
    [
      [{ bZp: 1 }, 'B_zp must be 0 for f16'],
      ['f16[2,3,4] f16[2,3,5] -> f32[2,3,5]', "A's last extent"],
      ['f16[2,3,4] f16[1,4,5] -> f32[2,3,5]', 'the same batch extent'],
    ],
  ],
  [
    'CLAMP',
    'f32[4] -> f32[4]',
    { min: 0, max: 6, ...NAN },
    [
      [{ max: -1 }, 'max must not be less than min'],
      [{ min: NaN }, 'must not be NaN'],
    ],
  ],
  [
    'ADD',
    'i32[2,1] i32[1,3] -> i32[2,3]',
    {},
    [
      ['i32[2,2] i32[1,3] -> i32[2,3]', 'must be equal, or 1'],
      ['i32[2,3] i32[3] -> i32[2,3]', 'the same rank'],
      ['i8[2,3] i8[2,3] -> i8[2,3]', 'it takes a first input of i32, f16, bf16, f32'],
      ['i32[65536,1] i32[1,8192] -> i32[65536,8192]', 'the size in bytes', LimitError],
    ],
  ],
  [
    'SELECT',
    'bool[2,1] i8[1,3] i8[1,1] -> i8[2,3]',
    {},
    [['bool[2,2] i8[1,3] i8[1,1] -> i8[2,3]', 'must be equal, or 1']],
  ],
  [
    'MUL',
    'i16[4] i16[4] -> i32[4]',
    { shift: 0 },
    [
      [{ shift: 1 }, 'shift must be 0 unless'],
      [{ shift: 64 }, '0 to 63'],
    ],
  ],
  ['TABLE', 'i16[4] i16[513] -> i32[4]', {}, [['i16[4] i16[512] -> i32[4]', '513 for i16']]],
  [
    'NEGATE',
    'i32[4] -> i32[4]',
    { inputZp: 0, outputZp: 0 },
    [
      [{ inputZp: 1 }, 'input1_zp must be 0'],
      [{ outputZp: 1 }, 'output_zp must be 0'],
    ],
  ],
  ['REDUCE_SUM', 'f32[2,3] -> f32[2,1]', { axis: 1 }, AXIS_FAULTS],
  ['REVERSE', 'i8[2,3] -> i8[2,3]', { axis: 1 }, AXIS_FAULTS],
  [
    'CONCAT',
    'i8[2,3] i8[2,4] -> i8[2,7]',
    { axis: 1 },
    [
      ...AXIS_FAULTS,
      ['-> i8[2,7]', 'its input input1 is missing'],
      ['i8[2,3] i8[4] -> i8[2,7]', 'the same rank'],
      ['i8[2,3] i8[3,4] -> i8[2,7]', 'agree on every other axis'],
      [`${'i8[2,1] '.repeat(65)}-> i8[2,65]`, 'the count of inputs is 65', LimitError],
    ],
  ],
  [
    'PAD',
    'i8[2] -> i8[5]',
    { padding: [1, 2], value: 0 },
    [
      [{ padding: [4, -1] }, 'must not be negative'],
      [{ padding: [3] }, 'two values for each axis'],
      [{ value: 200 }, 'pad_const must be a value of i8'],
    ],
  ],
  [
    'RESHAPE',
    'i8[2,3] -> i8[6]',
    { shape: [6] },
    [
      [{ shape: [7] }, 'the count of elements must not change'],
      [{ shape: [-1, -1] }, 'a single -1'],
    ],
  ],
  [
    'SLICE',
    'i8[5] -> i8[2]',
    { start: [3], size: [2] },
    [
      [{ start: [-1] }, 'start must not be negative'],
      [{ size: [0] }, 'size must be positive'],
      [{ start: [4] }, 'must lie inside the input'],
      [{ start: [0, 0] }, 'one value per axis'],
    ],
  ],
  [
    'TILE',
    'i8[2] -> i8[6]',
    { multiples: [3] },
    [
      [{ multiples: [3, 1] }, 'one value per axis'],
      [{ multiples: [0] }, 'must be positive'],
    ],
  ],
  [
    'TRANSPOSE',
    'i8[2,3] -> i8[3,2]',
    { perms: [1, 0] },
    [[1, 1], [2, 0], [-1, 0], [0]].map((perms) => [{ perms }, 'each axis once']),
  ],
  ['GATHER', 'i8[2,5,3] i32[2,4] -> i8[2,4,3]', {}, [['i8[2,5,3] i32[1,4] -> i8[2,4,3]', 'the same batch extent']]],
  [
    'SCATTER',
    'i8[2,5,3] i32[2,4] i8[2,4,3] -> i8[2,5,3]',
    {},
    [['i8[2,5,3] i32[2,4] i8[2,4,2] -> i8[2,5,3]', 'must be [N,W,C]']],
  ],
  [
    'RESIZE',
    'i8[1,3,5,1] -> i8[1,6,10,1]',
    RESIZE,
    [
      [{ scale: [2, 0, 2, 1] }, 'scale must be positive'],
      [{ scale: [2, 1, 2049, 1024] }, 'at most 2048'],
      [{ scale: [2, 32, 2, 1] }, 'greater than 1/16'],
      ...[-3, 32].map((offset) => [{ offset: [0, offset] }, 'offset must lie in']),
      ...[-33, 2].map((border) => [{ border: [border, 1] }, 'border must lie in']),
      [{ scale: [4, 2, 2, 1] }, 'multiple of its step of 2'],
      [{ scale: [257, 1, 2, 1] }, 'the scale is 257', LimitError],
      [{ mode: 'bilinear' }, 'integer bilinear mode widens'],
      ['i8[1,8192,5,1] -> i8[1,16384,10,1]', 'below 16384'],
    ],
  ],
  ['CAST', 'f16[4] -> f32[4]', {}, [['f16[4] -> bf16[4]', 'are not allowed']]],
  [
    'RESCALE',
    'i16[2,3] i32[1] i8[1] -> i16[2,3]',
    SCALE,
    [
      ...['inputZp', 'outputZp'].map((key) => [{ [key]: 1 }, 'a zero point must be 0 unless']),
      [{ inputUnsigned: true, inputZp: 5 }, 'must be 0 or 32768'],
      [{ outputUnsigned: true, outputZp: 5 }, 'must be 0 or 32768'],
      [{ inputUnsigned: true, outputUnsigned: true }, 'must not both be unsigned'],
      [{ scale32: false }, 'the multiplier must be i32 with scale32'],
      [{ perChannel: true }, 'one value per channel'],
      ['i48[2,3] i32[1] i8[1] -> i16[2,3]', 'are not allowed'],
      [['i16[2,3] i16[1] i8[1] -> i16[2,3]', { scale32: false, rounding: 'double' }], 'double rounding needs scale32'],
      [['i16[] i32[1] i8[1] -> i16[]', { perChannel: true }], 'rank 1 or more'],
      ...['i32[2] i32[1] i8[1] -> i8[2]', 'i8[2] i32[1] i8[1] -> i32[2]'].flatMap((types) =>
        ['inputUnsigned', 'outputUnsigned'].map((key) => [[types, { [key]: true }], 'both must have 8 or 16 bits']),
      ),
    ],
  ],
];

describe.each(TABLE)('%s', (op, legalTypes, legalAttributes, faults) => {
  test('the legal use passes', () => {
    expect(() => verifyGraph(single(op, legalTypes, legalAttributes))).not.toThrow();
  });

  test.each(faults.map(([change, rule, kind = GraphError]) => [change, rule, kind]))('%j: %s', (change, rule, kind) => {
    const parts = [change].flat();
    const types = parts.find((part) => typeof part === 'string') ?? legalTypes;
    const attributes = { ...legalAttributes, ...parts.find((part) => typeof part === 'object') };
    const verify = () => verifyGraph(single(op, types, attributes));
    expect(verify).toThrow(kind);
    expect(verify).toThrow(rule);
    expect(verify).toThrow(`${op}(${(types.split('->')[0].match(/\S+/g) ?? []).slice(0, 8).join(', ')}`);
  });
});

test('every operator refuses a result of another shape', () => {
  const firsts = COMBINATIONS.filter(({ op }, i) => COMBINATIONS[i - 1]?.op !== op);
  expect(firsts).toHaveLength(66);
  for (const combination of firsts) {
    const { graph } = operatorCase(combination, 'plain', 1);
    const node = graph.nodes.at(-1);
    const { element, shape } = node.outputs[0].type;
    const outputs = [{ type: { element, shape: [(shape[0] ?? 1) + 1, ...shape.slice(1)] } }, ...node.outputs.slice(1)];
    const broken = { ...graph, outputs, nodes: [...graph.nodes.slice(0, -1), { ...node, outputs }] };
    expect(() => verifyGraph(broken), node.op).toThrow(new RegExp(`^${node.op}\\(.*the result must be`));
  }
});

test('a message names the operator, its shapes, its place, the rule and the attributes', () => {
  const g = new GraphBuilder();
  g.location = 'block3/pool';
  expect(() => g.maxPool2d(g.input('i8', [1, 7, 8, 4]), { kernel: [2, 2], stride: [2, 2] })).toThrow(
    "MAX_POOL2D(i8[1,7,8,4]) at block3/pool: the window's travel of 5 must be a multiple of its step of 2 " +
      '{kernel=[2,2] nanMode=propagate pad=[0,0,0,0] stride=[2,2]}',
  );
});

test('values must be defined once, before their uses', () => {
  const graph = single('ABS', 'i32[2] -> i32[2]', {});
  expect(() => verifyGraph({ ...graph, inputs: [] })).toThrow('nothing before it defines it');
  expect(() => verifyGraph({ ...graph, nodes: [...graph.nodes, ...graph.nodes] })).toThrow('defined twice');
  expect(() => verifyGraph({ ...graph, outputs: [] })).toThrow('has no output');
  expect(() => verifyGraph(single('ABS', 'i32[1,1,1,1,1,1,1] -> i32[1]', {}))).toThrow('rank of a tensor is 7');
  expect(() => verifyGraph(single('ABS', 'i32[0] -> i32[0]', {}))).toThrow('at least 1');
});
