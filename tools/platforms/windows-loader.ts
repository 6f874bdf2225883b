/** Khronos's Vulkan loader for Windows, from Debian's source package. Wine's own `vulkan-1.dll` knows no layers. */
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from '../support/process.js';
import { cachedFolder, provideProgram, unpackSource } from './debian.js';

const MODULES = (
  'allocation cJSON debug_utils dev_ext_trampoline dirent_on_windows extension_manual gpa_helper loader loader_environment loader_json ' +
  'loader_windows log phys_dev_ext settings terminator trampoline unknown_function_handling wsi'
).split(' ');

/**
 * Wine reports every process as elevated, so the loader as it is behaves as in an elevated one. Its own build option
 * that skips the test for elevation gives the behaviour of an ordinary process.
 */
const VARIANTS = { elevated: [], ordinary: ['-DLOADER_USE_UNSAFE_FILE_SEARCH'] };
export type ProcessKind = keyof typeof VARIANTS;

/** The path of `vulkan-1.dll` for each kind of process. */
export async function windowsLoaders(): Promise<Record<ProcessKind, string>> {
  const source = await cachedFolder('vulkan-loader-source', (folder) => unpackSource(folder, 'vulkan-loader'));
  const built = await cachedFolder('vulkan-loader-windows', async (folder) => {
    await provideProgram('python3', 'python3');
    const headers = join(source, 'vulkan-headers');
    mkdirSync(join(source, 'loader/generated'), { recursive: true });
    await run('python3', [join(source, 'scripts/generate_source.py'), join(headers, 'registry')], { capture: true });
    const defines = ['WIN32', 'WIN32_LEAN_AND_MEAN', 'VK_USE_PLATFORM_WIN32_KHR', 'VK_ENABLE_BETA_EXTENSIONS'];
    const includes = [join(source, 'loader'), join(source, 'loader/generated'), join(headers, 'include')];
    const flags = [
      '-w',
      '-DUNKNOWN_FUNCTIONS_SUPPORTED',
      ...defines.map((name) => `-D${name}`),
      ...includes.map((path) => `-I${path}`),
    ];
    const gcc = (...args: string[]): Promise<string> =>
      run('x86_64-w64-mingw32-gcc', [...flags, ...args], { cwd: folder });
    const sourceOf = (module: string): string => join(source, 'loader', `${module}.c`);
    const shared = MODULES.filter((module) => module !== 'loader_environment');
    await gcc('-c', ...shared.map(sourceOf));
    // This loader is older than the ARM commands, and passes on what it does not know through assembly. GNU's version of
    // that takes the first argument from System V's register, which is all that differs on Windows.
    await gcc('-S', sourceOf('asm_offset'));
    const offsets = ['gen_defines.asm', 'asm_offset.s', 'GAS', 'GNU', 'x86_64'];
    await run('python3', [join(source, 'scripts/parse_asm_values.py'), ...offsets], { cwd: folder });
    const chain = readFileSync(join(source, 'loader/unknown_ext_chain_gas_x86.S'), 'utf8');
    writeFileSync(join(folder, 'chain.S'), chain.replaceAll('rdi', 'rcx'));
    for (const [kind, options] of Object.entries(VARIANTS)) {
      mkdirSync(join(folder, kind));
      const inputs = [sourceOf('loader_environment'), 'chain.S', ...shared.map((module) => `${module}.o`)];
      const exports = join(source, 'loader/vulkan-1.def');
      await gcc('-shared', '-static', ...options, ...inputs, exports, '-lcfgmgr32', '-o', `${kind}/vulkan-1.dll`);
    }
  });
  return { elevated: join(built, 'elevated/vulkan-1.dll'), ordinary: join(built, 'ordinary/vulkan-1.dll') };
}
