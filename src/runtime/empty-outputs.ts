/** A graph cannot give an empty tensor, so it gives one element in its place. This keeps that element from the caller. */
import type { CheckedModel } from '../formats/convert/convert.js';
import type { OutputNote } from '../formats/onnx/interface.js';
import { portOf, type Port } from './ports.js';
import { finished, type Runner } from './runner.js';
import type { Workload } from './workload.js';

/** Empty unless the model came from ONNX. */
export function outputNotes({ model }: Workload): readonly OutputNote[] {
  return (model as CheckedModel).checks?.outputNotes ?? [];
}

export function outputPorts(workload: Workload): Port[] {
  const notes = outputNotes(workload);
  return workload.outputs.map((resource, at) => {
    const [port, shape] = [portOf(resource), notes[at]?.emptyShape];
    return shape ? { ...port, shape } : port;
  });
}

export function withEmptyOutputs(runner: Runner): Runner {
  const notes = outputNotes(runner.workload);
  if (!notes.some(({ emptyShape }) => emptyShape)) return runner;
  return {
    workload: runner.workload,
    session: runner.session,
    measure: (inputs, options) => runner.measure(inputs, options),
    start(inputs, request = {}) {
      const targets = notes.map(({ emptyShape }, at) =>
        emptyShape ? { into: 'nowhere' as const } : request.targets?.[at],
      );
      const isWanted = (at: number): boolean => request.targets?.[at]?.into !== 'nowhere';
      return finished(runner.start(inputs, { ...request, targets }), (outputs) =>
        outputs.map((bytes, at) => (notes[at]?.emptyShape && isWanted(at) ? new Uint8Array() : bytes)),
      );
    },
  };
}
