/** The TOSA and MLIR readers and writers against LLVM's, on every operator in every type combination. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { convertModel, convertToTosaJson } from '../../src/formats/convert/index.js';
import { printMlir } from '../../src/formats/mlir/print.js';
import { writeTosa } from '../../src/formats/tosa/index.js';
import { raiseModel } from '../../src/formats/tosa/raise.js';
import { encodeVgf } from '../../src/formats/vgf/index.js';
import { everyOperator } from '../formats/convert/models.js';
import { tempFolder } from '../support/paths.js';
import { peer } from '../support/peers.js';
import { runOk } from '../support/process.js';

const tools = join((await peer('tosa')).sitePackages, 'tosa_tools/bin');
const cwd = tempFolder();
const schema = `--tosa-flatbuffer-schema=${join(tools, 'tosa.fbs')}`;

const graph = everyOperator();
const expected = encodeVgf(convertModel(graph));
writeFileSync(join(cwd, 'ours.tosa'), writeTosa(graph));
writeFileSync(join(cwd, 'ours.json'), Buffer.concat([...convertToTosaJson(graph)]));
writeFileSync(join(cwd, 'ours.mlir'), printMlir(raiseModel(graph)));

test.for([
  'tosa-translate --deserialize ours.tosa',
  'tosa-translate --deserialize-json ours.json SCHEMA',
  'tosa-translate --serialize ours.mlir',
  'tosa-opt ours.mlir --mlir-print-op-generic',
  'tosa-opt ours.mlir --mlir-print-debuginfo --mlir-print-elementsattrs-with-hex-if-larger=1',
  ...[0, 1, 2, 3, 4, 5, 6].map((version) => `tosa-opt ours.mlir --emit-bytecode --emit-bytecode-version=${version}`),
])('%s converts to the same VGF', (line) => {
  const [tool, ...args] = line.split(' ').map((word) => (word === 'SCHEMA' ? schema : word));
  runOk(join(tools, tool), [...args, '-o', 'theirs'], { cwd });
  expect(Buffer.compare(encodeVgf(convertModel(readFileSync(join(cwd, 'theirs')))), expected)).toBe(0);
});
