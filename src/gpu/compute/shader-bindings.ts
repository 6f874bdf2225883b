/** Checks the resources and push constants of a dispatch against what its shaders declare. */
import { bytesOf } from '../../base/byte-source.js';
import { range, roundUp } from '../../base/math.js';
import { UsageError } from '../vulkan/errors.js';
import { formatInfo, nameOfFormat } from '../vulkan/format.js';
import { DescriptorType } from '../vulkan/generated/constants.js';
import { DeviceArray } from './array.js';
import {
  describeScalar,
  packData,
  type DataLayout,
  type DataValue,
  type ScalarLayout,
} from '../../spirv/data-layout.js';
import { describeSlot, type Binding } from './pipeline-layout.js';
import type { ShaderSlot } from '../../spirv/reflection.js';
import { Resource } from './resource.js';
import { Tensor } from './tensor.js';

/** Resources in the order of the kernel's bindings, or by the kernel's names for them, or each with its place. */
export type Bindings =
  readonly Resource[] | Readonly<Record<string, Resource | readonly Resource[]>> | readonly Binding[];

/** The push constants: by name, as a list, or as the bytes of the whole block. */
export type Params = Exclude<DataValue, number | bigint | boolean> | ArrayBufferView;

export function resolveBindings(slots: readonly ShaderSlot[], given: Bindings = []): Binding[] {
  const bindings = Array.isArray(given) ? listed(slots, given) : named(slots, given as Record<string, Resource>);
  for (const { set, binding, resource } of bindings) {
    const slot = slots.find((each) => each.set === set && each.binding === binding);
    const problem = slot?.used ? mismatch(slot, resource) : undefined;
    if (slot && problem) throw new UsageError(`${describeSlot(slot)} ${problem}`);
  }
  return bindings;
}

function listed(slots: readonly ShaderSlot[], given: readonly (Resource | Binding)[]): Binding[] {
  const isPlaced = (each: Resource | Binding): boolean => each instanceof Object && 'resource' in each;
  if (given.length > 0 && given.every(isPlaced)) return given as Binding[];
  const placesOf = (some: readonly ShaderSlot[]): Omit<Binding, 'resource'>[] =>
    some.flatMap(({ set, binding, count = 1 }) => range(count).map((arrayElement) => ({ set, binding, arrayElement })));
  const places = placesOf(given.length === 0 ? slots.filter(({ used }) => used) : slots);
  if (given.length !== places.length) {
    throw new UsageError(
      `the kernel takes ${places.length} resources, not ${given.length}: ${slots.map(describeSlot).join('; ')}`,
    );
  }
  return places.map((place, index) => ({ ...place, resource: given[index] as Resource }));
}

function named(
  slots: readonly ShaderSlot[],
  given: Readonly<Record<string, Resource | readonly Resource[]>>,
): Binding[] {
  return Object.entries(given).flatMap(([name, resources]) => {
    const slot = slots.find((each) => each.name === name);
    if (!slot)
      throw new UsageError(`the kernel has no binding "${name}": it has ${slots.map(describeSlot).join('; ')}`);
    const { set, binding, count = 1 } = slot;
    const list = [resources].flat();
    if (list.length !== count)
      throw new UsageError(`${describeSlot(slot)} takes ${count} resources, not ${list.length}`);
    return list.map((resource, arrayElement) => ({ set, binding, arrayElement, resource }));
  });
}

function mismatch({ type, scalar, bytes = 0, rank }: ShaderSlot, resource: Resource): string | undefined {
  if (resource instanceof Tensor && type === DescriptorType.TENSOR_ARM) {
    if (rank !== undefined && rank !== resource.shape.length) return `has rank ${rank}, and cannot be ${resource}`;
    const isFloat = nameOfFormat(resource.format).includes('SFLOAT');
    const size = formatInfo(resource.format).bytes;
    // Shaders move the floats that they have no type for as integers.
    const isOpaque = scalar?.kind !== 'float' && nameOfFormat(resource.format).includes('FPENCODING');
    const fits =
      !scalar ||
      (scalar.kind === 'bool' ? size === 1 : holds(scalar, size, isFloat) || (isOpaque && size === scalar.bytes));
    return fits ? undefined : `holds ${describeScalar(scalar)}, and cannot be ${resource}`;
  }
  if (resource instanceof DeviceArray && scalar && resource.type.name !== 'Uint8Array') {
    const { name, BYTES_PER_ELEMENT: size } = resource.type;
    // JavaScript has no arrays of narrow floats, so those come as their bits.
    const fits = holds(scalar, size, name.startsWith('Float')) || (size < 4 && size === scalar.bytes);
    if (!fits) return `holds ${describeScalar(scalar)}, and cannot be a ${name}`;
  }
  const size = resource instanceof DeviceArray || resource instanceof Tensor ? resource.byteLength : Infinity;
  return size < bytes ? `takes at least ${bytes} bytes, not ${size}` : undefined;
}

/** Signedness is left to the kernel. */
function holds({ kind, bytes }: ScalarLayout, size: number, isFloat: boolean): boolean {
  return bytes === size && (kind === 'float' || kind === 'encoded') === isFloat;
}

/** The bytes to push. Raw bytes may be up to `rangeBytes` long, and must cover the block. */
export function resolveParams(
  block: DataLayout | undefined,
  rangeBytes: number,
  params: Params | undefined,
): Uint8Array {
  const pushed = new Uint8Array(rangeBytes);
  if (ArrayBuffer.isView(params)) {
    const least = block?.bytes ?? 0;
    if (params.byteLength < least || params.byteLength > rangeBytes) {
      const wanted = least === rangeBytes ? least : `${least} to ${rangeBytes}`;
      throw new UsageError(`the push constants take ${wanted} bytes, not ${params.byteLength}`);
    }
    pushed.set(bytesOf(params));
  } else if (block) {
    pushed.set(packData(block, params as DataValue, 'params'));
  } else if (params !== undefined && Object.keys(params).length > 0) {
    throw new UsageError('the kernel uses no push constants, but params were given');
  }
  return pushed;
}

export function pushRangeBytes(block: DataLayout | undefined, atLeast: number = 0): number {
  return roundUp(Math.max(block?.bytes ?? 0, atLeast), 4);
}
