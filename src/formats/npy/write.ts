import { invariant } from '../../base/errors.js';
import { elementCount } from '../../base/shape.js';
import { NPY_TYPES, type NpyArray } from './array.js';
import { MAGIC } from './read.js';

const PREAMBLE_BYTES = 10;
const DATA_ALIGNMENT = 64;
/** NumPy leaves room for the first extent to grow to this many digits in place. */
const GROWTH_DIGITS = 21;

/** All that goes before an array's bytes. */
export function npyHeader(dtype: NpyArray['dtype'], shape: NpyArray['shape']): Uint8Array {
  const tuple = shape.length === 1 ? `(${shape[0]},)` : `(${shape.join(', ')})`;
  let header = `{'descr': '${NPY_TYPES[dtype].descr}', 'fortran_order': False, 'shape': ${tuple}, }`;
  if (shape.length > 0) header += ' '.repeat(GROWTH_DIGITS - String(shape[0]).length);
  header += ' '.repeat(DATA_ALIGNMENT - ((PREAMBLE_BYTES + header.length + 1) % DATA_ALIGNMENT)) + '\n';

  const prefix = MAGIC + String.fromCharCode(1, 0, header.length & 0xff, header.length >> 8) + header;
  return Uint8Array.from(prefix, (character) => character.charCodeAt(0));
}

/** Gives the same bytes as `numpy.save`. */
export function writeNpy({ dtype, shape, bytes }: NpyArray): Uint8Array {
  invariant(bytes.length === elementCount(shape) * NPY_TYPES[dtype].bytes, 'an array does not fill its shape');
  const header = npyHeader(dtype, shape);
  const file = new Uint8Array(header.length + bytes.length);
  file.set(header);
  file.set(bytes, header.length);
  return file;
}
