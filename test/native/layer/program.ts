/** Builds the C cases into one program, and runs them through the real loader. */
import { readdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { repoPath, tempFolder } from '../../support/paths.js';
import { runOk, runProgram } from '../../support/process.js';
import { compileC, layerEnvironment } from '../../support/vulkan.js';
import { writeAssets } from './assets.js';
import { buildMockLayer } from './mocks/build.js';

const MOCK_LAYER = 'VK_LAYER_SCORIA_card';

export interface CaseResult {
  readonly verdict: 'passed' | 'skipped' | 'failed';
  readonly output: string;
  /** Of the whole process that ran it. */
  readonly stderr: string;
}

export class CaseProgram {
  readonly assets = tempFolder();
  /** All the cases but those that run on request. */
  readonly names: readonly string[];
  readonly program: string;

  constructor() {
    const folders = ['harness', 'cases'].map((folder) => repoPath('test/native/layer', folder));
    const files = folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
    const sources = files.filter((file) => file.endsWith('.c'));
    this.program = compileC(sources, ['-I', folders[0]]);
    this.names = runOk(this.program, []).trim().split('\n');
    writeAssets(this.assets);
  }

  addAssets(files: Readonly<Record<string, NodeJS.ArrayBufferView>>): void {
    for (const [name, data] of Object.entries(files)) writeFileSync(join(this.assets, name), data);
  }

  /** The variables that put mocks/card.c beneath the layers. */
  mockCard(): NodeJS.ProcessEnv {
    const folder = tempFolder();
    return {
      MOCK_LAYER,
      MOCK_LIBRARY: buildMockLayer(MOCK_LAYER, repoPath('test/native/layer/mocks/card.c'), folder),
      VK_ADD_LAYER_PATH: [layerEnvironment({ validation: true }).VK_ADD_LAYER_PATH, folder].join(delimiter),
    };
  }

  /** Cases share a process, to load the driver once. After a failure or a crash, the rest get a new one. */
  run(validation: 'none' | 'above' | 'beneath', names: readonly string[], variables = {}): Map<string, CaseResult> {
    const env = {
      ...layerEnvironment({ validation: true }),
      VK_INSTANCE_LAYERS: undefined,
      SCORIA_CACHE: 'off',
      ...variables,
    };
    const results = new Map<string, CaseResult>();
    while (results.size < names.length) {
      const left = names.slice(results.size);
      const { stdout, stderr, status, signal } = runProgram(this.program, [this.assets, validation, ...left], { env });
      const sections = stdout.split(/^begin \w+\n/m).slice(1);
      if (sections.length === 0) throw new Error(`the cases did not start: ${stdout}${stderr}`);
      sections.forEach((output, i) => {
        // A case passes only if it says so, since a program can end quietly in the middle of one.
        const said = /end (passed|skipped)\n$/.exec(output)?.[1] as CaseResult['verdict'] | undefined;
        const isLast = i === sections.length - 1;
        if (said && !(isLast && status !== 0)) results.set(left[i], { verdict: said, output, stderr });
        else results.set(left[i], { verdict: 'failed', output: `${output}${stderr}exit ${signal ?? status}`, stderr });
      });
    }
    return results;
  }

  /** What one case prints without validation. It must pass. */
  output(name: string, variables = {}): string {
    const { verdict, output } = this.run('none', [name], variables).get(name);
    if (verdict !== 'passed') throw new Error(`${name} ${verdict}:\n${output.slice(-2000)}`);
    return output.replace(/end passed\n$/, '');
  }
}
