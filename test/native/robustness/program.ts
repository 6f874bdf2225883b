/** Builds this folder's C cases on the harness of test/native/layer, with the fault layer and the modules that they read. */
import { readdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { bindInOrder, writeSpirvGraph } from '../../../src/formats/spirv-graph/write.js';
import { GraphBuilder } from '../../../src/graph/index.js';
import { repoPath, tempFolder } from '../../support/paths.js';
import { type Outcome, runProgram } from '../../support/process.js';
import { compileShaderFile } from '../../support/spirv.js';
import { compileC, LAYER_NAMES, layerEnvironment } from '../../support/vulkan.js';
import { buildMockLayer } from '../layer/mocks/build.js';

const FAULT_LAYER = 'VK_LAYER_SCORIA_faults';

const here = (name) => repoPath('test/native/robustness', name);

/** y = x * |constant 0| + the sum of x's row. Without folding, the absolute values take a set-up step. */
function graphModule() {
  const g = new GraphBuilder();
  const x = g.input('i32', [32, 2]);
  const factors = { type: x.type, constant: { id: 0, read: () => new Uint8Array() } };
  return writeSpirvGraph(bindInOrder(g.build(g.add(g.mul(x, g.unary('ABS', factors)), g.reduce('REDUCE_SUM', x, 1)))))
    .words;
}

export interface RunOptions {
  readonly beneath?: 'faults' | 'validation';
  readonly env?: NodeJS.ProcessEnv;
  /** A program to run it under, with its arguments. */
  readonly under?: readonly string[];
}

export class LoadProgram {
  readonly folder = tempFolder();
  /** Shared by all runs that name no other, so that few have to compile. */
  private readonly cache = tempFolder();
  readonly program: string;
  readonly faultLayer = buildMockLayer(FAULT_LAYER, here('fault_layer.c'), this.folder);

  constructor() {
    const harness = repoPath('test/native/layer/harness');
    const shared = readdirSync(harness).filter((name) => name.endsWith('.c'));
    const sources = ['lifetime.c', 'heap.c', 'fault_cases.c', 'load_cases.c'].map(here);
    this.program = compileC([...sources, ...shared.map((name) => join(harness, name))], ['-I', harness]);
    writeFileSync(join(this.folder, 'graph.spv'), graphModule());
    writeFileSync(join(this.folder, 'shader.spv'), compileShaderFile(here('shader.comp')));
  }

  command(name: string, { beneath, env, under = [] }: RunOptions = {}) {
    const { VK_ADD_LAYER_PATH } = layerEnvironment({ validation: true });
    const [program, ...args] = [
      ...under,
      this.program,
      this.folder,
      beneath === 'validation' ? 'beneath' : 'none',
      name,
    ];
    const variables = {
      VK_ADD_LAYER_PATH: [VK_ADD_LAYER_PATH, this.folder].join(delimiter),
      VK_INSTANCE_LAYERS: [...LAYER_NAMES, ...(beneath === 'faults' ? [FAULT_LAYER] : [])].join(delimiter),
      FAULT_LAYER: this.faultLayer,
      SCORIA_CACHE: this.cache,
      SCORIA_DISABLE: 'folding',
      ...env,
    };
    return { program, args, env: variables };
  }

  attempt(name: string, options?: RunOptions): Outcome {
    const { program, args, env } = this.command(name, options);
    return runProgram(program, args, { env });
  }

  /** What a case prints. It must say that it passed. */
  output(name: string, options?: RunOptions): string {
    const { status, signal, stdout, stderr } = this.attempt(name, options);
    if (status !== 0 || !stdout.endsWith('end passed\n'))
      throw new Error(`${name} failed (${signal ?? status}):\n${stdout.slice(-3000)}${stderr.slice(-9000)}`);
    return stdout;
  }
}
