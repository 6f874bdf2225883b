/** Exports models from ExecuTorch and TensorFlow Lite, runs them here, and compares the results with the framework's. */
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Command } from 'commander';
import { tensorValues } from '../../../src/base/elements.js';
import { npyToTensor, readNpy } from '../../../src/formats/npy/index.js';
import { PACKAGE_ROOT } from '../../../src/host/package.js';
import { loadModel } from '../../../src/runtime/model.js';
import { pythonEnvironment } from '../../../tools/setup/python.js';
import { run } from '../../../tools/support/process.js';

const HERE = import.meta.dirname;
const CONVERTER = join(PACKAGE_ROOT, 'dist/cli/bin/model-converter.js');
const SCORIA = join(PACKAGE_ROOT, 'dist/cli/main.js');
const TYPES = { fp32: 'f32', int8: 'i8' } as const;
/** Of the largest difference, as a part of the largest expected value. */
const FLOAT_TOLERANCE = 1e-4;

const program = new Command()
  .option('--environment <folder>', 'a Python environment that has the packages (default: install them in the cache)')
  .option('--keep <folder>', 'where to keep the exported models; those already there are used again')
  .option('--device <device>', 'a Vulkan device by index or name, or "reference"');
const options = () => program.opts<{ environment?: string; keep?: string; device?: string }>();

async function commandsOf(framework: string): Promise<(name: string) => string> {
  const { environment } = options();
  if (environment) return (name) => resolve(environment, 'bin', name);
  return (await pythonEnvironment(join(HERE, `${framework}.txt`))).bin;
}

async function inFolder(work: (folder: string, isExported: boolean) => Promise<void>): Promise<void> {
  const { keep } = options();
  const folder = keep ? resolve(keep) : mkdtempSync(join(tmpdir(), 'scoria-frameworks-'));
  try {
    await work(folder, existsSync(join(folder, 'int8/input.npy')));
  } finally {
    if (!keep) rmSync(folder, { recursive: true });
  }
}

const load = (path: string, element: 'f32' | 'i8') => npyToTensor(readNpy(readFileSync(path)), element);
const bestOf = (values: Float64Array) => values.indexOf(Math.max(...values));

function runHere(path: string, input: string, element: 'f32' | 'i8'): Float64Array {
  using model = loadModel(path, { device: options().device });
  return tensorValues(model.runSync([load(input, element)])[0]);
}

function relativeError(actual: Float64Array, expected: Float64Array): number {
  return Math.max(...expected.map((value, i) => Math.abs(value - actual[i]))) / Math.max(...expected.map(Math.abs));
}

function report(name: string, passed: boolean, detail: string): void {
  console.log(`${passed ? 'ok  ' : 'FAIL'} ${name}: ${detail}`);
  if (!passed) process.exitCode = 1;
}

async function checkExecutorch(image: string, folder: string, isExported: boolean): Promise<void> {
  const bin = await commandsOf('executorch');
  if (!isExported) {
    // Since 1.6, ExecuTorch takes the converter only from its own environment. Earlier versions read the variable.
    const launcher = `#!/bin/sh\nexec "${process.execPath}" "${CONVERTER}" "$@"\n`;
    if (!existsSync(bin('model-converter'))) writeFileSync(bin('model-converter'), launcher, { mode: 0o755 });
    const version = await run(bin('model-converter'), ['--version'], { capture: true });
    if (!version.includes('scoria')) throw new Error(`${bin('model-converter')} is another converter: uninstall it`);
    const script = [join(HERE, 'export_executorch.py'), resolve(image), folder];
    await run(bin('python'), script, { env: { MODEL_CONVERTER_PATH: CONVERTER } });
  }
  const expected = tensorValues(load(join(folder, 'expected.npy'), 'f32'));
  for (const [type, element] of Object.entries(TYPES)) {
    const file = (name: string) => join(folder, type, name);
    const runtime = [join(HERE, 'run_executorch.py'), file('model.pte'), join(folder, 'image.npy'), file('output.npy')];
    await run(process.execPath, [SCORIA, 'launch', '--', bin('python'), ...runtime]);
    const results = {
      here: runHere(file('model.vgf'), file('input.npy'), element),
      "in ExecuTorch's runtime": tensorValues(load(file('output.npy'), 'f32')),
    };
    for (const [where, actual] of Object.entries(results)) {
      // Quantizing changes the scores.
      const error = element === 'f32' ? relativeError(actual, expected) : undefined;
      const detail = `class ${bestOf(actual)}, and ${bestOf(expected)} in PyTorch${error === undefined ? '' : `; error ${error.toExponential(1)}`}`;
      const passed = bestOf(actual) === bestOf(expected) && (error ?? 0) <= FLOAT_TOLERANCE;
      report(`ResNet-18 ${type} ${where}`, passed, detail);
    }
  }
}

async function checkTflite(folder: string, isExported: boolean): Promise<void> {
  const bin = await commandsOf('tflite');
  if (!isExported) await run(bin('python'), [join(HERE, 'export_tflite.py'), folder]);
  for (const [type, element] of Object.entries(TYPES)) {
    const file = (name: string) => join(folder, type, name);
    for (const form of ['text', 'bytecode']) {
      await run(bin('tosa-converter-for-tflite'), [file('model.tflite'), `--${form}`, '-o', file(form)]);
      await run(process.execPath, [CONVERTER, '-i', file(form), '-o', file(`${form}.vgf`)], { capture: true });
      const actual = runHere(file(`${form}.vgf`), file('input.npy'), element);
      const error = relativeError(actual, tensorValues(load(file('expected.npy'), element)));
      report(
        `${type} as ${form}`,
        error <= (element === 'f32' ? FLOAT_TOLERANCE : 0),
        `error ${error.toExponential(1)}`,
      );
    }
  }
}

program
  .command('executorch <image>')
  .description('classify a photograph with trained ResNet-18, in fp32 and int8')
  .action((image: string) => inFolder((folder, isExported) => checkExecutorch(image, folder, isExported)));
program
  .command('tflite')
  .description('run a convolutional network in fp32 and int8, from MLIR text and bytecode')
  .action(() => inFolder(checkTflite));
await program.parseAsync();
