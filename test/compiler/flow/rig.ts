/** One optical-flow pipeline with its images, for tests that run it on many scenes. */
import { encodeFrame, type FrameFormat, type Scene } from '../../../bench/workloads/scenes.js';
import type { Device } from '../../../src/gpu/compute/device.js';
import type { VectorField } from '../../../src/formats/flo/index.js';
import { readFlow, writeFrames } from '../../../src/runtime/estimate-flow.js';
import {
  type FlowDispatch,
  OpticalFlow,
  type OpticalFlowOptions,
  type OpticalFlowSpec,
} from '../../../src/runtime/optical-flow.js';
import { Format } from '../../../src/gpu/vulkan/generated/constants.js';

export interface RigSpec extends Omit<OpticalFlowSpec, 'format'> {
  readonly format?: FrameFormat;
}

export class Rig {
  readonly flow;
  readonly images;
  readonly session;
  private readonly format;

  constructor(device: Device, { format = 'R8G8B8A8_UNORM', ...spec }: RigSpec, options?: OpticalFlowOptions) {
    this.format = format;
    this.flow = new OpticalFlow(device, { ...spec, format: Format[format] }, options);
    this.images = this.flow.createImages();
    this.session = this.flow.session();
  }

  get cells() {
    return { ...this.flow.imageSpec('vectors'), grid: this.flow.spec.grid };
  }

  async run(
    { input, reference }: Pick<Scene, 'input' | 'reference'>,
    { hint, ...dispatch }: Pick<FlowDispatch, 'flags' | 'meanFlow'> & { hint?: VectorField } = {},
    session = this.session,
  ) {
    const { flow, images, format } = this;
    writeFrames(images, encodeFrame(input, format), encodeFrame(reference, format), hint);
    await flow.device
      .batch()
      .dispatch(session, { ...images, ...dispatch })
      .runOnce();
    return readFlow(flow, images);
  }

  [Symbol.dispose]() {
    this.flow.dispose();
  }
}
