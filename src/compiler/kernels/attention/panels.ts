/** The shared memory of attention, and the way into it. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv, range } from '../../../base/math.js';
import type { Value } from '../../../graph/ir.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { SharedArray } from '../../../spirv/shader/memory.js';
import type { AttentionForm, ChunkProduct, Panel } from '../../schedule/attention.js';
import { packLanes } from '../arithmetic/formats.js';
import type { Lane } from '../arithmetic/lane.js';
import type { Bundle } from '../core/bundle.js';
import type { Kernel } from '../core/kernel.js';
import { joinWords, WORD_VECTORS, type WordVector } from '../core/stored-tensor.js';

export type CellValue = SpirvExpr<WordVector>;

/** Lines of one matrix of a batch on their way to a panel, padded with the zero point. */
export interface PanelTransfer {
  /** Starts this thread's loads. The function that it returns does any arithmetic on them, and gives the cells. */
  load(firstLine: Index): () => CellValue[];
  store(cells: readonly CellValue[]): void;
}

export interface PanelSource {
  readonly value: Value;
  readonly batch: Index;
  readonly zeroPoint: number;
}

export class Panels {
  readonly array: SharedArray<WordVector>;

  constructor(
    readonly kernel: Kernel,
    readonly form: AttentionForm,
  ) {
    this.array = kernel.shader.shared<WordVector>(WORD_VECTORS[form.cellBytes], form.cells);
  }

  /** The elements in a cell. */
  widthOf(element: ChunkProduct['operand']): number {
    return this.form.cellBytes / ELEMENT_BYTES[element];
  }

  /** The cell at which a line's `column` lies, for elements of that type. */
  position({ start, pitch }: Panel, element: ChunkProduct['operand'], line: Index, column: Index): Index {
    return column.div(this.widthOf(element)).add(line, pitch).add(start);
  }

  /** Whole cells of 32-bit elements. */
  load(panel: Panel, type: 'f32' | 'i32', line: Index, column: Index, count: number): Lane[] {
    const first = this.position(panel, type, line, column);
    return range(count / this.widthOf(type))
      .flatMap((cell) => this.array.load(first.add(cell)).components())
      .map((word) => word.as(type) as Lane);
  }

  cellOf(bundle: Bundle, operand: ChunkProduct['operand'], zeroPoint: number): CellValue {
    if (operand !== 'i32') return joinWords(bundle.wordsAs(operand));
    const centred = bundle.lanes().map((lane) => (lane as SpirvExpr<'i32'>).sub(zeroPoint));
    return joinWords(packLanes(this.kernel, operand, centred));
  }

  transfer(
    { value, batch, zeroPoint }: PanelSource,
    panel: Panel,
    operand: ChunkProduct['operand'],
    lines: number,
    length: number,
  ): PanelTransfer {
    const { shader, thread, reader, grid } = this.kernel;
    const width = this.widthOf(operand);
    const across = length / width;
    const places = range(ceilDiv(lines * across, grid.threads)).map((round) => {
      const number = thread.add(round * grid.threads);
      // The threads that are left over in the last round repeat a load of the last line.
      return { number, line: number.div(across).clamp(0, lines - 1), column: number.mod(across).mul(width) };
    });
    return {
      load: (firstLine) => {
        const bundles = places.map(({ line, column }) =>
          reader.readLater(value, [batch, firstLine.add(line), Index.lane(width).add(column)], width, zeroPoint),
        );
        return () => bundles.map((finish) => this.cellOf(finish(), operand, zeroPoint));
      },
      store: (cells) =>
        places.forEach(({ number, line, column }, i) =>
          shader.if(number.within(shader.emitter, lines * across), () =>
            this.array.store(this.position(panel, operand, line, column), cells[i]),
          ),
        ),
    };
  }
}
