/** The functions of `native/layer/src/node`, which do for this process what JavaScript cannot. */
import koffi, { type LibraryHandle } from 'koffi';
import { LAYER_MANIFESTS } from '../../host/package.js';
import { ML_LAYERS, readManifests } from './layers.js';
import { symbolOf, tryLibrary } from './loader.js';

/** An address, which koffi gives as a number where one holds it. */
export type Address = number | bigint;

/** A buffer on the start of a block. Undefined where the runtime allows none on native memory, as Electron does not. */
export type Lend = (block: bigint, size: bigint) => ArrayBuffer | undefined;

const NODE_API = ['create_function', 'get_cb_info', 'get_value_bigint_uint64', 'create_external_arraybuffer'];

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
  /** Undefined where the runtime cannot load the library as an addon. */
  loadLend(): Lend | undefined;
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
  const node = koffi.load(null);
  const bind = <T>(declaration: string): T => library.func(declaration) as T;
  return {
    library,
    node,
    teardownCreate: bind('uint64_t scoriaTeardownCreate()'),
    teardownAdd: bind('uint64_t scoriaTeardownAdd(uint64_t, uint64_t, str, uint64_t)'),
    teardownRemove: bind('void scoriaTeardownRemove(uint64_t, uint64_t)'),
    blockCreate: bind('uint64_t scoriaBlockCreate(size_t, size_t)'),
    blockAddress: bind('uint64_t scoriaBlockAddress(uint64_t)'),
    blockIsLent: bind('bool scoriaBlockIsLent(uint64_t)'),
    blockRelease: bind('void scoriaBlockRelease(uint64_t)'),
    loadLend: () => loadLend(library, node, manifest.libraries[0]),
    copy: bind('void scoriaCopy(void *, void *, size_t)'),
    kernelsQueued: bind('size_t scoriaKernelsQueued()'),
    kernelsFinished: bind('size_t scoriaKernelsFinished()'),
  };
}

function loadLend(library: LibraryHandle, node: LibraryHandle, path: string): Lend | undefined {
  const api = BigUint64Array.from(NODE_API, (name) => symbolOf(node, `napi_${name}`));
  if (api.includes(0n)) return undefined;
  library.func('void scoriaUseNodeApi(void *)')(api);
  const addon = { exports: {} };
  process.dlopen(addon, path);
  return addon.exports as Lend;
}
