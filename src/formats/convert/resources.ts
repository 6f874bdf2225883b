/**
 * The resource table and the model-wide binding numbers. A value that crosses segments has one binding, and one resource
 * for each way in which it is seen: say as a tensor by a graph and as an image by a shader. Those form an alias group.
 */
import type { VgfBinding, VgfResource } from '../vgf/model.js';
import type { Value } from '../../graph/ir.js';

export type View = Pick<VgfResource, 'category' | 'descriptorType' | 'format' | 'sampler'>;

interface Entry {
  readonly binding: number;
  /** Indices into the table, by view. */
  readonly resources: Map<string, number>;
}

export class ResourceTable {
  private readonly table: VgfResource[] = [];
  private readonly entries = new Map<Value, Entry>();

  /** The model's inputs take the first bindings, used or not. */
  constructor(inputs: readonly Value[]) {
    for (const input of inputs) this.entryOf(input);
  }

  add(value: Value, view: View): number {
    const { category, descriptorType, format, sampler } = view;
    const { shape } = value.type;
    // Vulkan has no rank 0, but the application may as well know that its input or output is a scalar.
    const isScalar = shape.length === 0 && (category === 'constant' || category === 'intermediate');
    this.table.push({
      category,
      ...(descriptorType !== undefined && { descriptorType }),
      format,
      shape: isScalar ? [1] : shape,
      strides: [],
      ...(sampler && { sampler }),
    });
    return this.table.length - 1;
  }

  bind(value: Value, view: View): VgfBinding {
    const { binding, resources } = this.entryOf(value);
    const key = JSON.stringify([view.category, view.descriptorType, view.format, view.sampler]);
    if (!resources.has(key)) resources.set(key, this.add(value, view));
    return { binding, resource: resources.get(key)! };
  }

  finish(): VgfResource[] {
    const aliased = [...this.entries.values()].filter(({ resources }) => resources.size > 1);
    aliased.forEach(({ resources }, aliasGroup) => {
      for (const index of resources.values()) this.table[index] = { ...this.table[index], aliasGroup };
    });
    return this.table;
  }

  private entryOf(value: Value): Entry {
    if (!this.entries.has(value)) this.entries.set(value, { binding: this.entries.size, resources: new Map() });
    return this.entries.get(value)!;
  }
}
