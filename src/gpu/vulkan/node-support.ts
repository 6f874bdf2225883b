/** The functions of `native/layer/src/node`, which do for this process what JavaScript cannot. */
import koffi, { type LibraryHandle } from 'koffi';
import { LAYER_MANIFESTS } from '../../host/package.js';
import { ML_LAYERS, readManifests } from './layers.js';
import { tryLibrary } from './loader.js';

/** An address, which koffi gives as a number where one holds it. */
export type Address = number | bigint;

export interface NodeSupport {
  readonly library: LibraryHandle;
  /** Node itself, for Node-API's functions. */
  readonly node: LibraryHandle;
  teardownCreate(): Address;
  teardownAdd(list: Address, lookup: bigint, command: string, parent: bigint): Address;
  teardownRemove(list: Address, entry: Address): void;
  blockCreate(size: number, alignment: number): Address;
  blockAddress(block: Address): Address;
  blockIsLent(block: Address): boolean;
  blockRelease(block: Address): void;
  blockLend(block: Address, size: number, env: unknown, api: BigUint64Array, name: string): void;
  copy(target: Uint8Array | bigint, source: Uint8Array | bigint, size: number): void;
  /** Both count from the start of the process. */
  kernelsQueued(): number;
  kernelsFinished(): number;
}

let loaded: { readonly support?: NodeSupport } | undefined;

/** Undefined where Scoria's layers are not built, as on a machine that uses only the compute API. */
export function nodeSupport(): NodeSupport | undefined {
  return (loaded ??= { support: load() }).support;
}

function load(): NodeSupport | undefined {
  const [manifest] = readManifests(LAYER_MANIFESTS, ML_LAYERS);
  const library = manifest && tryLibrary(manifest.libraries[0]);
  if (!library) return undefined;
  const bind = <T>(declaration: string): T => library.func(declaration) as T;
  return {
    library,
    node: koffi.load(null),
    teardownCreate: bind('uint64_t scoriaTeardownCreate()'),
    teardownAdd: bind('uint64_t scoriaTeardownAdd(uint64_t, uint64_t, str, uint64_t)'),
    teardownRemove: bind('void scoriaTeardownRemove(uint64_t, uint64_t)'),
    blockCreate: bind('uint64_t scoriaBlockCreate(size_t, size_t)'),
    blockAddress: bind('uint64_t scoriaBlockAddress(uint64_t)'),
    blockIsLent: bind('bool scoriaBlockIsLent(uint64_t)'),
    blockRelease: bind('void scoriaBlockRelease(uint64_t)'),
    blockLend: bind('void scoriaBlockLend(uint64_t, size_t, void *, void *, str)'),
    copy: bind('void scoriaCopy(void *, void *, size_t)'),
    kernelsQueued: bind('size_t scoriaKernelsQueued()'),
    kernelsFinished: bind('size_t scoriaKernelsFinished()'),
  };
}
