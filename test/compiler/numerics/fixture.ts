/** A graph builder that also collects the data of the inputs. */
import type { ElementType } from '../../../src/base/element.js';
import { tensorOf } from '../../../src/base/elements.js';
import { elementCount, type Shape } from '../../../src/base/shape.js';
import type { HostTensor } from '../../../src/base/tensor.js';
import { GraphBuilder } from '../../../src/graph/builder.js';
import type { Graph, Value } from '../../../src/graph/ir.js';
import { Random } from '../../support/random.js';
import { randomValue, type DataStyle } from './random-data.js';

/** The elements, a function of their position, one value for all, or a style of random data. */
type Contents = readonly number[] | ((index: number) => number) | number | DataStyle;

export class Fixture extends GraphBuilder {
  readonly random = new Random(1);
  private readonly data: HostTensor[] = [];

  given(element: ElementType, shape: Shape, contents: Contents = 'plain'): Value {
    this.data.push(this.filled(element, shape, contents));
    return this.input(element, shape);
  }

  fixed(element: ElementType, shape: Shape, contents: Contents = 'plain'): Value {
    return this.tensor(this.filled(element, shape, contents));
  }

  returning(...outputs: Value[]): [Graph, HostTensor[]] {
    return [this.build(...outputs), this.data];
  }

  private filled(element: ElementType, shape: Shape, contents: Contents): HostTensor {
    if (typeof contents === 'object') return tensorOf(element, shape, contents);
    const values = new Float64Array(elementCount(shape));
    if (typeof contents === 'number') return tensorOf(element, shape, values.fill(contents));
    const valueAt = typeof contents === 'string' ? () => randomValue(this.random, element, contents) : contents;
    return tensorOf(
      element,
      shape,
      values.map((_, index) => valueAt(index)),
    );
  }
}
