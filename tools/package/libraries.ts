/** The two native libraries, built for one platform. */
import { buildCrate, type BuiltCrate, cargo } from '../build/cargo.js';
import { findPlatform, type Platform } from './platforms.js';

export interface Libraries {
  /** A Rust target, such as `aarch64-unknown-linux-gnu`. */
  readonly target: string;
  readonly platform: Platform;
  readonly layer: BuiltCrate;
  readonly vgf: BuiltCrate;
}

export async function buildLibraries(target?: string): Promise<Libraries> {
  const platform = findPlatform(target ?? (await hostTarget()));
  return {
    target: platform.triple,
    platform,
    layer: await buildCrate('scoria-layer', target),
    vgf: await buildCrate('scoria-vgf', target),
  };
}

async function hostTarget(): Promise<string> {
  const about = await cargo(['--version', '--verbose'], { capture: true });
  return about.match(/^host: (\S+)/m)?.[1] ?? `${process.arch}-${process.platform}`;
}
