import { UnsupportedError } from '../../base/errors.js';
import { ceilDiv } from '../../base/math.js';
import { elementCount } from '../../base/shape.js';
import { expectInteger, UsageError } from '../vulkan/errors.js';
import { PipelineBindPoint } from '../vulkan/generated/constants.js';
import { orDispose, type Owned } from '../vulkan/owned.js';
import { isLavapipe } from '../vulkan/physical-device.js';
import type { Batch, Command, Dispatchable } from './batch.js';
import { Shader } from './builder/shader.js';
import type { Device } from './device.js';
import { watchLoops } from './loop-watch.js';
import { reflectShader, type ReflectOptions, type ShaderInterface } from '../../spirv/reflection.js';
import { toSpirv, toSpirvAsync, type ShaderCode } from './shader-code.js';
import {
  ShaderPipeline,
  type PipelineParts,
  type ShaderArguments,
  type ShaderPipelineOptions,
} from './shader-pipeline.js';
import type { Specialization } from '../../spirv/specialization.js';
import type { Task } from './task.js';

export interface ProgramOptions extends ShaderPipelineOptions, Omit<ReflectOptions, 'stage'> {}

/** Up to three extents. Those that are left out are 1. */
export type Grid = number | readonly number[];

export interface Dispatch extends ShaderArguments {
  /** The number of workgroups. Give this or `threads`. */
  readonly groups?: Grid;
  /** The number of invocations, which is rounded up to whole workgroups. */
  readonly threads?: Grid;
}

const LATER = Symbol('later');

/** A compute kernel, compiled for a device. */
export class Program extends ShaderPipeline implements Dispatchable<Dispatch> {
  readonly workgroupSize: readonly [number, number, number];
  private readonly words: Uint32Array;
  /** What the driver gets. */
  private readonly compiled: ShaderInterface;
  private readonly options: ProgramOptions;

  /** @internal `later` is for `createAsync` alone. */
  constructor(device: Device, code: ShaderCode, options: ProgramOptions = {}, later?: typeof LATER) {
    device.assertLive();
    if (code instanceof Shader) {
      checkSharedMemory(device, code);
      // It carries its own checks, or was built without them on purpose.
      options = { ...options, boundsChecks: false };
    }
    const shader = reflectShader(toSpirv(code, options), options);
    checkWorkgroup(device, shader);
    const compiled = isLavapipe(device) ? watchLoops(device, shader) : shader;
    const create = ({ cache, stages: [stage], ...info }: PipelineParts): bigint[] =>
      device.vk.createComputePipelines(device.handle, cache, [{ ...info, stage }]);
    super(device, [compiled], options, later === LATER ? undefined : create);
    this.compiled = compiled;
    this.workgroupSize = shader.workgroupSize;
    this.words = shader.words;
    this.options = options;
  }

  /** @internal Compiles on other threads. */
  static async createAsync(device: Device, code: ShaderCode, options: ProgramOptions): Promise<Program> {
    const program = new this(device, code instanceof Shader ? code : await toSpirvAsync(code, options), options, LATER);
    await program.createOnThreads(program.compiled, program.options);
    return program;
  }

  /** The same kernel with more, or other, specialization constants. */
  specialize(values: Specialization): Program {
    this.assertLive();
    const specialization = { ...this.options.specialization, ...values } as Specialization;
    return new Program(this.device, this.words, { ...this.options, specialization });
  }

  /** Binds once, for a batch that runs many times. */
  bind(dispatch: Dispatch): Batch {
    this.assertLive();
    const batch = this.device.batch();
    return orDispose(batch, () => batch.dispatch(this, dispatch));
  }

  run(dispatch: Dispatch): Task {
    return this.bind(dispatch).runOnce();
  }

  runSync(dispatch: Dispatch): void {
    this.run(dispatch).result();
  }

  commands(dispatch: Dispatch, owner: Owned): Command[] {
    const [x, y, z] = this.groupsOf(dispatch);
    const { uses, objects, bind } = this.bindArguments(dispatch, owner);
    const record = (commandBuffer: bigint): void => {
      bind(commandBuffer, PipelineBindPoint.COMPUTE);
      this.device.vk.cmdDispatch(commandBuffer, x, y, z);
    };
    return [{ uses, objects, record }];
  }

  private groupsOf({ groups, threads }: Dispatch): number[] {
    if ((groups === undefined) === (threads === undefined))
      throw new UsageError('give a dispatch either groups or threads');
    const grid = [groups ?? threads ?? []].flat();
    expectInteger(grid.length, "the number of a grid's axes", 1, 3);
    return [...'xyz'].map((name, axis) => {
      expectInteger(grid[axis] ?? 1, `the grid's ${name}`, 0);
      const count = ceilDiv(grid[axis] ?? 1, threads === undefined ? 1 : this.workgroupSize[axis]);
      expectInteger(
        count,
        `the number of workgroups along ${name}`,
        0,
        this.device.limits.maxComputeWorkGroupCount[axis],
      );
      return count;
    });
  }
}

function checkSharedMemory({ limits, name }: Device, { sharedBytes }: Shader): void {
  const most = limits.maxComputeSharedMemorySize;
  if (sharedBytes <= most) return;
  throw new UnsupportedError(`the kernel's shared arrays take ${sharedBytes} bytes, but ${name} allows ${most}`);
}

function checkWorkgroup({ limits, name }: Device, { workgroupSize }: ShaderInterface): void {
  const { maxComputeWorkGroupSize: most, maxComputeWorkGroupInvocations: mostInAll } = limits;
  if (workgroupSize.every((size, axis) => size >= 1 && size <= most[axis]) && elementCount(workgroupSize) <= mostInAll)
    return;
  const allowed = `${most.join('x')}, and ${mostInAll} invocations in all`;
  throw new UnsupportedError(
    `the kernel's workgroup is ${workgroupSize.join('x')}, but ${name} allows 1x1x1 to ${allowed}`,
  );
}
