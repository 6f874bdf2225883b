/** The element types that each family of operators accepts, and the TOSA profile or extension that grants each. */
import type { ElementType } from '../base/element.js';

export type Feature =
  | 'PRO-INT'
  | 'PRO-FP'
  | 'EXT-INT4'
  | 'EXT-INT16'
  | 'EXT-BF16'
  | 'EXT-FP8E4M3'
  | 'EXT-FP8E5M2'
  | 'EXT-FFT'
  | 'Arm.MotionEngine.100';

export interface Signature {
  /** One for each tensor input; a list of tensors counts as one. */
  readonly inputs: readonly ElementType[];
  readonly outputs: readonly ElementType[];
  /** The `accumulator` attribute, where the operator has one. */
  readonly accumulator?: ElementType;
  /** All of these. Where either profile would do, PRO-INT is named. */
  readonly requires: readonly Feature[];
  /** Not in TOSA 1.0, but in its successor's draft, and used by existing models. */
  readonly draft?: true;
}

type Types = readonly ElementType[];

export const INTEGERS: Types = ['i8', 'i16', 'i32'];
export const FLOATS: Types = ['f16', 'bf16', 'f32'];
export const FP8: Types = ['fp8e4m3', 'fp8e5m2'];

const EXTENSION_OF: Partial<Record<ElementType, Feature>> = {
  i4: 'EXT-INT4',
  i48: 'EXT-INT16',
  bf16: 'EXT-BF16',
  fp8e4m3: 'EXT-FP8E4M3',
  fp8e5m2: 'EXT-FP8E5M2',
};

/** The features follow from the types, unless `feature` overrides them. */
export function signature(inputs: Types, outputs: Types, feature?: Feature): Signature {
  if (feature !== undefined) return { inputs, outputs, requires: [feature] };
  const types = [...inputs, ...outputs];
  const extensions = [...new Set(types.flatMap((type) => EXTENSION_OF[type] ?? []))];
  const profile = types.some((type) => FLOATS.includes(type)) ? 'PRO-FP' : 'PRO-INT';
  return { inputs, outputs, requires: extensions.length > 0 ? extensions : [profile] };
}

/** `arity` inputs of one type, and a result of that type or of `result`. */
export function uniform(types: Types, arity: number = 1, result?: ElementType): Signature[] {
  return types.map((type) => signature(new Array<ElementType>(arity).fill(type), [result ?? type]));
}

/** Marks the i16 form as an extension, for operators where it is not part of the integer profile. */
export function withInt16Extension(signatures: readonly Signature[]): Signature[] {
  return signatures.map((row) => (row.inputs[0] === 'i16' ? { ...row, requires: ['EXT-INT16'] } : row));
}

function accumulated(inputs: Types, output: ElementType, accumulator: ElementType): Signature {
  return { ...signature(inputs, [output]), accumulator };
}

// Where the inputs leave a choice, the builder takes the first row that fits: the more accurate one comes first.

export const CONVOLUTION: readonly Signature[] = [
  accumulated(['i8', 'i8', 'i32'], 'i32', 'i32'),
  accumulated(['i8', 'i4', 'i32'], 'i32', 'i32'),
  accumulated(['i16', 'i8', 'i48'], 'i48', 'i48'),
  ...FLOATS.map((type) => accumulated([type, type, type], type, 'f32')),
  accumulated(['f16', 'f16', 'f16'], 'f16', 'f16'),
  ...FP8.map((type) => accumulated([type, type, 'f16'], 'f16', 'f16')),
];

export const AVERAGE: readonly Signature[] = withInt16Extension([
  accumulated(['i8'], 'i8', 'i32'),
  accumulated(['i16'], 'i16', 'i32'),
  ...FLOATS.map((type) => accumulated([type], type, 'f32')),
  ...(['f16', ...FP8] as const).map((type) => accumulated([type], type, 'f16')),
]);

const MIXED_FP8: readonly Types[] = [FP8, [FP8[1], FP8[0]]];

export const MATRIX_PRODUCT: readonly Signature[] = [
  ...uniform(['i8'], 2, 'i32'),
  ...uniform(['i16'], 2, 'i48'),
  ...uniform(FLOATS, 2, 'f32'),
  ...uniform(['f16', ...FP8], 2, 'f16'),
  ...[
    ...MIXED_FP8.map((inputs) => signature(inputs, ['f16'])),
    ...MIXED_FP8.map((inputs) => signature(inputs, ['f32'])),
    ...uniform(FP8, 2, 'f32'),
  ].map((row): Signature => ({ ...row, draft: true })),
];

export const RESIZE: readonly Signature[] = withInt16Extension([
  ...uniform(['i8', 'i16', ...FLOATS]),
  signature(['i8'], ['i32']),
  signature(['i16'], ['i48']),
]);

function castsBetween(left: Types, right: Types): Signature[] {
  return left.flatMap((a) => right.flatMap((b) => [signature([a], [b]), signature([b], [a])]));
}

export const CAST: readonly Signature[] = [
  ...castsBetween(['bool'], INTEGERS),
  ...castsBetween(['i8'], ['i16', 'i32']),
  ...castsBetween(['i16'], ['i32']),
  ...castsBetween(INTEGERS, FLOATS),
  ...castsBetween(['f32'], ['f16', 'bf16']),
  ...castsBetween(FLOATS, FP8),
];

export const RESCALE: readonly Signature[] = INTEGERS.flatMap((output) => [
  ...INTEGERS.map((input) => signature([input, 'i32', 'i8'], [output])),
  ...([...INTEGERS, 'i48'] as const).map((input) => signature([input, 'i16', 'i8'], [output])),
]);
