import { formatInfo } from '../../base/format-info.js';
import { ceilDiv } from '../../base/math.js';

export * from '../../base/format-info.js';

/** The size of tightly packed texels. */
export function imageByteLength(format: number, width: number, height: number): number {
  const { bytes, blockWidth, blockHeight } = formatInfo(format);
  return ceilDiv(width, blockWidth) * ceilDiv(height, blockHeight) * bytes;
}
