/** Writes a workload as the folder that the independent C client, `graphrun`, reads. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Workload } from '../../bench/workloads/index.js';
import type { TensorType } from '../../src/base/shape.js';
import { formatName, formatOfElement } from '../../src/base/vk-format.js';
import { bindInOrder, writeSpirvGraph } from '../../src/formats/spirv-graph/write.js';

export function writeProbeCase(folder: string, { graph, inputs }: Workload): void {
  const save = (name: string, content: string | NodeJS.ArrayBufferView) => {
    writeFileSync(join(folder, name), content);
    return name;
  };
  const describe = ({ element, shape }: TensorType) =>
    `${formatName(formatOfElement(element)).replace('VK_FORMAT_', '')} ${shape.join('x')}`;
  const { words, constants } = writeSpirvGraph(bindInOrder(graph));
  const lines = [
    `spirv ${save('graph.spv', words)}`,
    'entry main',
    ...inputs.map((input, i) => `input 0 ${i} ${describe(input)} ${save(`input${i}.bin`, input.bytes)}`),
    ...graph.outputs.map(({ type }, i) => `output 0 ${inputs.length + i} ${describe(type)} output${i}.bin`),
    ...constants.map(({ id, type, data }) => `constant ${id} ${describe(type)} ${save(`${id}.bin`, data.read())}`),
  ];
  save('case.txt', lines.join('\n'));
}
