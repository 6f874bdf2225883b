/** Chooses and provides the compiler and linker for a platform's libraries. */
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { cacheFolder, findTool } from '../../src/host/cache.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import { NATIVE_FOLDER, rustc, type Toolchain } from '../build/cargo.js';
import { provide, type Requirement } from '../setup/provide.js';
import { pythonEnvironment } from '../setup/python.js';
import { updateFile } from '../support/files.js';
import { run } from '../support/process.js';
import type { Platform } from './platforms.js';

/** Android 13 is the first whose loader has Vulkan 1.3. */
const ANDROID_API = 33;
const OLDEST_MACOS = '13.0';

/** Where build scripts cannot share the clone's build, optimizing them costs minutes and saves seconds. */
const QUICK_BUILD_SCRIPTS = { CARGO_PROFILE_RELEASE_BUILD_OVERRIDE_OPT_LEVEL: '0' };

export const MINGW: Requirement = {
  name: 'MinGW-w64',
  isMet: () => findTool('x86_64-w64-mingw32-g++') !== undefined,
  distribution: {
    'apt-get': 'g++-mingw-w64-x86-64-posix',
    dnf: 'mingw64-gcc-c++',
    pacman: 'mingw-w64-gcc',
    brew: 'mingw-w64',
  },
  advice: 'put x86_64-w64-mingw32-gcc and its g++ on PATH',
};

export async function hostTriple(): Promise<string> {
  return (await rustc(['--print', 'host-tuple'])).trim();
}

/** With `system`, or with a linker named in Cargo's variable, the machine's own compiler builds the libraries. */
export async function findToolchain(platform: Platform, system: boolean): Promise<Toolchain> {
  const { triple, zigTarget, os } = platform;
  const isHost = triple === (await hostTriple());
  if (!isHost) await provideStandardLibrary(triple);
  const asInstalled = { command: isHost ? ['build'] : ['build', '--target', triple] };
  if (system || process.env[linkerVariable(triple)]) return asInstalled;
  if (os === 'android') return { ...asInstalled, env: ndkVariables(triple) };
  // Zig would export every symbol of a DLL, the C runtime's too, which then clash with a program's own.
  if (triple.endsWith('-windows-gnu') && !isHost) await provide(MINGW);
  // Only on Linux does the machine's own compiler tie the libraries to the machine's version of the system.
  const isServed = os === process.platform && os !== 'linux';
  return zigTarget === undefined || isServed ? asInstalled : zigToolchain(triple, zigTarget, isHost);
}

function linkerVariable(triple: string): string {
  return `CARGO_TARGET_${triple.toUpperCase().replaceAll('-', '_')}_LINKER`;
}

async function provideStandardLibrary(triple: string): Promise<void> {
  const isThere = async (): Promise<boolean> =>
    existsSync((await rustc(['--print', 'target-libdir', '--target', triple])).trim());
  if (await isThere()) return;
  const rustup = findTool('rustup');
  if (rustup) await run(rustup, ['target', 'add', triple], { cwd: NATIVE_FOLDER });
  if (await isThere()) return;
  throw new ScoriaError(`Rust's standard library for ${triple} is missing: use rustup's Rust, which can add it`);
}

/** Zig carries the headers and symbol lists of each system. Cargo-zigbuild translates Rust's linker arguments for it. */
async function zigToolchain(triple: string, zigTarget: string, isHost: boolean): Promise<Toolchain> {
  const tools = await pythonEnvironment(join(PACKAGE_ROOT, 'tools/build/zig-requirements.txt'));
  const glibc = /-gnu(\.\d+\.\d+)$/.exec(zigTarget)?.[1] ?? '';
  // Build scripts would get Zig for this machine's target too, so that each kind of build would undo the other's.
  const folder = isHost ? ['--target-dir', join(NATIVE_FOLDER, 'target/zig')] : [];
  const cache = join(cacheFolder(), 'zig');
  const zig = join(tools.sitePackages, 'ziglang');
  return {
    command: ['zigbuild', '--target', triple + glibc, ...folder],
    programs: dirname(tools.bin('cargo-zigbuild')),
    env: {
      ...(isHost && QUICK_BUILD_SCRIPTS),
      ...(triple.endsWith('-darwin') && machOLinker(triple, zig, join(cache, 'macos'))),
      CARGO_ZIGBUILD_ZIG_PATH: join(zig, process.platform === 'win32' ? 'zig.exe' : 'zig'),
      CARGO_ZIGBUILD_CACHE_DIR: join(cache, 'wrappers'),
      ZIG_GLOBAL_CACHE_DIR: join(cache, 'cache'),
      ZIG_LOCAL_CACHE_DIR: join(cache, 'cache'),
    },
  };
}

/**
 * Zig's linker for macOS ignores the list of exports. So Zig only compiles, and Rust's own linker links against Zig's
 * list of the system's symbols, under each name by which Rust asks for a system library.
 */
function machOLinker(triple: string, zig: string, libraries: string): NodeJS.ProcessEnv {
  const symbols = readFileSync(join(zig, 'lib/libc/darwin/libSystem.tbd'));
  for (const name of ['System', 'c', 'm', 'iconv']) updateFile(join(libraries, `lib${name}.tbd`), symbols);
  return {
    [linkerVariable(triple)]: 'rust-lld',
    CARGO_ENCODED_RUSTFLAGS: `-Lnative=${libraries}`,
    MACOSX_DEPLOYMENT_TARGET: OLDEST_MACOS,
  };
}

function ndkVariables(triple: string): NodeJS.ProcessEnv {
  const ndk = process.env.ANDROID_NDK_HOME;
  if (!ndk) throw new ScoriaError(`${triple} needs the Android NDK: set ANDROID_NDK_HOME to its folder`);
  const isWindows = process.platform === 'win32';
  const tools = join(ndk, 'toolchains/llvm/prebuilt', `${isWindows ? 'windows' : process.platform}-x86_64`);
  const clang = join(tools, 'bin', `${triple}${ANDROID_API}-clang${isWindows ? '.cmd' : ''}`);
  if (!existsSync(clang)) throw new ScoriaError(`ANDROID_NDK_HOME is no NDK for Android 13: ${clang} is missing`);
  const suffix = triple.replaceAll('-', '_');
  return {
    ...QUICK_BUILD_SCRIPTS,
    [linkerVariable(triple)]: clang,
    [`CC_${suffix}`]: clang,
    [`AR_${suffix}`]: join(tools, 'bin/llvm-ar'),
    // QuickJS's crate has no bindings for Android, and generates them with the NDK's libclang.
    LIBCLANG_PATH: process.env.LIBCLANG_PATH ?? join(tools, isWindows ? 'bin' : 'lib'),
    [`BINDGEN_EXTRA_CLANG_ARGS_${suffix}`]: `--target=${triple}${ANDROID_API} "--sysroot=${join(tools, 'sysroot').replaceAll('\\', '/')}"`,
  };
}
