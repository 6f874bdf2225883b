import type { TensorType } from './shape.js';

/** A tensor in host memory: packed, row-major and little-endian. */
export interface HostTensor extends TensorType {
  readonly bytes: Uint8Array;
}
