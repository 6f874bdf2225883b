/** `scoria/vgf/file`: VGF files on disk, of any size. */
import { decodeVgf } from '../formats/vgf/decode.js';
import { encodeVgfChunks, type VgfEncodeOptions } from '../formats/vgf/encode.js';
import type { Vgf, VgfModel } from '../formats/vgf/model.js';
import { withOpenFile } from './file-source.js';
import { writeAtomically } from './write.js';

export { type FileSource, openFileSource } from './file-source.js';

/** Its constants can be read until it is closed. */
export interface VgfFile extends Vgf, Disposable {
  close(): void;
}

/** Reads the file's tables, and leaves its constants on disk. */
export function openVgf(path: string): VgfFile {
  return withOpenFile(path, decodeVgf);
}

/** Streams the model to `path`, which is left as it was unless the whole file is written. */
export function saveVgf(path: string, model: VgfModel, options?: VgfEncodeOptions): void {
  writeAtomically(path, encodeVgfChunks(model, options));
}
