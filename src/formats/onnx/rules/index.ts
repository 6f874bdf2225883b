import type { OnnxRule } from '../call.js';
import { ATTENTION_RULES } from './attention.js';
import { BLOCK_RULES } from './blocks.js';
import { CONVOLUTION_RULES } from './convolution.js';
import { ELEMENTWISE_RULES } from './elementwise.js';
import { FOURIER_RULES } from './fourier.js';
import { FUSED_RULES } from './fused.js';
import { FUSED_ATTENTION_RULES } from './fused-attention.js';
import { INDEXING_RULES } from './indexing.js';
import { QDQ_RULES } from './integer.js';
import { MATRIX_RULES } from './matrix.js';
import { NORMALIZATION_RULES } from './normalization.js';
import { POOLING_RULES } from './pooling.js';
import { QUANTIZATION_RULES } from './quantization.js';
import { RANDOM_RULES } from './random.js';
import { RECURRENCE_RULES } from './recurrence.js';
import { REDUCTION_RULES } from './reduction.js';
import { RESIZE_RULES } from './resize.js';
import { SAMPLING_RULES } from './sampling.js';
import { SELECTION_RULES } from './selection.js';
import { SHAPE_RULES } from './shape.js';
import { TOP_K_RULES } from './top-k.js';

/** The rules, by the operator's name, after its domain if that is not the standard one. */
export const RULES: ReadonlyMap<string, OnnxRule> = new Map(
  [
    ATTENTION_RULES,
    BLOCK_RULES,
    CONVOLUTION_RULES,
    ELEMENTWISE_RULES,
    FOURIER_RULES,
    FUSED_RULES,
    FUSED_ATTENTION_RULES,
    INDEXING_RULES,
    MATRIX_RULES,
    NORMALIZATION_RULES,
    POOLING_RULES,
    QDQ_RULES,
    QUANTIZATION_RULES,
    RANDOM_RULES,
    RECURRENCE_RULES,
    REDUCTION_RULES,
    RESIZE_RULES,
    SAMPLING_RULES,
    SELECTION_RULES,
    SHAPE_RULES,
    TOP_K_RULES,
  ].flatMap(Object.entries<OnnxRule>),
);

/** These have subgraphs, so the walk over the graph lowers them. */
export const CONTROL_OPERATORS: readonly string[] = ['If', 'Loop', 'Scan'];

/** Every operator that imports. Those of the domain `scoria` are only the parts of others. */
export const ONNX_OPERATORS: readonly string[] = [...RULES.keys(), ...CONTROL_OPERATORS]
  .filter((name) => !name.startsWith('scoria.'))
  .sort();
