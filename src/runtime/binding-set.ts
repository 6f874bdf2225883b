import { sameShape } from '../base/shape.js';
import { DeviceArray } from '../gpu/compute/array.js';
import { Image } from '../gpu/compute/image.js';
import { Resource } from '../gpu/compute/resource.js';
import type { Params } from '../gpu/compute/shader-bindings.js';
import { Tensor } from '../gpu/compute/tensor.js';
import { UsageError } from '../gpu/vulkan/errors.js';
import type { CompiledWorkload } from './compiled.js';
import { formatResource, type WorkloadResource } from './resource.js';
import type { Executable, ResourceKey } from './workload.js';

/** The arrays, tensors and images for a workload's inputs and outputs, and its push constants. It owns none of them. */
export class BindingSet {
  private readonly bound = new Map<WorkloadResource, Resource>();
  private readonly params = new Map<Executable | undefined, Params>();

  /** @internal */
  constructor(readonly compiled: CompiledWorkload) {}

  bind(key: ResourceKey, object: Resource): this {
    const resource = this.compiled.workload.resource(key);
    if (!(object instanceof Resource))
      throw new UsageError(`${resource.name} must be bound to an array, a tensor or an image`);
    object.assertUsableOn(this.compiled.device);
    if (!matches(resource, object)) {
      const given =
        object instanceof DeviceArray ? `an array of ${object.byteLength} bytes` : `the ${object.noun} ${object}`;
      throw new UsageError(`${resource.name} is ${formatResource(resource)}, and cannot be ${given}`);
    }
    this.bound.set(resource, object);
    return this;
  }

  /** Sets the push constants of the shader of this name or index or, without one, of every shader that has them. */
  bindPushConstants(params: Params, executable?: string | number): this {
    const found = this.compiled.workload.executables.find(
      ({ name, index }) => executable === name || executable === index,
    );
    if (executable !== undefined && found?.type !== 'compute')
      throw new UsageError(`the workload has no shader ${executable}`);
    this.params.set(found, params);
    return this;
  }

  get(key: ResourceKey): Resource {
    const resource = this.compiled.workload.resource(key);
    const object = this.bound.get(resource);
    if (!object) throw new UsageError(`${resource.name} is not bound`);
    return object;
  }

  /** As `get`, for a resource that is a tensor. */
  tensor(key: ResourceKey): Tensor {
    return this.narrow(key, Tensor, 'tensor');
  }

  array(key: ResourceKey): DeviceArray {
    return this.narrow(key, DeviceArray, 'array');
  }

  image(key: ResourceKey): Image {
    return this.narrow(key, Image, 'image');
  }

  /** @internal */
  has(resource: WorkloadResource): boolean {
    return this.bound.has(resource);
  }

  /** @internal */
  paramsOf(executable: Executable, takesAny: boolean): Params | undefined {
    return this.params.get(executable) ?? (takesAny ? this.params.get(undefined) : undefined);
  }

  private narrow<T extends Resource>(key: ResourceKey, type: abstract new (...args: never[]) => T, noun: string): T {
    const object = this.get(key);
    if (object instanceof type) return object;
    throw new UsageError(`${this.compiled.workload.resource(key).name} is no ${noun}`);
  }
}

function matches({ kind, format, shape, byteLength = 0, image }: WorkloadResource, object: Resource): boolean {
  if (kind === 'buffer')
    return (object instanceof DeviceArray || object instanceof Tensor) && object.byteLength >= byteLength;
  if (image)
    return (
      object instanceof Image &&
      object.format === format &&
      sameShape([object.width, object.height], [image.width, image.height])
    );
  return (
    object instanceof Tensor && object.format === format && sameShape(object.shape, shape.length > 0 ? shape : [1])
  );
}
