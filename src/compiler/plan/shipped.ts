/**
 * A shipped file holds the compiler's replies for the layer to find. Numbers are little-endian, and digests SHA-256.
 *
 *     magic (8 bytes)  length of the index (u64)  its digest (32 bytes)  the index (JSON)  blobs
 */
import type { DeviceProfile } from './device.js';

export const SHIPPED_MAGIC = 'SCORIAP1';

/** The name under which the layer looks beside the application's executable. */
export const SHIPPED_NAME = 'scoria.plans';

export interface ShippedReply {
  /** The position in `targets` of the device that it was compiled for. */
  readonly target: number;
  /** The digest of the request's module. */
  readonly module: string;
  /** The blob that holds the request as JSON, without its device and settings. */
  readonly request: number;
  /** The digests of the constants that the compiler read, by id. The others may be anything. */
  readonly constantsRead: Readonly<Record<number, string>>;
  /** The blobs that hold the reply's JSON, and then its own blobs. */
  readonly parts: readonly number[];
}

export interface ShippedIndex {
  /** The version of the package that wrote the file. A layer reads no other version's. */
  readonly version: string;
  readonly targets: readonly DeviceProfile[];
  /** Offsets count from the end of the index. */
  readonly blobs: readonly { readonly offset: number; readonly size: number; readonly digest: string }[];
  readonly replies: readonly ShippedReply[];
}
