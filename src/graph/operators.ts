/**
 * The operator table: all that Scoria knows of an operator's form, in one row. What it computes is stated twice
 * elsewhere, on purpose: by its kernel and by the reference.
 */
import type { ElementType } from '../base/element.js';
import type { Attributes, BlockMatch, BlockSearch, Convolution, OperatorName } from './attributes.js';
import type { AnyNode, Node } from './ir.js';
import { attribute, choice, flag, ints, shape, tensor, withAxes, zeroPoint, type OperandSlot } from './operands.js';
import type { ShapeRule } from './rules.js';
import * as types from './signatures.js';
import { FLOATS, FP8, INTEGERS, signature, uniform, withInt16Extension, type Signature } from './signatures.js';
import * as rules from './tensor-rules.js';
import * as windows from './window-rules.js';

export const TOSA_INSTRUCTIONS = 'TOSA.001000.1';
export const MOTION_INSTRUCTIONS = 'Arm.MotionEngine.100';
export type InstructionSet = typeof TOSA_INSTRUCTIONS | typeof MOTION_INSTRUCTIONS;

/**
 * - `elementwise`: each result element depends on the input elements at its own (broadcast) position, and on tables.
 * - `view`: each result element is an input element, or a constant, at a position known at compile time.
 * - `indexed`: elements move to positions that the data decides.
 */
export type Category =
  'elementwise' | 'view' | 'reduction' | 'convolution' | 'matmul' | 'pool' | 'fft' | 'indexed' | 'resize' | 'motion';

export interface OperatorRow<OperatorAttributes> {
  /** Within the operator's instruction set. */
  readonly opcode: number;
  readonly category: Category;
  /** The operands, in the order of the SPIR-V instruction. */
  readonly operands: readonly OperandSlot<keyof OperatorAttributes & string>[];
  readonly signatures: readonly Signature[];
  readonly rule: ShapeRule<OperatorAttributes>;
}

/** A row for an operator that is not known until run time. */
export type AnyOperatorRow = OperatorRow<Readonly<Record<string, unknown>>>;

type Types = readonly ElementType[];
type Row<Op extends OperatorName> = OperatorRow<Attributes[Op]>;

const AXIS = attribute('axis', { kind: 'int' });
const NAN_MODE = choice('nanMode', ['propagate', 'ignore']);
const ACCUMULATOR = choice('accumulator', ['i32', 'f16', 'f32', 'i48'], 'acc_type');
const LOCAL_BOUND = flag('localBound');
const POOL_WINDOW = [ints('kernel', 2), ints('stride', 2), ints('pad', 4)];
const PAIR = [tensor('input1'), tensor('input2')];

const BOOL: Types = ['bool'];
const ARITHMETIC: Types = ['i32', ...FLOATS];
const ACTIVATIONS: Types = ['i8', 'i16', ...FLOATS];
const NUMBERS: Types = [...INTEGERS, ...FLOATS];
const STORED: Types = [...NUMBERS, ...FP8];
const MOVABLE = uniform(['bool', ...STORED]);

function row<OperatorAttributes>(
  opcode: number,
  category: Category,
  operands: NoInfer<OperatorRow<OperatorAttributes>['operands']>,
  signatures: readonly Signature[],
  rule: NoInfer<ShapeRule<OperatorAttributes>>,
): OperatorRow<OperatorAttributes> {
  return { opcode, category, operands, signatures, rule };
}

function unary(opcode: number, accepted: Types, name: string = 'input1'): Row<'ABS'> {
  return row(opcode, 'elementwise', [tensor(name)], uniform(accepted), rules.unchanged);
}

function binary(opcode: number, accepted: Types, result?: ElementType): Row<'ADD'> {
  return row(opcode, 'elementwise', PAIR, uniform(accepted, 2, result), rules.broadcast);
}

function extremum(opcode: number): Row<'MAXIMUM'> {
  return row(opcode, 'elementwise', [NAN_MODE, ...PAIR], uniform(ARITHMETIC, 2), rules.broadcast);
}

function reduction(opcode: number, accepted: Types): Row<'REDUCE_SUM'> {
  return row(opcode, 'reduction', [AXIS, withAxes('input')], uniform(accepted), rules.reduce);
}

