/**
 * The phase of a spectrum, as PyTorch exports `angle` and `atan2`. That spelling is wrong where the imaginary part is exactly
 * zero: it gives -π for π, and NaN for 0. ONNX Runtime's transforms hide this with their rounding noise, while Scoria's keep
 * real bins real. So such a bin gets the phase that the model was trained on, which is one that noise could have given it.
 */
import * as m from './arithmetic.js';
import type { Call } from './call.js';
import { transformLength } from './rules/fourier.js';
import type { ImportedTensor } from './tensor.js';

const TRANSFORMS = ['DFT', 'STFT'];
const MOVEMENTS = ['Cast', 'Gather', 'Identity', 'Reshape', 'Slice', 'Split', 'Squeeze', 'Transpose', 'Unsqueeze'];

function operandsOf(x: ImportedTensor | undefined, op: string): readonly (ImportedTensor | undefined)[] {
  return x?.source?.op === op ? x.source.inputs : [];
}

/** For a power of two, ONNX Runtime's first bin is exactly real too, and so gets the angle that the file spells. */
function isNoisySpectrum(part: ImportedTensor): boolean {
  let { source } = part;
  while (source && MOVEMENTS.includes(source.op)) source = source.input(0).source;
  return !!source && TRANSFORMS.includes(source.op) && !Number.isInteger(Math.log2(transformLength(source)));
}

/** `result` is that of a Where, which may be the last step of `x < 0 ? (y > 0 ? a + π : a - π) : a` for `a = atan(y / x)`. */
export function withRealBins(where: Call, result: ImportedTensor): ImportedTensor {
  const [isLeft, turned, angle] = where.inputs;
  const [y, x] = operandsOf(operandsOf(angle, 'Atan')[0], 'Div');
  if (!y || !x || !isNoisySpectrum(y)) return result;
  const [isUpper, above, below] = operandsOf(turned, 'Where');
  const applies = (
    step: ImportedTensor | undefined,
    op: string,
    operand: ImportedTensor | undefined,
    constant: number,
  ): boolean => {
    const [first, second] = operandsOf(step, op);
    return first === operand && second?.scalar() === Math.fround(constant);
  };
  const isPhase =
    applies(isLeft, 'Less', x, 0) &&
    applies(isUpper, 'Greater', y, 0) &&
    applies(above, 'Add', angle, Math.PI) &&
    applies(below, 'Sub', angle, Math.PI);
  return isPhase ? m.select(m.equal(y, 0), m.select(where.input(0), m.asTensor(Math.PI, result), 0), result) : result;
}
