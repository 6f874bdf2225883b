/** Tells the tensors that follow from constants and shapes from those that are data, and finds where data decides a shape. */
import type { OnnxGraph, OnnxNode, OnnxTensor } from '../model.js';
import { operatorOf, subgraphsOf } from '../nodes.js';
import { randomNodes } from '../seed.js';

function table(rows: Readonly<Record<string, readonly number[]>>): ReadonlyMap<string, readonly number[]> {
  return new Map(
    Object.entries(rows).flatMap(([names, inputs]) => names.split(' ').map((name) => [name, inputs] as const)),
  );
}

/** The inputs whose values a rule reads at import. */
const DECIDING = table({
  'BlackmanWindow ConstantOfShape HammingWindow HannWindow': [0],
  'AffineGrid CumProd CumSum Expand OneHot Reshape Split Squeeze Tile TopK Unsqueeze Upsample': [1],
  'ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd': [1],
  'ReduceSum ReduceSumSquare': [1],
  'DFT Dropout': [1, 2],
  'Pad STFT': [1, 3],
  Resize: [1, 2, 3],
  RoiAlign: [3],
  Slice: [1, 2, 3, 4],
  'com.microsoft.GroupQueryAttention': [6],
});

/** The inputs of which only the shape or the type matters. */
const UNREAD = table({ 'EyeLike Shape Size': [0], CastLike: [1] });

/** The host applies these where they have data. Their results become inputs, so neighbouring lengths can share a graph. */
const COUNTING: readonly string[] = ['NonMaxSuppression', 'NonZero', 'Range'];

export class Dependence {
  /** The producer of each tensor that follows from constants and shapes. Any graph can compute such a one for itself. */
  readonly derived = new Map<string, OnnxNode>();
  readonly onHost = new Set<OnnxNode>();
  /** Whether the model needs the host between graphs. */
  readonly isStaged: boolean;

  constructor(
    graph: OnnxGraph,
    private readonly constants: ReadonlyMap<string, OnnxTensor>,
  ) {
    this.isStaged = this.visit(graph);
  }

  isKnown(name: string): boolean {
    return name === '' || this.constants.has(name) || this.derived.has(name);
  }

  /** The data that decides a shape of the node. */
  decidersOf(node: OnnxNode): string[] {
    const deciding = DECIDING.get(operatorOf(node));
    return deciding ? node.inputs.filter((name, index) => deciding.includes(index) && !this.isKnown(name)) : [];
  }

  /** Whether the host has a part in the graph. */
  private visit({ nodes }: OnnxGraph): boolean {
    let isStaged = false;
    for (const node of nodes) {
      const [operator, graphs] = [operatorOf(node), subgraphsOf(node)];
      const hasStagedPart = graphs.map((graph) => this.visit(graph)).includes(true);
      const unread = UNREAD.get(operator) ?? [];
      const hasKnownInputs = node.inputs.every((name, index) => unread.includes(index) || this.isKnown(name));
      const isLoop = operator === 'Loop' || (operator === 'Scan' && node.opset! >= 9);
      if (
        isLoop ||
        (operator === 'If' && hasStagedPart) ||
        (!hasKnownInputs && [...COUNTING, 'If'].includes(operator))
      ) {
        this.onHost.add(node);
      } else if (hasKnownInputs && graphs.every(({ outputs }) => outputs.every(({ name }) => this.isKnown(name)))) {
        if (randomNodes([node]).length === 0) for (const name of node.outputs) this.derived.set(name, node);
      }
      isStaged ||= this.onHost.has(node) || this.decidersOf(node).length > 0;
    }
    return isStaged;
  }
}
