import type { SpecializedValue } from '../../spirv/constants.js';
import { UsageError } from '../vulkan/errors.js';
import type { VkSpecializationInfo } from '../vulkan/generated/types.js';

export function specializationInfo(values: readonly SpecializedValue[]): VkSpecializationInfo | undefined {
  if (values.length === 0) return undefined;
  const pData = new Uint8Array(8 * values.length);
  const pMapEntries = values.map(({ id, bytes }, index) => {
    if (bytes.length > 8) throw new UsageError(`the specialization constant ${id} cannot have ${bytes.length} bytes`);
    pData.set(bytes, 8 * index);
    return { constantID: id, offset: 8 * index, size: bytes.length };
  });
  return { pMapEntries, pData };
}
