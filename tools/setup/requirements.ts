/** What Scoria needs beyond Node and a C compiler: how to tell that it is there, and which packages bring it. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { cachedLavapipe, findTool } from '../../src/host/cache.js';
import { NATIVE_FOLDER } from '../build/cargo.js';
import { query } from '../support/process.js';
import { findChromium, findDebianMirror, findPython } from './programs.js';
import type { Requirement } from './provide.js';
import { distributionStack, findVulkanFile, validationLayerFolder } from './vulkan-stack.js';

/** Whether the first version number that a program prints is `minimum` or later. */
function hasVersion(program: string | undefined, minimum: string): boolean {
  const version = query(program, ['--version'])?.match(/\d+\.\d+/)?.[0];
  return version !== undefined && version.localeCompare(minimum, 'en', { numeric: true }) >= 0;
}

const workspace = readFileSync(join(NATIVE_FOLDER, 'Cargo.toml'), 'utf8');
const RUST_VERSION = workspace.match(/^rust-version = "(.*)"/m)?.[1] ?? '1.85';

const INSTALL_MICROMAMBA = 'install micromamba and run `npm run setup` again';

const RUST: Requirement = {
  name: `Rust ${RUST_VERSION} or later`,
  isMet: () => hasVersion(findTool('cargo'), RUST_VERSION),
  conda: { environment: 'rust', packages: `rust>=${RUST_VERSION}` },
  distribution: {
    // Debian keeps a recent Rust, for its browsers, beside the one that it was released with.
    'apt-get': () =>
      query('apt-cache', ['show', 'cargo-web']) ? 'cargo-web rust-web-clippy rustfmt-web' : 'cargo rust-clippy rustfmt',
    dnf: 'cargo clippy rustfmt',
    pacman: 'rust',
    brew: 'rust',
  },
  advice: 'install rustup and run `rustup default stable`',
};

const VULKAN_FROM_CONDA = {
  environment: 'vulkan',
  packages:
    'mesa-lavapipe=26 libvulkan-loader=1.4.341 libvulkan-headers=1.4.341 vulkan-validation-layers=1.4.341 ' +
    'spirv-tools=2026 spirv-headers glslang=16',
} as const;

const MESA = {
  'apt-get': 'mesa-vulkan-drivers libvulkan1',
  dnf: 'mesa-vulkan-drivers vulkan-loader',
  pacman: 'vulkan-swrast vulkan-icd-loader',
};

/** Wanted even beside a GPU: it is the tests' device, and it serves wherever a GPU is older than Vulkan 1.3. */
const LAVAPIPE: Requirement = {
  name: 'lavapipe, the software Vulkan driver',
  isMet: () => (cachedLavapipe() ?? distributionStack()) !== undefined,
  conda: VULKAN_FROM_CONDA,
  distribution: { ...MESA, brew: 'mesa vulkan-loader' },
  advice: INSTALL_MICROMAMBA,
  otherwise: 'the layers need a GPU with Vulkan 1.3',
};

function headersKnowGraphs(): boolean {
  const header = findVulkanFile('include/vulkan/vulkan_core.h');
  return header !== undefined && readFileSync(header, 'utf8').includes('VK_ARM_data_graph');
}

export const VULKAN_TOOLS: Requirement = {
  name: 'a recent Vulkan SDK (headers, validation layer, spirv-val and glslang)',
  isMet: () =>
    headersKnowGraphs() &&
    validationLayerFolder() !== undefined &&
    hasVersion(findTool('spirv-val'), '2025.3') &&
    findTool('glslangValidator') !== undefined,
  conda: VULKAN_FROM_CONDA,
  distribution: {
    'apt-get': 'libvulkan-dev vulkan-validationlayers spirv-tools glslang-tools',
    dnf: 'vulkan-headers vulkan-validation-layers spirv-tools glslang',
    pacman: 'vulkan-headers vulkan-validation-layers spirv-tools glslang',
    brew: 'vulkan-headers vulkan-validationlayers spirv-tools glslang',
  },
  advice: `${INSTALL_MICROMAMBA}, or set VULKAN_SDK`,
  otherwise: 'GLSL may not compile, and the tests that use these tools are skipped',
};

export const BASICS: readonly Requirement[] = [RUST, LAVAPIPE, VULKAN_TOOLS];

const SKIPPED = 'the tests that need it are skipped';

/** What only a few tests need. */
export const TEST_EXTRAS: readonly Requirement[] = [
  {
    name: "the distribution's own Mesa",
    isMet: () => process.platform !== 'linux' || distributionStack() !== undefined,
    distribution: MESA,
    advice: 'install its lavapipe and Vulkan loader',
    otherwise: SKIPPED,
  },
  {
    name: 'CMake and make',
    isMet: () => hasVersion(findTool('cmake'), '3.20') && findTool('make') !== undefined,
    conda: { environment: 'cmake', packages: 'cmake make' },
    distribution: { 'apt-get': 'cmake make', dnf: 'cmake make', pacman: 'cmake make', brew: 'cmake' },
    advice: INSTALL_MICROMAMBA,
    otherwise: SKIPPED,
  },
  {
    name: 'a C++ compiler',
    isMet: () => findTool('c++') !== undefined,
    distribution: { 'apt-get': 'g++', dnf: 'gcc-c++', pacman: 'gcc' },
    advice: 'put one on PATH as c++',
    otherwise: SKIPPED,
  },
  {
    name: 'Python 3.11 or later',
    isMet: () => hasVersion(findPython(), '3.11') && query(findPython(), ['-c', 'import ensurepip']) !== undefined,
    conda: { environment: 'python3', packages: 'python=3.11' },
    distribution: { 'apt-get': 'python3-venv', dnf: 'python3', pacman: 'python', brew: 'python' },
    advice: INSTALL_MICROMAMBA,
    otherwise: 'the tests that need it fail',
  },
  {
    name: 'SPIRV-Cross',
    isMet: () => findTool('spirv-cross') !== undefined,
    distribution: { 'apt-get': 'spirv-cross', dnf: 'spirv-cross', pacman: 'spirv-cross', brew: 'spirv-cross' },
    advice: 'put spirv-cross on PATH',
    otherwise: SKIPPED,
  },
  {
    // The tests of other GPUs' compilers unpack a newer Mesa from there. Installing anything brings the lists.
    name: "Debian's package lists",
    isMet: () => findTool('apt-get') === undefined || findDebianMirror() !== undefined,
    distribution: { 'apt-get': 'debian-archive-keyring' },
    advice: 'run `apt-get update` on Debian',
    otherwise: SKIPPED,
  },
  {
    name: 'Chromium',
    isMet: () => findChromium() !== undefined,
    distribution: { 'apt-get': 'chromium', dnf: 'chromium', pacman: 'chromium' },
    advice: 'set CHROMIUM to the path of Chrome or Chromium',
    otherwise: SKIPPED,
  },
];