function extremumReduction(opcode: number): Row<'REDUCE_MAX'> {
  return row(opcode, 'reduction', [AXIS, NAN_MODE, withAxes('input')], uniform(NUMBERS), rules.reduce);
}

function dotProductOperands(rank: number): OperandSlot<'accumulator' | 'localBound' | 'inputZp' | 'weightZp'>[] {
  const tensors = [tensor('input', rank), tensor('weight', rank), tensor('bias', 1)];
  return [ACCUMULATOR, LOCAL_BOUND, ...tensors, zeroPoint('inputZp', 0), zeroPoint('weightZp', 1)];
}

function convolution(opcode: number, axes: number, rule: ShapeRule<Convolution>): Row<'CONV2D'> {
  const window = [ints('pad', 2 * axes), ints('stride', axes), ints('dilation', axes)];
  return row(opcode, 'convolution', [...window, ...dotProductOperands(axes + 2)], types.CONVOLUTION, rule);
}

const BLOCK_WINDOW: readonly OperandSlot<keyof BlockMatch>[] = (
  ['kernelSizes', 'searchWindowSizes', 'inputStrides', 'windowStrides', 'windowOffsets', 'padding'] as const
).map((key) => ints(key, key === 'padding' ? undefined : 2));
const BLOCK_IMAGES = [tensor('template', 4), tensor('search', 4)];

function blockSearch(opcode: number, results: Types, rule: ShapeRule<BlockSearch>): Row<'MIN_SAD'> {
  const pattern = attribute('searchPattern', { kind: 'enum', cases: ['raster', 'spiral'], first: 0 });
  const signatures = [signature(['i8', 'i8'], results, MOTION_INSTRUCTIONS)];
  return row(opcode, 'motion', [...BLOCK_WINDOW, pattern, ...BLOCK_IMAGES], signatures, rule);
}

