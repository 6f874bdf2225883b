/**
 * FFT2D and RFFT2D by Stockham's algorithm, along the rows and then the columns. A pass merges `radix` transforms of
 * the length reached so far into one, and leaves its results in order, so nothing is ever bit-reversed. Each pass is a
 * kernel in which a thread transforms `radix` values in its registers.
 */
import { ceilDiv, range } from '../../../base/math.js';
import { elementCount, type Shape } from '../../../base/shape.js';
import type { Node, Value } from '../../../graph/ir.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { Index } from '../../../spirv/shader/indexing.js';
import { Bundle } from '../core/bundle.js';
import type { Coordinates } from '../core/coordinates.js';
import type { Kernel } from '../core/kernel.js';
import type { KernelSet } from '../core/kernel-set.js';
import { writeEach } from '../map.js';
import { type Complex, type Direction, multiply, rootOfUnity, fourierTransform } from './complex.js';

const MOST_RADIX_BITS = 4;
const [COLUMN_AXIS, ROW_AXIS] = [1, 2];

interface Pass {
  readonly axis: number;
  readonly radix: number;
  /** The length of the transforms that earlier passes along this axis have made. */
  readonly reached: number;
}

/** As few passes as will do, with radices as equal as they can be. */
function passesAlong(shape: Shape, axis: number): Pass[] {
  const bits = Math.log2(shape[axis]);
  const count = ceilDiv(bits, MOST_RADIX_BITS);
  const lengthAfter = (passes: number): number => 2 ** Math.ceil((bits * passes) / count);
  return range(count).map((i) => ({ axis, radix: lengthAfter(i + 1) / lengthAfter(i), reached: lengthAfter(i) }));
}

/** The real and the imaginary plane, or the real one alone. */
type Planes = readonly Value[];

function load(k: Kernel, planes: Planes, at: Coordinates): Complex {
  const [real, imaginary] = planes.map((plane) => k.reader.read(plane, at).lanes()[0] as SpirvExpr<'f32'>);
  return [real, imaginary ?? k.shader.constant('f32', 0)];
}

/** RFFT2D's planes become narrower than its rows, and what lies beyond them is dropped. */
function store(k: Kernel, planes: Planes, at: Coordinates, value: Complex): void {
  k.shader.if(at[ROW_AXIS].within(k.shader.emitter, planes[0].type.shape[ROW_AXIS]), () =>
    planes.forEach((plane, part) => k.tensor(plane).store(at, Bundle.of(k, 'f32', [value[part]]))),
  );
}

function writePass(
  set: KernelSet,
  { axis, radix, reached }: Pass,
  direction: Direction,
  from: Planes,
  to: Planes,
): void {
  const { shape } = from[0].type;
  const spacing = shape[axis] / radix;
  const threads = shape.map((extent, i) => (i === axis ? spacing : extent));
  writeEach(set, threads, 1, (k, at) => {
    const along = (position: Index): Coordinates => at.map((index, i) => (i === axis ? position : index));
    const frequency = at[axis].mod(reached);
    const values = range(radix).map((part) => {
      const value = load(k, from, along(at[axis].add(part * spacing)));
      if (part === 0 || reached === 1) return value;
      return multiply(value, rootOfUnity(frequency.mul(part).value(k.shader.emitter), reached * radix, direction));
    });
    const first = frequency.add(at[axis].div(reached), reached * radix);
    fourierTransform(values, direction).forEach((value, part) => store(k, to, along(first.add(part * reached)), value));
  });
}

export function writeFourier(set: KernelSet, node: Node<'FFT2D' | 'RFFT2D'>): void {
  const { shape } = node.inputs[0].type;
  const direction = node.op === 'FFT2D' && node.attributes.inverse ? 1 : -1;
  const rowPasses = passesAlong(shape, ROW_AXIS);
  const passes = [...rowPasses, ...passesAlong(shape, COLUMN_AXIS)];
  if (passes.length === 0) passes.push({ axis: ROW_AXIS, radix: 1, reached: 1 });

  const temporaries: Planes[] = [];
  let from: Planes = node.inputs;
  const spareFor = ({ type }: Value): Planes => {
    const fits = (planes: Planes): boolean => elementCount(planes[0].type.shape) === elementCount(type.shape);
    const spare = temporaries.find((planes) => planes !== from && fits(planes));
    return spare ?? temporaries[temporaries.push(range(2).map(() => set.temporary(type))) - 1];
  };
  passes.forEach((pass, i) => {
    const like = i < rowPasses.length - 1 ? node.inputs[0] : node.outputs[0];
    const to = i === passes.length - 1 ? node.outputs : spareFor(like);
    writePass(set, pass, direction, from, to);
    from = to;
  });
}
