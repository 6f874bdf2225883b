/** The native libraries, built for one platform. */
import { readFileSync } from 'node:fs';
import { buildCrate, type BuiltCrate } from '../build/cargo.js';
import { findPlatform, type Platform } from './platforms.js';
import { findToolchain, hostTriple } from './toolchain.js';

export interface Libraries {
  /** A Rust target, such as `aarch64-unknown-linux-gnu`. */
  readonly target: string;
  /** Its wheel tag names the glibc that these libraries really need. */
  readonly platform: Platform;
  readonly layer: BuiltCrate;
  readonly vgf: BuiltCrate;
  readonly workload: BuiltCrate;
}

/** The minor version of the oldest glibc that Linux packages serve, as Arm's do. */
export const OLDEST_GLIBC = 17;

export async function buildLibraries(target: string | undefined, systemCompiler: boolean): Promise<Libraries> {
  const platform = findPlatform(target ?? (await hostTriple()));
  const toolchain = await findToolchain(platform, systemCompiler);
  const crates = {
    layer: await buildCrate('scoria-layer', toolchain),
    vgf: await buildCrate('scoria-vgf', toolchain),
    workload: await buildCrate('scoria-workload', toolchain),
  };
  const glibc = Math.max(...Object.values(crates).map(({ sharedLibrary }) => neededGlibc(readFileSync(sharedLibrary))));
  if (glibc <= OLDEST_GLIBC) return { target: platform.triple, platform, ...crates };
  console.error(`package: these libraries need glibc 2.${glibc} or later`);
  const wheelTag = platform.wheelTag?.replace(`_2_${OLDEST_GLIBC}_`, `_2_${glibc}_`);
  return { target: platform.triple, platform: { ...platform, wheelTag }, ...crates };
}

/** The minor version of the newest glibc symbol that a library asks for, or zero if it asks for none. */
export function neededGlibc(library: Buffer): number {
  return Math.max(
    0,
    ...[...library.toString('latin1').matchAll(/\0GLIBC_2\.(\d+)/g)].map(([, minor]) => Number(minor)),
  );
}