export const OPERATORS: { readonly [Op in OperatorName]: Row<Op> } = {
  ARGMAX: {
    opcode: 0,
    category: 'reduction',
    operands: [AXIS, NAN_MODE, withAxes('input')],
    signatures: withInt16Extension(uniform([...ACTIVATIONS, ...FP8], 1, 'i32')),
    rule: rules.argmax,
  },
  AVG_POOL2D: {
    opcode: 1,
    category: 'pool',
    operands: [
      ...POOL_WINDOW,
      ACCUMULATOR,
      tensor('input', 4),
      zeroPoint('inputZp', 0),
      zeroPoint('outputZp', 'output'),
    ],
    signatures: types.AVERAGE,
    rule: windows.pool,
  },
  CONV2D: convolution(2, 2, windows.convolution),
  CONV3D: convolution(3, 3, windows.convolution),
  DEPTHWISE_CONV2D: convolution(4, 2, windows.depthwise),
  FFT2D: {
    opcode: 5,
    category: 'fft',
    operands: [flag('inverse'), LOCAL_BOUND, tensor('input_real', 3), tensor('input_imag', 3)],
    signatures: [signature(['f32', 'f32'], ['f32', 'f32'], 'EXT-FFT')],
    rule: rules.fft,
  },
  MATMUL: {
    opcode: 6,
    category: 'matmul',
    operands: [tensor('A', 3), tensor('B', 3), zeroPoint('aZp', 0, 'A_zp'), zeroPoint('bZp', 1, 'B_zp')],
    signatures: types.MATRIX_PRODUCT,
    rule: rules.matmul,
  },
  MAX_POOL2D: {
    opcode: 7,
    category: 'pool',
    operands: [...POOL_WINDOW, NAN_MODE, tensor('input', 4)],
    signatures: withInt16Extension(uniform([...ACTIVATIONS, ...FP8])),
    rule: windows.pool,
  },
  RFFT2D: {
    opcode: 8,
    category: 'fft',
    operands: [LOCAL_BOUND, tensor('input_real', 3)],
    signatures: [signature(['f32'], ['f32', 'f32'], 'EXT-FFT')],
    rule: rules.realFft,
  },
  TRANSPOSE_CONV2D: {
    opcode: 9,
    category: 'convolution',
    operands: [ints('outPad', 4), ints('stride', 2), ...dotProductOperands(4)],
    signatures: types.CONVOLUTION,
    rule: windows.transposedConvolution,
  },
  CLAMP: {
    opcode: 10,
    category: 'elementwise',
    operands: [
      attribute('min', { kind: 'scalar', of: 0 }, 'min_val'),
      attribute('max', { kind: 'scalar', of: 0 }, 'max_val'),
      NAN_MODE,
      tensor('input'),
    ],
    signatures: withInt16Extension(uniform(ACTIVATIONS)),
    rule: rules.clamp,
  },
  ERF: unary(11, FLOATS, 'input'),
  SIGMOID: unary(12, FLOATS, 'input'),
  TANH: unary(13, FLOATS, 'input'),
  ADD: binary(14, ARITHMETIC),
  ARITHMETIC_RIGHT_SHIFT: row(15, 'elementwise', [flag('round'), ...PAIR], uniform(INTEGERS, 2), rules.broadcast),
  BITWISE_AND: binary(16, INTEGERS),
  BITWISE_OR: binary(17, INTEGERS),
  BITWISE_XOR: binary(18, INTEGERS),
  INTDIV: binary(19, ['i32']),
  LOGICAL_AND: binary(20, BOOL),
  LOGICAL_LEFT_SHIFT: binary(21, INTEGERS),
  LOGICAL_RIGHT_SHIFT: binary(22, INTEGERS),
  LOGICAL_OR: binary(23, BOOL),
  LOGICAL_XOR: binary(24, BOOL),
  MAXIMUM: extremum(25),
  MINIMUM: extremum(26),
  MUL: {
    opcode: 27,
    category: 'elementwise',
    operands: [...PAIR, attribute('shift', { kind: 'element', of: 'i8' })],
    signatures: [...uniform(INTEGERS, 2, 'i32'), ...uniform(FLOATS, 2)],
    rule: rules.multiply,
  },
  POW: binary(28, FLOATS),
  SUB: binary(29, ARITHMETIC),
  TABLE: {
    opcode: 30,
    category: 'elementwise',
    operands: [tensor('input1'), tensor('table', 1)],
    signatures: withInt16Extension([...uniform(['i8'], 2), ...uniform(['i16'], 2, 'i32')]),
    rule: rules.table,
  },
  ABS: unary(31, ARITHMETIC),
  BITWISE_NOT: unary(32, INTEGERS),
  CEIL: unary(33, FLOATS),
  CLZ: unary(34, ['i32']),
  COS: unary(35, FLOATS),
  EXP: unary(36, FLOATS),
  FLOOR: unary(37, FLOATS),
  LOG: unary(38, FLOATS),
  LOGICAL_NOT: unary(39, BOOL),
  NEGATE: {
    opcode: 40,
    category: 'elementwise',
    operands: [tensor('input1'), zeroPoint('inputZp', 0, 'input1_zp'), zeroPoint('outputZp', 'output')],
    signatures: uniform(NUMBERS),
    rule: rules.unchanged,
  },
  RECIPROCAL: unary(41, FLOATS),
  RSQRT: unary(42, FLOATS),
  SIN: unary(43, FLOATS),
  SELECT: {
    opcode: 44,
    category: 'elementwise',
    operands: [...PAIR, tensor('input3')],
    signatures: [...BOOL, ...NUMBERS].map((type) => signature(['bool', type, type], [type])),
    rule: rules.broadcast,
  },
  EQUAL: binary(45, ARITHMETIC, 'bool'),
  GREATER: binary(46, ARITHMETIC, 'bool'),
  GREATER_EQUAL: binary(47, ARITHMETIC, 'bool'),
  REDUCE_ALL: reduction(48, BOOL),
  REDUCE_ANY: reduction(49, BOOL),
  REDUCE_MAX: extremumReduction(50),
  REDUCE_MIN: extremumReduction(51),
  REDUCE_PRODUCT: reduction(52, FLOATS),
  REDUCE_SUM: reduction(53, ARITHMETIC),
  CONCAT: row(
    54,
    'view',
    [AXIS, { ...withAxes('input1'), kind: 'tensors' }],
    withInt16Extension(MOVABLE),
    rules.concat,
  ),
  PAD: {
    opcode: 55,
    category: 'view',
    operands: [withAxes('input1'), shape('padding'), attribute('value', { kind: 'element', of: 0 }, 'pad_const')],
    signatures: MOVABLE,
    rule: rules.pad,
  },
  RESHAPE: row(56, 'view', [tensor('input1'), shape('shape')], MOVABLE, rules.reshape),
  REVERSE: row(57, 'view', [AXIS, withAxes('input1')], MOVABLE, rules.reverse),
  SLICE: row(58, 'view', [withAxes('input1'), shape('start'), shape('size')], MOVABLE, rules.slice),
  TILE: row(59, 'view', [withAxes('input1'), shape('multiples')], MOVABLE, rules.tile),
  TRANSPOSE: row(60, 'view', [ints('perms'), withAxes('input1')], MOVABLE, rules.transpose),
  GATHER: {
    opcode: 61,
    category: 'indexed',
    operands: [tensor('values', 3), tensor('indices', 2)],
    signatures: STORED.map((type) => signature([type, 'i32'], [type])),
    rule: rules.gather,
  },
  SCATTER: {
    opcode: 62,
    category: 'indexed',
    operands: [tensor('values_in', 3), tensor('indices', 2), tensor('input', 3)],
    signatures: STORED.map((type) => signature([type, 'i32', type], [type])),
    rule: rules.scatter,
  },
  RESIZE: {
    opcode: 63,
    category: 'resize',
    operands: [
      choice('mode', ['nearest', 'bilinear']),
      tensor('input', 4),
      shape('scale', 4),
      shape('offset', 2),
      shape('border', 2),
    ],
    signatures: types.RESIZE,
    rule: windows.resize,
  },
  CAST: row(64, 'elementwise', [tensor('input')], types.CAST, rules.unchanged),
  RESCALE: {
    opcode: 65,
    category: 'elementwise',
    operands: [
      flag('scale32'),
      choice('rounding', ['single', 'inexact', 'double'], 'rounding_mode'),
      flag('perChannel'),
      flag('inputUnsigned'),
      flag('outputUnsigned'),
      tensor('input'),
      tensor('multiplier', 1),
      tensor('shift', 1),
      zeroPoint('inputZp', 0),
      zeroPoint('outputZp', 'output'),
    ],
    signatures: types.RESCALE,
    rule: rules.rescale,
  },
  MIN_SAD: blockSearch(0, ['i8'], windows.bestMatch),
  MIN_SAD_COST: blockSearch(1, ['i8', 'i16'], windows.bestMatchWithCost),
  RAW_SAD: {
    opcode: 2,
    category: 'motion',
    operands: [...BLOCK_WINDOW, ...BLOCK_IMAGES],
    signatures: (['i16', 'i8'] as const).map((cost) => signature(['i8', 'i8'], [cost], MOTION_INSTRUCTIONS)),
    rule: windows.allMatches,
  },
};

export const OPERATOR_NAMES = Object.keys(OPERATORS) as readonly OperatorName[];

export function isOperatorName(name: string): name is OperatorName {
  return Object.hasOwn(OPERATORS, name);
}

/** Whether the node is one of TOSA's own operators. */
export function isOperator(node: AnyNode): node is Node {
  return isOperatorName(node.op);
}

export function operatorRow(op: OperatorName): AnyOperatorRow {
  return OPERATORS[op] as unknown as AnyOperatorRow;
}

export function instructionSetOf(op: OperatorName): InstructionSet {
  return OPERATORS[op].category === 'motion' ? MOTION_INSTRUCTIONS : TOSA_INSTRUCTIONS;
}

const BY_CODE = new Map(OPERATOR_NAMES.map((op) => [`${instructionSetOf(op)} ${OPERATORS[op].opcode}`, op]));

export function operatorWithCode(instructionSet: string, opcode: number): OperatorName | undefined {
  return BY_CODE.get(`${instructionSet} ${opcode}`);
}
