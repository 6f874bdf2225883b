/** A workload of a single shader or graph, as its caller describes it. */
import type { GraphConstant, ResourceDescription } from '../compiler/workload/description.js';
import type { Grid } from '../gpu/compute/program.js';
import type { ShaderCode } from '../gpu/compute/shader-code.js';
import type { Specialization } from '../spirv/specialization.js';

export type { GraphConstant, ResourceDescription };

interface Description {
  readonly name?: string;
  /** The module's code. Without it, the module is a placeholder. */
  readonly code?: ShaderCode;
  readonly entryPoint?: string;
  readonly resources: readonly ResourceDescription[];
  readonly specialization?: Specialization;
  /** Whether what is recorded after it waits for it. The default is true. */
  readonly implicitBarrier?: boolean;
}

export interface ComputeDescription extends Description {
  /** The number of workgroups. */
  readonly groups: Grid;
  /** By default, the size of the block that the shader declares. */
  readonly pushConstantBytes?: number;
}

export interface GraphDescription extends Description {
  readonly constants?: readonly GraphConstant[];
  /** Names a pipeline that the driver or the pipeline cache already has, in place of `code`. */
  readonly identifier?: Uint8Array;
  /** `VkPipelineCreateFlags2`. */
  readonly flags?: bigint;
}

/** What a description can say of its one segment, and a VGF cannot. */
export type SegmentExtras = Partial<Omit<GraphDescription, 'constants'>>;
