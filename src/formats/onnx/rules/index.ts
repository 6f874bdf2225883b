import type { OnnxRule } from '../call.js';
import { ATTENTION_RULES } from './attention.js';
import { CONVOLUTION_RULES } from './convolution.js';
import { ELEMENTWISE_RULES } from './elementwise.js';
import { INDEXING_RULES } from './indexing.js';
import { QDQ_RULES } from './integer.js';
import { MATRIX_RULES } from './matrix.js';
import { NORMALIZATION_RULES } from './normalization.js';
import { POOLING_RULES } from './pooling.js';
import { QUANTIZATION_RULES } from './quantization.js';
import { REDUCTION_RULES } from './reduction.js';
import { RESIZE_RULES } from './resize.js';
import { SHAPE_RULES } from './shape.js';

export const RULES: ReadonlyMap<string, OnnxRule> = new Map(
  [
    ATTENTION_RULES,
    CONVOLUTION_RULES,
    ELEMENTWISE_RULES,
    INDEXING_RULES,
    MATRIX_RULES,
    NORMALIZATION_RULES,
    POOLING_RULES,
    QDQ_RULES,
    QUANTIZATION_RULES,
    REDUCTION_RULES,
    RESIZE_RULES,
    SHAPE_RULES,
  ].flatMap(Object.entries<OnnxRule>),
);

/** Every operator of the standard set that imports. `If` has subgraphs, so the walk over the graph lowers it. */
export const ONNX_OPERATORS: readonly string[] = [...RULES.keys(), 'If'].sort();
