import { inferShapes } from './infer.js';
import type { Graph } from './ir.js';

/**
 * Throws a `GraphError` for the first ERROR_IF of TOSA 1.0 that the graph breaks, or a `LimitError` if it passes
 * level 8K. An unshaped graph is checked as far as its known extents allow.
 */
export function verifyGraph(graph: Graph): void {
  inferShapes(graph);
}
