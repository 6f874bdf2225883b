/** What a vendor's compiler makes of kernels. Answers are kept in the cache folder, by kernel and driver. */
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { ScoriaError } from '../../src/base/errors.js';
import { sum } from '../../src/base/math.js';
import { cacheFolder } from '../../src/host/cache.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import { cachedFolder, provideProgram } from '../platforms/debian.js';
import { findVulkanFile } from '../setup/vulkan-stack.js';
import { run } from '../support/process.js';
import type { MesaDriver } from './drivers.js';

export interface Code {
  readonly bytes: Uint8Array;
  readonly subgroupSize?: number;
}

export interface Statistics {
  readonly failed: boolean;
  /** Nonzero where values leave the registers for memory. Its unit is the driver's own. */
  readonly spills: number;
  readonly instructions: number;
  /** Everything that the driver said, in its own words. */
  readonly reported: Readonly<Record<string, number>>;
}

/** Each driver has names of its own. AMD's scalar registers spill into vector registers, and so do not count. */
const SPILLS = /^(spilled vgprs|stp count|spills|spill count|spills to memory)$/i;
const INSTRUCTIONS = /^(instructions|instruction count)$/i;

const SOURCE = join(PACKAGE_ROOT, 'tools/gpus/statistics.c');

function digest(...parts: readonly (string | Uint8Array)[]): string {
  return parts
    .reduce((hash, part) => hash.update(part), createHash('sha256'))
    .digest('hex')
    .slice(0, 20);
}

async function buildProgram({ isEmulated, libraries }: MesaDriver): Promise<string> {
  const compiler = isEmulated ? 'aarch64-linux-gnu-gcc' : 'cc';
  if (isEmulated) await provideProgram(compiler, 'g++-aarch64-linux-gnu');
  const header = findVulkanFile('include/vulkan/vulkan.h');
  if (!header) throw new ScoriaError("Vulkan's headers are missing: run `npm run setup`");
  const folder = await cachedFolder(`statistics-${digest(compiler, readFileSync(SOURCE))}`, async (into) => {
    const linking = [join(libraries, 'libvulkan.so.1'), '-Wl,--allow-shlib-undefined', '-o', join(into, 'statistics')];
    await run(compiler, ['-Wall', '-Wextra', '-Werror', `-I${dirname(dirname(header))}`, SOURCE, ...linking]);
  });
  return join(folder, 'statistics');
}

function interpret(reported: Statistics['reported']): Statistics {
  const failed = reported.result !== 0;
  const total = (pattern: RegExp): number => {
    const names = Object.keys(reported).filter((name) => pattern.test(name));
    if (names.length === 0 && !failed) throw new ScoriaError(`the driver gives no statistic like ${pattern}`);
    return sum(names.map((name) => reported[name]));
  };
  return { failed, spills: total(SPILLS), instructions: total(INSTRUCTIONS), reported };
}

/** The kernels may use the first `bindings` bindings of set 0. A kernel on which the driver crashes has failed. */
export async function statisticsOf(
  driver: MesaDriver,
  kernels: readonly Code[],
  bindings: number,
): Promise<Statistics[]> {
  const version = statSync(driver.env.VK_DRIVER_FILES).mtimeMs;
  const folder = join(cacheFolder(), 'statistics', `${driver.device}-${version}`);
  mkdirSync(folder, { recursive: true });
  const paths = kernels.map(({ bytes, subgroupSize = 0 }) => join(folder, digest(bytes, `${subgroupSize}`)));
  const unknown = new Map(paths.flatMap((path, i) => (existsSync(path) ? [] : [[path, kernels[i]] as const])));
  const queue = [...unknown.keys()];
  const codeOf = (path: string): string => `${path}.${process.pid}.spv`;
  const settle = (answer: string): void => {
    const path = queue.shift()!;
    writeFileSync(path, answer);
    rmSync(codeOf(path));
  };
  for (const [path, { bytes }] of unknown) writeFileSync(codeOf(path), bytes);
  while (queue.length > 0) {
    const [program, ...args] = [...driver.command, await buildProgram(driver), `${bindings}`];
    const child = spawn(program, args, { env: { ...process.env, ...driver.env }, stdio: 'pipe' });
    // The shims complain of each request that they do not know, which matters only if the driver gives up.
    const complaints = text(child.stderr);
    const ended = new Promise<string | null>((resolve) => child.on('close', (_, signal) => resolve(signal)));
    child.stdin.end(queue.map((path) => `${unknown.get(path)!.subgroupSize ?? 0} ${codeOf(path)}\n`).join(''));
    for await (const line of createInterface(child.stdout)) if (line.endsWith('}')) settle(line);
    const signal = await ended;
    if (queue.length === 0) break;
    if (signal !== 'SIGSEGV' && signal !== 'SIGABRT')
      throw new ScoriaError(`${driver.device}'s driver did not finish:\n${await complaints}`);
    settle('{"result": -13}');
  }
  return paths.map((path) => interpret(JSON.parse(readFileSync(path, 'utf8')) as Statistics['reported']));
}
