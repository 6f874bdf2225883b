/**
 * A plan is all that the layer needs to run a pipeline: kernels, memory sizes and dispatches, as plain data.
 * It crosses into Rust as JSON beside a list of byte blobs, which it names by index.
 */

export const PLAN_VERSION = 2;

/** Every kernel's layout is the application's set layouts plus one push range of this size. */
export const PUSH_CONSTANT_BYTES = 128;

/** The layer aligns the base of each region to this. */
export const REGION_ALIGNMENT = 256;

/**
 * - `staging`: uploads that only `setup` reads. It is freed afterwards.
 * - `weights`: device-local, and written only by uploads and by `setup`. See `Plan.weightBlocks`.
 * - `transient`: session memory that holds nothing from one dispatch to the next.
 * - `persistent`: session memory that does, such as the optical-flow cache.
 */
export type Region = 'staging' | 'weights' | 'transient' | 'persistent';

/**
 * Per-dispatch scalars. `flags` and `hint` come from the dispatch info (optical flow's execute flags and mean-flow
 * hint), and are 0 without one. `session` is a number that no other session of the process has.
 */
export type DispatchScalar = 'flags' | 'hint' | 'session';

/** Arguments fill the push constants in order: an address takes 8 bytes, aligned to 8, and the others take 4. */
export type Argument =
  | { readonly region: Region; readonly offset: number }
  | { readonly word: number }
  | { readonly scalar: DispatchScalar };

export interface PlannedKernel {
  readonly name: string;
  /** The blob that holds its SPIR-V. The entry point is `main`. */
  readonly blob: number;
  /** Requires full subgroups of this size. */
  readonly subgroupSize?: number;
}

/** One tensor's bytes in a region. */
export interface Block {
  readonly offset: number;
  readonly size: number;
}

/**
 * One of the application's constants, or a blob, and where it goes: to a block of `staging` that is all its own, or to
 * one of `weightBlocks`. Uploads to `staging` are listed by rising offset.
 */
export type Upload = Block & { readonly region: 'staging' | 'weights' } & (
    { readonly constant: number } | { readonly blob: number }
  );

export interface Step {
  readonly kernel: number;
  readonly groups: readonly [number, number, number];
  readonly arguments: readonly Argument[];
  /** Wait for all earlier steps first. */
  readonly barrier: boolean;
  /** What profiles say of the step. The layer passes all of it through to its profiling JSON. */
  readonly info: StepInfo;
}

export interface StepInfo {
  readonly kind: 'tosa' | 'motion_engine' | 'optical_flow' | 'graph_op';
  /** The names of the operators that the step computes, the main one first. */
  readonly operators: readonly string[];
  /** Their locations in the module, in the same order. */
  readonly locations?: readonly string[];
  /** Arithmetic operations (two for each multiply-add) and the fewest bytes moved, from which floors follow. */
  readonly operations?: number;
  readonly bytes?: number;
  /** The element type that the arithmetic works on. */
  readonly element?: string;
  /** The key under which a tuning table chooses this step's schedule, and the schedule in use. */
  readonly tuning?: { readonly key: string; readonly choice: string };
}

/** A buffer's place in `transient`, and the first and last steps during which it is live. */
export interface ArenaBlock extends Block {
  readonly firstStep: number;
  readonly lastStep: number;
}

export interface Plan {
  readonly version: typeof PLAN_VERSION;
  readonly kernels: readonly PlannedKernel[];
  readonly regionBytes: Readonly<Record<Region, number>>;
  readonly uploads: readonly Upload[];
  /**
   * The tensors in `weights`, by rising offset. The layer places each on its own, so an address reaches only the block
   * that it lies in. Pipelines share the blocks that they make from equal uploads by equal set-up steps.
   */
  readonly weightBlocks?: readonly Block[];
  /** Runs once, ahead of the first submit that uses the pipeline. It uses no descriptor and no session memory. */
  readonly setup: readonly Step[];
  readonly steps: readonly Step[];
  /** Where the outputs that have no descriptor are left in `transient`. */
  readonly unboundOutputs?: readonly Block[];
  /** Why the request's tuning table was not used. It is kept with the plan, so that a cached one still tells. */
  readonly tuningFault?: string;
  /** The arena's layout, which only inspection reads. */
  readonly arena?: readonly ArenaBlock[];
}

/** A plan that leaves tensors in `transient` for the layer to save. */
export interface CapturePlan extends Plan {
  /** `header` is a blob that goes before the block's bytes. */
  readonly files: readonly (Block & { readonly name: string; readonly header?: number })[];
}

export interface CompiledPlan {
  readonly plan: Plan;
  readonly blobs: readonly Uint8Array[];
}
