/** Turns waves of groups into the steps of a plan. */
import type { Argument, Step, StepInfo } from './plan/plan.js';
import type { TiledGroup } from './schedule/form.js';
import type { KernelLibrary, SharedKernels } from './library.js';
import { describeGroup } from './step-info.js';
import type { Storage } from './storage.js';

function dispatchesOf(
  { passes }: SharedKernels,
  info: StepInfo,
  startsWave: boolean,
  addressOf: (operand: number) => Argument,
): Step[] {
  const steps: Step[] = [];
  passes.forEach(({ kernel, workgroups, workgroupsPerDispatch, addresses, sizes }, pass) => {
    for (let first = 0; first < workgroups; first += workgroupsPerDispatch) {
      const count = Math.min(workgroupsPerDispatch, workgroups - first);
      const share = (amount: number = 0): number => Math.round((amount * count) / workgroups / passes.length);
      steps.push({
        kernel,
        groups: [count, 1, 1],
        arguments: [
          ...(workgroupsPerDispatch < workgroups ? [{ word: first }] : []),
          ...addresses.map(addressOf),
          ...sizes.map((word) => ({ word })),
        ],
        barrier: first === 0 && (pass > 0 || startsWave),
        info: { ...info, operations: share(info.operations), bytes: share(info.bytes) },
      });
    }
  });
  return steps;
}

export function assembleSteps(
  waves: readonly (readonly TiledGroup[])[],
  library: KernelLibrary,
  storage: Storage,
  onKernel: () => void,
): Step[] {
  const steps: Step[] = [];
  waves.forEach((groups, wave) =>
    groups.forEach((group, position) => {
      const info = describeGroup(group);
      const stored = [...group.inputs, ...group.outputs];
      const kernels = library.kernelsFor(
        group,
        stored.map((value) => storage.memoryOf(value)),
        info,
      );
      const operands = [...stored, ...kernels.scratch.map((type) => ({ type }))];
      const moment = { setup: group.constant, wave, step: steps.length };
      for (const step of dispatchesOf(kernels, info, wave > 0 && position === 0, (i) =>
        storage.addressOf(operands[i], moment),
      ))
        steps.push(step);
      onKernel();
    }),
  );
  return steps;
}
