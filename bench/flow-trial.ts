/** Optical flow on one device: its accuracy on a known motion, and its time under each execute flag. */
import type { Device } from '../src/gpu/compute/device.js';
import { readFlow, writeFrames } from '../src/runtime/estimate-flow.js';
import { FLOW_FLAGS, type FlowFlag, type FlowImages, OpticalFlow } from '../src/runtime/optical-flow.js';
import { type KernelTime, kernelTimes } from './kernels.js';
import { medianMs } from './timing.js';
import { clouds, meanEndpointError, moving, type Scene } from './workloads/scenes.js';

export interface FlowRequest {
  readonly width: number;
  readonly height: number;
}

export interface FlowTimes {
  readonly ms: number;
  readonly msByFlags: Readonly<Record<string, number>>;
}

const MOTION = { shift: [5.5, -3], degrees: 1, zoom: 1.01 } as const;

const FLAG_SETS: readonly (readonly FlowFlag[])[] = [
  ...Object.keys(FLOW_FLAGS).map((flag) => [flag as FlowFlag]),
  ['inputUnchanged', 'referenceUnchanged'],
];

export class FlowTrial {
  private readonly flow: OpticalFlow;
  private readonly images: FlowImages;
  private readonly scene: Scene;

  constructor(
    private readonly device: Device,
    { width, height }: FlowRequest,
  ) {
    this.flow = new OpticalFlow(device, { width, height, grid: 4, level: 'medium' });
    this.images = this.flow.createImages();
    this.scene = moving(clouds(width, height), MOTION);
    writeFrames(this.images, this.scene.input, this.scene.reference);
  }

  async check(): Promise<{ endpointError: number; vectors: number[]; sessionBytes: number }> {
    using session = this.flow.session();
    await this.device.batch().dispatch(session, this.images).runOnce();
    const field = await readFlow(this.flow, this.images);
    const sessionBytes = session.graph.memories.reduce((total, { byteLength }) => total + byteLength, 0);
    return { endpointError: meanEndpointError(this.scene, field), vectors: [...field.vectors], sessionBytes };
  }

  time(repeat?: number): FlowTimes {
    using session = this.flow.session();
    const timeWith = (flags: readonly FlowFlag[]): number => {
      // Each run that claims to repeat a frame follows one that had it.
      this.device.batch().dispatch(session, this.images).runOnce();
      using batch = this.device.batch().dispatch(session, { ...this.images, flags });
      return medianMs((options) => batch.measure(options), repeat);
    };
    return {
      ms: timeWith([]),
      msByFlags: Object.fromEntries(FLAG_SETS.map((flags) => [flags.join(' + '), timeWith(flags)])),
    };
  }

  profile(): KernelTime[] {
    using flow = new OpticalFlow(this.device, this.flow.spec, { settings: { VMEL_GRAPH_PROFILING: '1' } });
    using batch = this.device.batch().dispatch(flow.session(), this.images);
    batch.measure({ repeat: 5 });
    return kernelTimes([flow.pipeline]);
  }
}
