/** Scoria's reference against Arm's, on every operator and type combination. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tensorOf } from '../../src/base/elements.js';
import type { HostTensor } from '../../src/base/tensor.js';
import { npyToTensor, readNpy, tensorToNpy, writeNpy } from '../../src/formats/npy/index.js';
import { readTosa, writeTosa } from '../../src/formats/tosa/index.js';
import type { Node, Value } from '../../src/graph/ir.js';
import type { TestCase } from '../compiler/numerics/draft.js';
import { findViolation } from '../compiler/numerics/intervals.js';
import { COMBINATIONS, operatorCase } from '../compiler/numerics/random-graphs.js';
import { tempFolder } from '../support/paths.js';
import { tosaTools } from './conformance/tools.js';

const tools = await tosaTools();
const folder = tempFolder();

/** In precise mode, Arm's model returns floats as doubles. */
function readResult({ name, type }: Value): HostTensor {
  const array = readNpy(readFileSync(join(folder, `${name}.npy`)));
  if (array.dtype !== 'float64') return npyToTensor(array, type.element);
  return tensorOf(type.element, type.shape, new Float64Array(Uint8Array.from(array.bytes).buffer));
}

/** Scoria computes INEXACT_ROUND as SINGLE_ROUND, while Arm's model uses the slack that it has. */
function exactly(node: Node): Node {
  if (node.op !== 'RESCALE' || node.attributes.rounding !== 'inexact') return node;
  return { ...node, attributes: { ...node.attributes, rounding: 'single' } };
}

function runArmModel({ graph, inputs }: TestCase): HostTensor[] {
  const file = writeTosa({ ...graph, nodes: graph.nodes.map(exactly) });
  const named = readTosa(file);
  const names = (values: readonly Value[], suffix = '') => values.map(({ name }) => `${name}${suffix}`);
  const description = {
    tosa_file: 'model.tosa',
    ifm_name: names(named.inputs),
    ifm_file: names(named.inputs, '.npy'),
    ofm_name: names(named.outputs),
    ofm_file: names(named.outputs, '.npy'),
  };
  writeFileSync(join(folder, description.tosa_file), file);
  writeFileSync(join(folder, 'desc.json'), JSON.stringify(description));
  inputs.forEach((input, i) => writeFileSync(join(folder, description.ifm_file[i]), writeNpy(tensorToNpy(input))));
  const { status, stderr } = tools.referenceModel(['--test_desc', join(folder, 'desc.json'), '--precise_mode=1']);
  expect(status, stderr).toBe(0);
  return named.outputs.map(readResult);
}

test.for(COMBINATIONS.filter(({ signature }) => !signature.draft).map((combination, seed) => ({ combination, seed })))(
  '$combination.name',
  ({ combination, seed }) => {
    const testCase = operatorCase(combination, 'plain', seed);
    expect(runArmModel(testCase).flatMap((output, i) => findViolation(testCase.expected[i], output) ?? [])).toEqual([]);
  },
);
