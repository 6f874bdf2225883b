/** Lays a verified model out as a VGF: its constants, then its resources, then a module and a segment for each part. */
import { UnsupportedError } from '../../base/errors.js';
import { encodeUtf8 } from '../../base/utf8.js';
import { formatOfElement } from '../../base/vk-format.js';
import { type ForeignCall, writeSpirvGraph } from '../spirv-graph/write.js';
import { type CustomNode, describeCustom, type TosaModel, type ModelNode } from '../tosa/model.js';
import type * as vgf from '../vgf/model.js';
import { TENSOR_DESCRIPTOR } from '../vgf/names.js';
import type { Node, Slot, Value } from '../../graph/ir.js';
import { extractConstants } from './constants.js';
import { partition, type Partitioning, type Segment } from './partition.js';
import { ResourceTable, type View } from './resources.js';
import { type CustomShader, parseShader, SHADER_DOMAIN } from './shader.js';
import { findUnsigned } from './unsigned.js';

export interface AssembleOptions {
  /** Keeps the operators' source locations in the SPIR-V. */
  readonly debugInfo?: boolean;
  /** Writes uniform constants in a form that needs `VK_EXT_shader_replicated_composites`. */
  readonly replicatedComposites?: boolean;
  /** Custom operators of these domains stay in the graph, as calls with these opcodes for a driver that knows them. */
  readonly customOpcodes?: ReadonlyMap<string, number>;
  readonly warn?: (message: string) => void;
}

/** A segment with the binding of each input and output. */
interface BoundSegment {
  readonly segment: Segment;
  readonly shader?: CustomShader;
  readonly inputs: vgf.VgfBinding[];
  readonly outputs: vgf.VgfBinding[];
}

type Encoded = Pick<vgf.VgfModule, 'entryPoint' | 'code'> &
  Pick<vgf.VgfSegment, 'descriptorSets' | 'constants' | 'dispatchShape'>;

export function assembleVgf(model: TosaModel, options: AssembleOptions = {}): vgf.VgfModel {
  return new Assembler(model, options).assemble();
}

export function opcodeOf(node: CustomNode, { customOpcodes }: AssembleOptions): number {
  const opcode = customOpcodes?.get(node.domain);
  if (opcode !== undefined) return opcode;
  throw new UnsupportedError(
    `the ${describeCustom(node)} has no meaning here: make it a shader (${SHADER_DOMAIN}), or give its domain an opcode with --custom-op-domain-to-opcode`,
  );
}

export function portNames(values: readonly Value[], role: 'input' | 'output'): string[] {
  return values.map(({ name }, index) => name ?? `${role}_${index}`);
}

class Assembler {
  private readonly parts: Partitioning;
  private readonly unsigned: ReadonlySet<Value>;
  private readonly table: ResourceTable;
  private readonly constantIds = new Map<Value, number>();

  constructor(
    private readonly model: TosaModel,
    private readonly options: AssembleOptions,
  ) {
    this.parts = partition(model);
    this.unsigned = findUnsigned(model);
    this.table = new ResourceTable(model.inputs);
  }

  assemble(): vgf.VgfModel {
    const constants = extractConstants(this.model).map(({ value, ...constant }, id) => {
      this.constantIds.set(value, id);
      return { resource: this.table.add(value, { category: 'constant', format: this.formatOf(value) }), ...constant };
    });
    const bound = this.parts.segments.map((segment): BoundSegment => ({
      segment,
      shader: segment.kind === 'shader' ? parseShader(segment.node) : undefined,
      inputs: [],
      outputs: [],
    }));
    const ports = this.bindValues(bound);

    const modules: vgf.VgfModule[] = [];
    const counts = { graph: 0, compute: 0 };
    const segments = bound.map((part, module): vgf.VgfSegment => {
      const { segment, shader, inputs, outputs } = part;
      const type = shader ? 'compute' : 'graph';
      const name = `graph_partition_${module}`;
      const { entryPoint, code, ...rest } =
        segment.kind === 'graph' ? this.encodeGraph(part, segment, name) : encodeShader(part, shader!);
      modules.push({ type, name, entryPoint, code });
      return {
        type,
        name: `${type}_segment_${counts[type]++}`,
        module,
        inputs,
        outputs,
        pushConstantRanges: [],
        ...rest,
      };
    });
    return { modules, resources: this.table.finish(), constants, segments, ...ports };
  }

  private formatOf(value: Value): number {
    return formatOfElement(value.type.element, this.unsigned.has(this.parts.originals.get(value) ?? value));
  }

