/** Builds the C cases into one program, and runs them through the real loader. */
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { repoPath, tempFolder } from '../../support/paths.js';
import { runOk, runProgram } from '../../support/process.js';
import { compileC, layerEnvironment } from '../../support/vulkan.js';
import { writeAssets } from './assets.js';

export interface CaseResult {
  readonly verdict: 'passed' | 'skipped' | 'failed';
  readonly output: string;
}

export class CaseProgram {
  readonly assets = tempFolder();
  /** All the cases but those that run on request. */
  readonly names: readonly string[];
  private readonly program: string;

  constructor() {
    const folders = ['harness', 'cases'].map((folder) => repoPath('test/native/layer', folder));
    const files = folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
    const sources = files.filter((file) => file.endsWith('.c'));
    this.program = compileC(sources, ['-I', folders[0]]);
    this.names = runOk(this.program, []).trim().split('\n');
    writeAssets(this.assets);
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
        const isFatal = status !== 0 && i === sections.length - 1;
        if (isFatal) results.set(left[i], { verdict: 'failed', output: `${output}${stderr}exit ${signal ?? status}` });
        else results.set(left[i], { verdict: output.includes('end skipped') ? 'skipped' : 'passed', output });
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
