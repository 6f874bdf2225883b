/** Seeded normal noise, fast enough for tensors of a hundred million elements. */
import { ELEMENT_BYTES, type ElementType, isFloat } from '../../src/base/element.js';
import { encodeElements, tensorOf } from '../../src/base/elements.js';
import { byteSize, elementCount, type Shape, type TensorType } from '../../src/base/shape.js';
import type { HostTensor } from '../../src/base/tensor.js';
import { Random } from '../../test/support/random.js';

/** Values are drawn from a pool, as computing and encoding each one costs ten times more. */
const POOL_SIZE = 1 << 14;

function wordsOf(bytes: Uint8Array, size: number): Uint8Array | Uint16Array | Uint32Array {
  return size === 1 ? bytes : size === 2 ? new Uint16Array(bytes.buffer) : new Uint32Array(bytes.buffer);
}

export class RandomData extends Random {
  private readonly pool = Float64Array.from({ length: POOL_SIZE / 2 }, () => {
    return Math.sqrt(-2 * Math.log(1 - this.float())) * Math.cos(2 * Math.PI * this.float());
  });

  /** With mean 0 and deviation 1. */
  normal(): number {
    return this.poolValue(this.uint32() % POOL_SIZE);
  }

  uniform(low: number, high: number): number {
    return low + (high - low) * this.float();
  }

  normalTensor(element: ElementType, shape: Shape, deviation: number = 1, mean: number = 0): HostTensor {
    const values = Array.from({ length: POOL_SIZE }, (_, i) => mean + deviation * this.poolValue(i));
    return this.draw(element, shape, values);
  }

  /** Every int8 value is equally likely. */
  byteTensor(shape: Shape): HostTensor {
    return this.draw(
      'i8',
      shape,
      Array.from({ length: POOL_SIZE }, (_, i) => i),
    );
  }

  /** An input for a model that nothing else is known of. Wide integers are mostly indices, so they stay small. */
  inputTensor({ element, shape }: TensorType): HostTensor {
    if (isFloat(element)) return this.normalTensor(element, shape);
    if (element === 'i8') return this.byteTensor(shape);
    const values = Array.from({ length: elementCount(shape) }, () => this.below(element === 'bool' ? 2 : 8));
    return tensorOf(element, shape, values);
  }

  /** Each value comes with its negative, so that long sums have no bias. */
  private poolValue(index: number): number {
    return index & 1 ? -this.pool[index >> 1] : this.pool[index >> 1];
  }

  private draw(element: ElementType, shape: Shape, values: readonly number[]): HostTensor {
    const bytes = new Uint8Array(byteSize({ element, shape }));
    const choices = wordsOf(encodeElements(element, values), ELEMENT_BYTES[element]);
    const elements = wordsOf(bytes, ELEMENT_BYTES[element]);
    for (let i = 0; i < elements.length; i++) elements[i] = choices[this.uint32() & (POOL_SIZE - 1)];
    return { element, shape, bytes };
  }
}