  /** Fills in each segment's bindings, and returns the model's. Inputs are numbered first, and outputs last. */
  private bindValues(bound: readonly BoundSegment[]): Pick<vgf.VgfModel, 'inputs' | 'outputs' | 'inputNames'> {
    const modelInputs = new Set(this.model.inputs);
    const modelOutputs = new Set(this.parts.outputs);
    const categoryOf = (value: Value, side: 'inputs' | 'outputs'): vgf.VgfResourceCategory =>
      modelInputs.has(value) ? 'input' : side === 'outputs' && modelOutputs.has(value) ? 'output' : 'intermediate';
    const uses = bound.flatMap((part) =>
      (['inputs', 'outputs'] as const).flatMap((side) =>
        part.segment[side].map((value, index) => ({ part, side, value, index, category: categoryOf(value, side) })),
      ),
    );
    const portOrder = new Map([...this.model.inputs, ...this.parts.outputs].map((value, index) => [value, index]));
    const rank = ({ value, category }: (typeof uses)[number]): number =>
      category === 'intermediate' ? modelInputs.size - 0.5 : portOrder.get(value)!;

    const ports = new Map<Value, vgf.VgfBinding>();
    for (const { part, side, value, index, category } of uses.sort((a, b) => rank(a) - rank(b))) {
      if (value.type.unranked) {
        throw new UnsupportedError(
          `${value.name ?? `an ${category}`} has no rank, which a VGF needs: give --input-shape`,
        );
      }
      const view = part.shader?.[side][index] ?? { descriptorType: TENSOR_DESCRIPTOR, format: this.formatOf(value) };
      part[side][index] = this.table.bind(value, { ...view, category } satisfies View);
      if (category !== 'intermediate' && !ports.has(value)) ports.set(value, part[side][index]);
    }

    const inputNames = this.model.inputNames ?? portNames(this.model.inputs, 'input');
    const outputNames = this.model.outputNames ?? portNames(this.model.outputs, 'output');
    const named = (values: readonly Value[], names: readonly string[]): vgf.VgfPort[] =>
      values.flatMap((value, index) => (ports.has(value) ? { ...ports.get(value)!, name: names[index] } : []));
    const unused = inputNames.filter((_, index) => !ports.has(this.model.inputs[index]));
    if (unused.length > 0) this.options.warn?.(`unused inputs get no binding: ${unused.join(', ')}`);
    return {
      inputs: named(this.model.inputs, inputNames),
      outputs: named(this.parts.outputs, outputNames),
      ...(unused.length > 0 && { inputNames }),
    };
  }

  private encodeGraph(
    { inputs, outputs }: BoundSegment,
    segment: Segment & { kind: 'graph' },
    entryPoint: string,
  ): Encoded {
    const numbered = (value: Value): Value => {
      const { constant } = value;
      return constant
        ? { ...value, constant: { id: this.constantIds.get(value), read: () => constant.read() } }
        : value;
    };
    const writable = (node: ModelNode): Node | ForeignCall =>
      node.op === 'CUSTOM' ? { ...node, opcode: opcodeOf(node, this.options), name: encodeUtf8(node.name) } : node;
    const graph = {
      inputs: segment.inputs,
      nodes: segment.nodes.map((node) => ({ ...writable(node), inputs: node.inputs.map(numbered) })),
      outputs: segment.results.map(numbered),
    };
    const slot = ({ binding }: vgf.VgfBinding): Slot => ({ set: 0, binding, arrayElement: 0 });
    const { debugInfo, replicatedComposites } = this.options;
    const { words, constants } = writeSpirvGraph(
      { graph, inputSlots: inputs.map(slot), outputSlots: outputs.map(slot) },
      { entryPoint, maxInlineElements: Infinity, debugInfo, replicatedComposites },
    );
    return {
      entryPoint,
      code: { language: 'spirv', words },
      descriptorSets: [{ bindings: [...inputs, ...outputs] }],
      constants: constants.map(({ id }) => ({ id, constant: id })).sort((a, b) => a.id - b.id),
      dispatchShape: [0, 0, 0],
    };
  }
}

/** A shader's descriptor sets hold its own binding numbers, not the model's. */
function encodeShader({ inputs, outputs }: BoundSegment, shader: CustomShader): Encoded {
  const resources = [...inputs, ...outputs].map(({ resource }) => resource);
  const sets = new Map<number, vgf.VgfBinding[]>();
  [...shader.inputs, ...shader.outputs].forEach(({ set, binding }, index) => {
    if (!sets.has(set)) sets.set(set, []);
    sets.get(set)!.push({ binding, resource: resources[index] });
  });
  const descriptorSets = [...sets].sort(([a], [b]) => a - b).map(([index, bindings]) => ({ index, bindings }));
  const { entryPoint, code, workgroupCounts } = shader;
  return { entryPoint, code, descriptorSets, constants: [], dispatchShape: workgroupCounts };
}
