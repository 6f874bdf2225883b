/**
 * Mesa's drivers without their hardware. A *shim* answers in the kernel's place, so that the vendor's real compiler
 * runs, although nothing that it compiles can execute.
 */
import { join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { cachedFolder, provideProgram, unpackPackages } from '../platforms/debian.js';

interface Family {
  /** The names of the driver's manifest and of its shim. */
  readonly driver: string;
  readonly shim: string;
  /** The variable that tells the shim which chip to be. */
  readonly variable?: string;
}

const AMD = { driver: 'radeon', shim: 'amdgpu', variable: 'AMDGPU_GPU_ID' };
const ADRENO = { driver: 'freedreno', shim: 'freedreno', variable: 'FD_GPU_ID' };
const INTEL = { driver: 'intel', shim: 'intel', variable: 'INTEL_STUB_GPU_PLATFORM' };
const MALI = { driver: 'panfrost', shim: 'panfrost', variable: 'PAN_GPU_ID' };

/** Each chip's family, by the name of the device in `src/compiler/targets/devices.ts`. */
export const CHIPS: Readonly<Record<string, readonly [Family, string?]>> = {
  'amd-rx-580': [AMD, 'polaris10'],
  'amd-rx-6800': [AMD, 'navi21'],
  'amd-steam-deck': [AMD, 'vangogh'],
  'amd-rx-7900': [AMD, 'navi31'],
  'amd-rx-9070': [AMD, 'gfx1201'],
  'adreno-660': [ADRENO, '660'],
  'adreno-750': [ADRENO, '750'],
  'adreno-830': [ADRENO, '830'],
  'apple-m1': [{ driver: 'asahi', shim: 'asahi' }],
  'nvk-rtx-3080': [{ driver: 'nouveau', shim: 'nouveau', variable: 'NOUVEAU_CHIPSET' }, '172'],
  'intel-iris-xe': [INTEL, 'tgl'],
  'intel-arc-a770': [INTEL, 'dg2'],
  'intel-arc-b580': [INTEL, 'bmg'],
  'intel-lunar-lake': [INTEL, 'lnl'],
  'mali-g610': [MALI, 'a867'],
};

export interface MesaDriver {
  readonly device: string;
  /** Debian has Mali's driver only for Arm's processors, so that one runs under qemu. */
  readonly isEmulated: boolean;
  /** The folder of its libraries. */
  readonly libraries: string;
  /** What goes before the path of a program that is to see this driver alone. */
  readonly command: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

export function unpackMesa(architecture: 'amd64' | 'arm64'): Promise<string> {
  const packages = ['mesa-vulkan-drivers', 'mesa-drm-shim', 'libvulkan1'];
  return cachedFolder(`mesa-${architecture}`, (folder) => unpackPackages(folder, architecture, packages, true));
}

export async function mesaDriver(device: string): Promise<MesaDriver> {
  if (!Object.hasOwn(CHIPS, device))
    throw new ScoriaError(`Mesa has no shim for "${device}"; choose from ${Object.keys(CHIPS).join(', ')}`);
  const [family, chip] = CHIPS[device];
  const isEmulated = family === MALI;
  if (isEmulated) await provideProgram('qemu-aarch64', 'qemu-user');
  const root = await unpackMesa(isEmulated ? 'arm64' : 'amd64');
  const libraries = join(root, 'usr/lib', isEmulated ? 'aarch64-linux-gnu' : 'x86_64-linux-gnu');
  const shim = family === INTEL ? process.env.INTEL_SHIM : join(libraries, `lib${family.shim}_noop_drm_shim.so`);
  if (!shim) throw new ScoriaError("Debian lacks Intel's shim: name your own libintel_noop_drm_shim.so in INTEL_SHIM");
  // The packages may be newer than this machine's C library, so they bring their own dynamic linker.
  const linker = isEmulated
    ? ['qemu-aarch64', '-cpu', 'neoverse-n1', join(libraries, 'ld-linux-aarch64.so.1')]
    : [join(libraries, 'ld-linux-x86-64.so.2')];
  const env = {
    VK_DRIVER_FILES: join(root, `usr/share/vulkan/icd.d/${family.driver}_icd.json`),
    MESA_SHADER_CACHE_DISABLE: 'true',
    PAN_I_WANT_A_BROKEN_VULKAN_DRIVER: '1',
    SCORIA_CACHE: 'off',
    ...(family.variable && { [family.variable]: chip }),
  };
  return { device, isEmulated, libraries, command: [...linker, '--library-path', libraries, '--preload', shim], env };
}
