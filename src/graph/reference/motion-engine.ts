/**
 * `Arm.MotionEngine.100` on the CPU. Each block of the template is compared with displaced blocks of the search
 * image by the sum of absolute differences (SAD). Pixels are unsigned, and zero outside their image.
 */
import { ELEMENT_BYTES } from '../../base/element.js';
import { byteSize, type TensorType } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';
import type { BlockMatch } from '../attributes.js';
import type { Node } from '../ir.js';

export type BlockMatchNode = Node<'MIN_SAD' | 'MIN_SAD_COST' | 'RAW_SAD'>;

/** A displacement, in units of the window strides. */
interface Candidate {
  readonly x: number;
  readonly y: number;
}

function rasterOrder({ searchWindowSizes, windowOffsets }: BlockMatch): Candidate[] {
  const candidates: Candidate[] = [];
  for (let row = 0; row < searchWindowSizes[0]; row++) {
    for (let column = 0; column < searchWindowSizes[1]; column++) {
      candidates.push({ x: column - windowOffsets[1], y: row - windowOffsets[0] });
    }
  }
  return candidates;
}

/** Each ring starts at its bottom left corner and goes right, up, left and down. */
const RING_HEADINGS: readonly Candidate[] = [
  { x: 1, y: 0 },
  { x: 0, y: -1 },
  { x: -1, y: 0 },
  { x: 0, y: 1 },
];

/** A spiral is square whatever the window's size: the vertical offset is its radius. */
function spiralOrder({ windowOffsets }: BlockMatch): Candidate[] {
  const radius = windowOffsets[0];
  const centre = radius - windowOffsets[1];
  const candidates: Candidate[] = [{ x: centre, y: 0 }];
  for (let ring = 1; ring <= radius; ring++) {
    let at: Candidate = { x: centre - ring, y: ring };
    for (const heading of RING_HEADINGS) {
      for (let step = 0; step < 2 * ring; step++) {
        candidates.push(at);
        at = { x: at.x + heading.x, y: at.y + heading.y };
      }
    }
  }
  return candidates;
}

function planeReader(image: HostTensor, plane: number): (y: number, x: number) => number {
  const [, , height, width] = image.shape;
  return (y, x) => (y >= 0 && y < height && x >= 0 && x < width ? image.bytes[(plane * height + y) * width + x] : 0);
}

/** Calls `visit` with the SAD of every candidate, for each block of each plane. */
function forEachBlock(
  attributes: BlockMatch,
  candidates: readonly Candidate[],
  template: HostTensor,
  search: HostTensor,
  visit: (plane: number, block: number, blocks: number, costs: readonly number[]) => void,
): void {
  const { kernelSizes, inputStrides, windowStrides, padding } = attributes;
  const [batch, channels, height, width] = template.shape;
  const rows = Math.floor(height / inputStrides[0]);
  const columns = Math.floor(width / inputStrides[1]);
  for (let plane = 0; plane < batch * channels; plane++) {
    const templateAt = planeReader(template, plane);
    const searchAt = planeReader(search, plane);
    for (let block = 0; block < rows * columns; block++) {
      const top = Math.floor(block / columns) * inputStrides[0] - padding[0];
      const left = (block % columns) * inputStrides[1] - padding[1];
      const costs = candidates.map((candidate) => {
        const down = candidate.y * windowStrides[0];
        const right = candidate.x * windowStrides[1];
        let cost = 0;
        for (let y = top; y < top + kernelSizes[0]; y++) {
          for (let x = left; x < left + kernelSizes[1]; x++) {
            cost += Math.abs(templateAt(y, x) - searchAt(y + down, x + right));
          }
        }
        return cost;
      });
      visit(plane, block, rows * columns, costs);
    }
  }
}

/** Keeps the low bits: costs and vectors wrap, and do not saturate. */
function store(tensor: HostTensor, index: number, value: number): void {
  const size = ELEMENT_BYTES[tensor.element];
  for (let byte = 0; byte < size; byte++) tensor.bytes[index * size + byte] = value >> (8 * byte);
}

function zeros(type: TensorType): HostTensor {
  return { element: type.element, shape: type.shape, bytes: new Uint8Array(byteSize(type)) };
}

export function matchBlocks(node: BlockMatchNode, template: HostTensor, search: HostTensor): HostTensor[] {
  const outputs = node.outputs.map((output) => zeros(output.type));
  const spiral = node.op !== 'RAW_SAD' && node.attributes.searchPattern === 'spiral';
  const candidates = spiral ? spiralOrder(node.attributes) : rasterOrder(node.attributes);
  forEachBlock(node.attributes, candidates, template, search, (plane, block, blocks, costs) => {
    if (node.op === 'RAW_SAD') {
      costs.forEach((cost, candidate) => {
        store(outputs[0], (plane * costs.length + candidate) * blocks + block, cost);
      });
      return;
    }
    const firstMinimum = costs.reduce((best, cost, candidate) => (cost < costs[best] ? candidate : best), 0);
    const index = plane * blocks + block;
    store(outputs[0], 2 * index, candidates[firstMinimum].x);
    store(outputs[0], 2 * index + 1, candidates[firstMinimum].y);
    if (node.op === 'MIN_SAD_COST') store(outputs[1], index, costs[firstMinimum]);
  });
  return outputs;
}
