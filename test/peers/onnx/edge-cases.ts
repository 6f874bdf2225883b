/** Runs the cases of `edge_cases.py` through `loadModel`, as a user would. */
import { ScoriaError } from '../../../src/base/errors.js';
import type { Device } from '../../../src/gpu/compute/device.js';
import { loadModel } from '../../../src/runtime/model.js';
import { bytesOf, inputsOf, mismatches, type NodeCase } from './node-cases.js';

export interface EdgeCase extends NodeCase {
  /** Its data may need more than 32 bits, so an error that names a node is right too. */
  readonly mayRefuse: boolean;
  readonly narrowed: boolean;
}

const NAMES_A_NODE = /\w+ "t\d+".*: .*(32 bits|float32|outside an axis)/;

/** What is wrong with the case's result, or `refused` if it was rightly refused. A case without outputs must be. */
export function judge(edge: EdgeCase, device: Device | 'reference'): string | undefined {
  try {
    using model = loadModel(bytesOf(edge.model), {
      device,
      typeNarrowing: edge.narrowed ? 'full_preserve_io' : 'none',
    });
    const outputs = model.runSync(inputsOf(edge));
    return edge.outputs.length === 0 ? 'ONNX Runtime refuses it' : mismatches(edge, outputs)[0];
  } catch (error) {
    const isRight = error instanceof ScoriaError && NAMES_A_NODE.test(error.message);
    return isRight && (edge.mayRefuse || edge.outputs.length === 0) ? 'refused' : String(error);
  }
}
