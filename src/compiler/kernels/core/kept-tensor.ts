/** A small tensor that passes from one stage of a kernel to the next, in shared memory. Each element takes a word. */
import { range } from '../../../base/math.js';
import { packedStrides, type TensorType } from '../../../base/shape.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { SharedArray } from '../../../spirv/shader/memory.js';
import { constantLane } from '../arithmetic/formats.js';
import type { KernelScope } from '../arithmetic/lane.js';
import { Bundle, lanesFromWords, wordsOfLane } from './bundle.js';
import type { Coordinates } from './coordinates.js';
import type { TensorStore } from './stored-tensor.js';

export class KeptTensor implements TensorStore {
  readonly isKept = true;
  private readonly array: SharedArray<'u32'>;

  /** It holds `count` elements of the tensor, from the one at position `first` on. */
  constructor(
    private readonly scope: KernelScope,
    private readonly type: TensorType,
    count: number,
    private readonly first: Index = Index.ZERO,
  ) {
    this.array = scope.shader.shared('u32', count);
  }

  private positions(at: Coordinates, width: number): Index[] {
    const position = Index.dot(at, packedStrides(this.type.shape)).add(this.first, -1);
    return range(width).map((lane) => position.atLane(lane));
  }

  load(at: Coordinates, width: number): Bundle {
    const { scope, type } = this;
    const words = this.positions(at, width).map((position) => this.array.load(position));
    return Bundle.of(
      scope,
      type.element,
      lanesFromWords(
        words,
        words.map(() => constantLane(scope, type.element, 0)),
      ),
    );
  }

  store(at: Coordinates, bundle: Bundle): void {
    const lanes = bundle.lanes();
    this.positions(at, bundle.count).forEach((position, i) => this.array.store(position, wordsOfLane(lanes[i])[0]));
  }
}
