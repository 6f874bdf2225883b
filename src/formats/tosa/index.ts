/** TOSA FlatBuffer files, to and from the graph IR. */
import type { ByteSource } from '../../base/byte-source.js';
import { UnsupportedError } from '../../base/errors.js';
import type { Graph } from '../../graph/ir.js';
import { withOneLineErrors } from '../messages.js';
import { type LowerOptions, lowerProgram } from './lower.js';
import { describeCustom, type TosaModel } from './model.js';
import { raiseModel } from './raise.js';
import { readTosaProgram } from './read.js';
import { writeTosaProgram } from './write.js';

/** The verified graph. Its values keep the file's tensor names. */
export function readTosa(data: Uint8Array | ByteSource, options?: LowerOptions): Graph {
  return withOneLineErrors(() => plainGraph(lowerProgram(readTosaProgram(data), options)));
}

export function writeTosa(model: TosaModel): Uint8Array {
  return writeTosaProgram(raiseModel(model));
}

function plainGraph({ inputs, outputs, nodes }: TosaModel): Graph {
  const plain = nodes.map((node) => {
    if (node.op !== 'CUSTOM') return node;
    throw new UnsupportedError(`a single graph cannot hold the ${describeCustom(node)}: convert the model to VGF`);
  });
  return { inputs, outputs, nodes: plain };
}
