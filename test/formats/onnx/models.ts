/** Small models with the structure of real ones. */
import { elementCount } from '../../../src/base/shape.js';
import { Random } from '../../support/random.js';
import { type GraphSpec, type TensorSpec, TYPE } from './encode.js';

export function noise(dims: number[], low = -1, high = 1): TensorSpec {
  const random = new Random(dims.reduce((seed, extent) => 31 * seed + extent, low));
  return { dims, values: Float32Array.from({ length: elementCount(dims) }, () => low + (high - low) * random.float()) };
}

export const list = (...values: number[]): TensorSpec => ({ dims: [values.length], type: TYPE.int64, values });
export const scalar = (value: number, type: number = TYPE.float): TensorSpec => ({ dims: [], type, values: [value] });

export const CLASSIFIER: GraphSpec = {
  inputs: { image: { dims: ['batch', 3, 16, 16] } },
  weights: {
    stem: noise([8, 3, 3, 3]),
    gain: noise([8], 0.5, 1.5),
    shift: noise([8]),
    depthwise: noise([8, 1, 3, 3]),
    head: noise([5, 8]),
    bias: noise([5]),
    first: list(0),
    rest: list(-1),
  },
  nodes: [
    ['Conv', 'image stem', 'a', { pads: [1, 1, 1, 1], strides: [2, 2] }],
    ['BatchNormalization', 'a gain shift shift gain', 'b'],
    ['Relu', 'b', 'c'],
    ['Conv', 'c depthwise', 'd', { pads: [1, 1, 1, 1], group: 8 }],
    ['Tanh', 'd', 'e'],
    ['Add', 'c e', 'f'],
    ['MaxPool', 'f', 'g', { kernel_shape: [2, 2], strides: [2, 2] }],
    ['GlobalAveragePool', 'g', 'h'],
    ['Shape', 'h', 'shape'],
    ['Gather', 'shape first', 'batch'],
    ['Concat', 'batch rest', 'flat', { axis: 0 }],
    ['Reshape', 'h flat', 'i'],
    ['Gemm', 'i head bias', 'logits', { transB: 1 }],
  ],
  outputs: ['logits'],
};

/** Doubles an image of any size by repeating its pixels. */
export const UPSCALER: GraphSpec = {
  inputs: { low: { dims: [1, 3, 'height', 'width'] } },
  weights: {
    copies: { dims: [12, 3, 1, 1], values: Array.from({ length: 36 }, (_, i) => +(i % 3 === Math.floor(i / 12))) },
  },
  nodes: [
    ['Conv', 'low copies', 'deep'],
    ['DepthToSpace', 'deep', 'high', { blocksize: 2, mode: 'CRD' }],
  ],
  outputs: ['high'],
};

export const ENCODER: GraphSpec = {
  inputs: { ids: { dims: [1, 6], type: TYPE.int64 } },
  weights: {
    table: noise([10, 8]),
    gain: noise([8], 0.5, 1.5),
    projection: noise([8, 24]),
    bias: noise([24]),
    heads: list(1, 6, 2, 4),
    starts: list(1),
    ends: list(5),
    pads: list(0, 0, 1, 0, 0, 0, 0, 1),
  },
  nodes: [
    ['Gather', 'table ids', 'embedded'],
    ['LayerNormalization', 'embedded gain', 'normal'],
    ['MatMul', 'normal projection', 'product'],
    ['Add', 'product bias', 'all'],
    ['Split', 'all', 'q k v', { axis: 2, num_outputs: 3 }],
    ['Einsum', 'q k', 'scores', { equation: 'bqd,bkd->bqk' }],
    ['Softmax', 'scores', 'shares'],
    ['MatMul', 'shares v', 'mixed'],
    ['Gelu', 'mixed', 'active'],
    ['Reshape', 'active heads', 'split'],
    ['Transpose', 'split', 'turned', { perm: [0, 2, 1, 3] }],
    ['Slice', 'turned starts ends starts', 'part'],
    ['Pad', 'part pads', 'padded', { mode: 'reflect' }],
    ['ReduceMean', 'padded starts', 'y'],
  ],
  outputs: ['y'],
};

export const QUANTIZED: GraphSpec = {
  inputs: { x: { dims: [1, 2, 6, 6] } },
  weights: {
    step: scalar(1 / 64),
    zero: scalar(128, TYPE.uint8),
    filter: { ...noise([3, 2, 3, 3], -127, 127), type: TYPE.int8 },
    filterSteps: noise([3], 1 / 512, 1 / 256),
    scales: { dims: [4], values: [1, 1, 2, 2] },
  },
  nodes: [
    ['QuantizeLinear', 'x step zero', 'xq'],
    ['DequantizeLinear', 'xq step zero', 'xd'],
    ['DequantizeLinear', 'filter filterSteps', 'w', { axis: 0 }],
    ['Conv', 'xd w', 'a'],
    ['Relu', 'a', 'b'],
    ['QuantizeLinear', 'b step zero', 'bq'],
    ['DequantizeLinear', 'bq step zero', 'bd'],
    ['Resize', 'bd  scales', 'y', { mode: 'linear' }],
  ],
  outputs: ['y'],
};
