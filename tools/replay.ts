/**
 * Repeats one of the layer's compiles in Node, where a debugger or a profiler can follow it:
 *
 *     tsx tools/replay.ts FOLDER [DUMP_FOLDER]
 *
 * FOLDER is one pipeline's, from `SCORIA_DUMP` or `SCORIA_CAPTURE`. The device that it names need not be present.
 */
import { join } from 'node:path';
import { wordsOf } from '../src/base/byte-source.js';
import { compile } from '../src/compiler/dispatch.js';
import { readBytes, readText } from '../src/host/read.js';
import { writeAtomically } from '../src/host/write.js';
import type { CompilerHost } from '../src/compiler/plan/request.js';

const [folder, dumpFolder] = process.argv.slice(2);
const { request } = JSON.parse(readText(join(folder, 'capture.json'))) as { request: unknown };
const host: CompilerHost = {
  module: wordsOf(readBytes(join(folder, 'module.spv'))),
  readConstant: (id) => readBytes(join(folder, `constant-${id}.bin`)),
  dump: dumpFolder ? (name, content) => writeAtomically(join(dumpFolder, name), content) : undefined,
};
const reply = compile(JSON.stringify(request), host);
if ('error' in reply) {
  console.error(reply.error);
  process.exitCode = 1;
} else {
  console.log(reply.json);
}
