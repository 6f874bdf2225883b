/**
 * A tensor descriptor is really a storage buffer that holds this record. Positions are in 32-bit words.
 * Extents and strides start at the outermost axis; strides are in bytes. The layer makes the address a multiple
 * of `TENSOR_ALIGNMENT`, and rounds a tensor's memory requirement up to one.
 */
export const VIEW_RECORD = { address: 0, rank: 2, extents: 4, strides: 10, words: 16 } as const;

export const TENSOR_ALIGNMENT = 16;
