/** Optical flow between two pictures in host memory, in one call. */
import { decodeElements, encodeElements } from '../base/elements.js';
import { Device } from '../gpu/compute/device.js';
import type { VectorField } from '../formats/flo/index.js';
import type { RgbaImage } from '../host/image.js';
import { UsageError } from '../gpu/vulkan/errors.js';
import type { DeviceSelector } from '../gpu/vulkan/physical-device.js';
import { type FlowImages, OpticalFlow, type OpticalFlowSpec } from './optical-flow.js';

export interface FlowField extends VectorField {
  /** The side of the square of pixels that each vector stands for. */
  readonly grid: number;
  /** For each vector, the sum of absolute differences of its match, if it was asked for. */
  readonly costs?: Uint16Array;
}

export interface EstimateFlowOptions extends Pick<OpticalFlowSpec, 'grid' | 'level' | 'cost'> {
  /** An open device, or which one to open for this call. By default, the best. */
  readonly device?: Device | DeviceSelector;
  /** Vectors to prefer wherever they match strictly better. It has the size of the result. */
  readonly hint?: VectorField;
  /** The mean-flow hint, as in `FlowDispatch`. */
  readonly meanFlow?: number;
}

function sizeOf({ width, height }: Pick<RgbaImage, 'width' | 'height'>): string {
  return `${width}x${height}`;
}

/** Copies the frames, and the hint if the images have a place for one, to the device. */
export function writeFrames(images: FlowImages, input: RgbaImage, reference: RgbaImage, hint?: VectorField): void {
  images.input.write(input.pixels);
  images.reference.write(reference.pixels);
  if (!hint || !images.hint) return;
  if (sizeOf(hint) !== sizeOf(images.hint)) {
    throw new UsageError(`the hint has ${sizeOf(hint)} vectors, but the grid has ${sizeOf(images.hint)} cells`);
  }
  images.hint.write(encodeElements('f16', hint.vectors));
}

/** Waits for the dispatches so far, and copies their results from the device. */
export async function readFlow({ spec }: OpticalFlow, { vectors, cost }: FlowImages): Promise<FlowField> {
  const { width, height } = vectors;
  const field = {
    width,
    height,
    grid: spec.grid,
    vectors: Float32Array.from(decodeElements('f16', await vectors.read())),
  };
  return cost ? { ...field, costs: new Uint16Array((await cost.read()).buffer) } : field;
}

/** For each cell of `input`, the pixels by which to move it to find it in `reference`. */
export async function estimateFlow(
  input: RgbaImage,
  reference: RgbaImage,
  { device: chosen, grid, level, cost, hint, meanFlow }: EstimateFlowOptions = {},
): Promise<FlowField> {
  if (sizeOf(input) !== sizeOf(reference)) {
    throw new UsageError(`the frames differ in size: ${sizeOf(input)} and ${sizeOf(reference)}`);
  }
  using opened = chosen instanceof Device ? undefined : Device.open({ device: chosen });
  const device = opened ?? (chosen as Device);
  const { width, height } = input;
  using flow = new OpticalFlow(device, { width, height, grid, level, cost, hint: hint !== undefined });
  const images = flow.createImages();
  writeFrames(images, input, reference, hint);
  using batch = device.batch().dispatch(flow.session(), { ...images, meanFlow });
  await batch.run();
  return await readFlow(flow, images);
}
