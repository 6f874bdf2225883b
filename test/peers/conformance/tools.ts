/** Arm's TOSA tools: the conformance generator, the reference model and the verifier. */
import { execFileSync, spawnSync, type SpawnSyncReturns } from 'node:child_process';
import { delimiter, dirname, join } from 'node:path';
import { PACKAGE_ROOT } from '../../../src/host/package.js';
import { pythonEnvironment } from '../../../tools/setup/python.js';

type Outcome = SpawnSyncReturns<string>;

const EXTENSIONS = ['bf16', 'doubleround', 'fft', 'fp8e4m3', 'fp8e5m2', 'inexactround', 'int16', 'int4'];

export interface TosaTools {
  /** Writes the TOSA 1.0 conformance tests of one operator under `folder`. */
  generate(operator: string, folder: string): void;
  referenceModel(args: readonly string[]): Outcome;
  verify(args: readonly string[]): Outcome;
}

export async function tosaTools(): Promise<TosaTools> {
  const { bin, python, sitePackages } = await pythonEnvironment(join(PACKAGE_ROOT, 'test/peers/requirements/tosa.txt'));
  // The commands in `bin` start Python only to find these programs.
  const native = (name: string) => (args: readonly string[]) =>
    spawnSync(join(sitePackages, 'tosa_tools/bin', name), args, { encoding: 'utf8' });
  return {
    generate(operator, folder) {
      const selection = ['--operators', operator.toLowerCase(), '--tosa-version', '1.0.2', '--jobs', '1'];
      const extensions = ['--extension', ...EXTENSIONS.map((name) => `tosa-ext-${name}`)];
      const output = ['--output-type', 'binary', '--output-directory', folder, '--build-directory', `${folder}.build`];
      execFileSync(bin('tosa_verif_conformance_generator'), [...selection, ...extensions, ...output], {
        stdio: 'pipe',
        env: { ...process.env, PATH: `${dirname(python)}${delimiter}${process.env.PATH}` },
      });
    },
    referenceModel: native('tosa_reference_model'),
    verify: native('tosa_verify'),
  };
}
