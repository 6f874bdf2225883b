/** What a graph segment's pipeline is made from: its entry point, its tensors, its constants and its shapes. */
import { FormatError, GraphError } from '../../base/errors.js';
import { formatInfo } from '../../base/format-info.js';
import { elementCount, formatShape } from '../../base/shape.js';
import { shapeVgf } from '../../formats/convert/shape-vgf.js';
import { entryPointNames } from '../../formats/spirv-graph/ports.js';
import type { InputShapes } from '../../formats/tosa/input-shapes.js';
import type { VgfModel } from '../../formats/vgf/model.js';
import type { SpecializedValue } from '../../spirv/constants.js';
import { SpirvModule } from '../../spirv/module.js';
import { specialize, type Specialization } from '../../spirv/specialization.js';
import type { ExecutableBinding, ExecutableConstant } from './plan.js';

/** Arm's tools write files whose entry point is misnamed, since their layer ignores the name of an only one. */
export function chooseEntryPoint(module: SpirvModule, name: string | undefined): string {
  const names = entryPointNames(module);
  if (names.length === 0) throw new GraphError('the SPIR-V module has no graph entry point');
  if (names.length === 1) return names[0];
  if (names.includes(name ?? 'main')) return name ?? 'main';
  throw new GraphError(
    `there is no graph entry point ${JSON.stringify(name ?? 'main')}: the module has ${JSON.stringify(names)}`,
  );
}

export function checkGraphBindings(bindings: readonly ExecutableBinding[]): void {
  const other = bindings.find(({ resource }) => resource.kind !== 'tensor');
  if (other) throw new GraphError(`a graph takes only tensors, and ${other.resource.name} is none`);
}

/** The driver reads as much as the description says, so a shorter constant must never reach it. */
export function constantBytes({ id, format, shape, data }: ExecutableConstant): number {
  const size = elementCount(shape) * formatInfo(format).bytes;
  if (data.byteLength < size || shape.some((extent) => extent < 1)) {
    throw new FormatError(`constant ${id} is ${formatShape(shape)}, of ${size} bytes, but has ${data.byteLength}`);
  }
  return size;
}

export function readConstant(constant: ExecutableConstant): Uint8Array {
  return constant.data.read(0, constantBytes(constant));
}

/** The model with these input shapes, and all that follows from them. A graph then has `specialization` built in. */
export function shapeModel(
  model: VgfModel,
  shapes: InputShapes,
  specialization?: Specialization,
): { shaped: VgfModel; isSpecialized: boolean } {
  let values: SpecializedValue[] | undefined;
  const modules = model.modules.map((module) => {
    const words = module.type === 'graph' && module.code?.language === 'spirv' ? module.code.words : undefined;
    if (!words) return module;
    const spirv = new SpirvModule(words);
    // Only a description has a specialization, and it has one module.
    values = specialize(spirv, specialization);
    return { ...module, entryPoint: chooseEntryPoint(spirv, module.entryPoint || undefined) };
  });
  return { shaped: shapeVgf({ ...model, modules }, shapes, values), isSpecialized: values !== undefined };
}
