/** Checks a module against its segment, since a driver may crash on a shader whose descriptors are not there. */
import { UnsupportedError, UsageError } from '../../../base/errors.js';
import { nameIn } from '../../../base/format-info.js';
import { DescriptorType } from '../../../base/generated/vulkan.js';
import { roundUp } from '../../../base/math.js';
import { Op } from '../../../spirv/generated/grammar.js';
import { SpirvModule } from '../../../spirv/module.js';
import { reflectShader, type ShaderSlot } from '../../../spirv/reflection.js';
import type { Specialization } from '../../../spirv/specialization.js';
import { chooseEntryPoint } from '../graph-segment.js';
import type { ModuleRequest, PackedSpecialization } from './request.js';

export function unpackSpecialization({ entries, data }: PackedSpecialization): Specialization {
  if (entries.length === 0 && data.length > 0) throw new UsageError('the specialization has data, but no map entries');
  const values: Record<string, Uint8Array> = {};
  for (const { id, offset, size } of entries) {
    if (id in values) throw new UsageError(`the specialization constant ${id} is given twice`);
    if (size === 0 || offset + size > data.length) {
      const place = `${size} bytes at ${offset}`;
      throw new UsageError(`the specialization constant ${id} cannot be ${place}: the data has ${data.length} bytes`);
    }
    values[id] = Uint8Array.from(data.slice(offset, offset + size));
  }
  return values;
}

export function checkModule(
  request: ModuleRequest,
  words: Uint32Array,
): { entryPoint: string; pushConstantBytes: number } {
  const module = new SpirvModule(words);
  const name = request.entryPoint || undefined;
  if (request.isGraph) return { entryPoint: chooseEntryPoint(module, name), pushConstantBytes: 0 };
  const shader = reflectShader(words, {
    // The code that fills a placeholder may call its only entry point something else.
    entryPoint: module.all(Op.EntryPoint).length === 1 ? undefined : name,
    specialization: unpackSpecialization(request.specialization),
  });
  for (const slot of shader.slots) if (slot.used) checkSlot(slot, request);
  return { entryPoint: shader.entryPoint, pushConstantBytes: roundUp(shader.pushConstants?.bytes ?? 0, 4) };
}

function checkSlot(
  { set, binding, type, count = 1, unsized, bytes = 0 }: ShaderSlot,
  { bindings }: ModuleRequest,
): void {
  const uses = `the shader uses set ${set}, binding ${binding}`;
  const bound = bindings.find((each) => each.set === set && each.binding === binding);
  if (!bound) throw new UsageError(`${uses}, where the workload has no resource`);
  if (count > 1 || unsized) throw new UnsupportedError(`${uses} as an array, and a workload binds one resource there`);
  const { name, descriptorType, byteSize } = bound;
  const { COMBINED_IMAGE_SAMPLER, SAMPLED_IMAGE, SAMPLER } = DescriptorType;
  const isPartOfCombined = descriptorType === COMBINED_IMAGE_SAMPLER && (type === SAMPLED_IMAGE || type === SAMPLER);
  if (type !== descriptorType && !isPartOfCombined) {
    const [wanted, given] = [type, descriptorType].map((each) => nameIn(DescriptorType, each));
    throw new UsageError(`${uses} as ${wanted}, but ${name} is ${given}`);
  }
  if (byteSize > 0 && byteSize < bytes) throw new UsageError(`${uses} as ${bytes} bytes, but ${name} has ${byteSize}`);
}
