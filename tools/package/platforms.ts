/** The platforms that Scoria is packaged for, with the name that each tool has for them. */
import { ScoriaError } from '../../src/base/errors.js';

export interface Platform {
  /** Rust's target, which also names the archive. */
  readonly triple: string;
  /** Node's `process.platform` there, and npm's `os`. */
  readonly os: 'linux' | 'win32' | 'darwin' | 'android';
  /** Node's `process.arch` there, and npm's `cpu`. */
  readonly cpu: 'x64' | 'arm64';
  /** Linux's C library, as npm names it. */
  readonly libc?: 'glibc' | 'musl';
  /** The wheel's platform tag. A platform without one has no wheel. */
  readonly wheelTag?: string;
  /** Zig's target, with the oldest system that the libraries load on. Without one, the machine's C compiler is used. */
  readonly zigTarget?: string;
}

// prettier-ignore
export const PLATFORMS: readonly Platform[] = [
  { triple: 'x86_64-unknown-linux-gnu', os: 'linux', cpu: 'x64', libc: 'glibc', wheelTag: 'manylinux_2_17_x86_64', zigTarget: 'x86_64-linux-gnu.2.17' },
  { triple: 'aarch64-unknown-linux-gnu', os: 'linux', cpu: 'arm64', libc: 'glibc', wheelTag: 'manylinux_2_17_aarch64', zigTarget: 'aarch64-linux-gnu.2.17' },
  { triple: 'x86_64-unknown-linux-musl', os: 'linux', cpu: 'x64', libc: 'musl', wheelTag: 'musllinux_1_2_x86_64' },
  { triple: 'aarch64-unknown-linux-musl', os: 'linux', cpu: 'arm64', libc: 'musl', wheelTag: 'musllinux_1_2_aarch64' },
  { triple: 'x86_64-pc-windows-gnu', os: 'win32', cpu: 'x64', wheelTag: 'win_amd64' },
  { triple: 'x86_64-pc-windows-msvc', os: 'win32', cpu: 'x64', wheelTag: 'win_amd64' },
  { triple: 'aarch64-pc-windows-msvc', os: 'win32', cpu: 'arm64', wheelTag: 'win_arm64' },
  { triple: 'aarch64-apple-darwin', os: 'darwin', cpu: 'arm64', wheelTag: 'macosx_13_0_arm64', zigTarget: 'aarch64-macos.13.0' },
  { triple: 'x86_64-apple-darwin', os: 'darwin', cpu: 'x64', wheelTag: 'macosx_13_0_x86_64', zigTarget: 'x86_64-macos.13.0' },
  { triple: 'aarch64-linux-android', os: 'android', cpu: 'arm64' },
];

export function findPlatform(triple: string): Platform {
  const platform = PLATFORMS.find((each) => each.triple === triple);
  if (platform) return platform;
  throw new ScoriaError(
    `there is no target "${triple}"; choose from ${PLATFORMS.map((each) => each.triple).join(', ')}`,
  );
}
