/** `SPV_ARM_graph` modules in assembly, for the forms that Scoria's own writer never produces. */
import { assemble } from './spirv.js';

export interface GraphText {
  /** The types of the inputs and then the outputs, bound in that order in set 0. `%eight` is `i32[8]`. */
  readonly inputs?: readonly string[];
  readonly outputs?: readonly string[];
  readonly decorations?: string;
  readonly declarations?: string;
  readonly body: string;
}

const NUMBERS = [0, 1, 2, 3, 4, 8].map((value) => `%n${value} = OpConstant %i32 ${value}`).join('\n');

/** Declares a shaped tensor type, whose extents must be among the numbers 1, 2, 3, 4 and 8. */
export function tensorType(name: string, element: string, shape: readonly number[]): string {
  return `${name}_list = OpTypeArray %i32 %n${shape.length}
    ${name}_shape = OpConstantComposite ${name}_list ${shape.map((extent) => `%n${extent}`).join(' ')}
    ${name} = OpTypeTensorARM ${element} %n${shape.length} ${name}_shape`;
}

export function assembleGraph(text: GraphText): Uint32Array {
  const { inputs = ['%eight'], outputs = ['%eight'], decorations = '', declarations = '', body } = text;
  const ports = [...inputs, ...outputs];
  const each = (line: (i: number) => string): string => ports.map((_, i) => line(i)).join('\n');
  return assemble(`
    OpCapability Shader
    OpCapability VulkanMemoryModel
    OpCapability TensorsARM
    OpCapability GraphARM
    OpCapability ReplicatedCompositesEXT
    OpExtension "SPV_ARM_tensors"
    OpExtension "SPV_ARM_graph"
    OpExtension "SPV_EXT_replicated_composites"
    %tosa = OpExtInstImport "TOSA.001000.1"
    OpMemoryModel Logical Vulkan
    ${each((i) => `OpDecorate %port${i} DescriptorSet 0\nOpDecorate %port${i} Binding ${i}`)}
    ${decorations}
    %bool = OpTypeBool
    %i32 = OpTypeInt 32 0
    ${NUMBERS}
    ${tensorType('%eight', '%i32', [8])}
    ${declarations}
    ${each((i) => `%pointer${i} = OpTypePointer UniformConstant ${ports[i]}`)}
    ${each((i) => `%port${i} = OpVariable %pointer${i} UniformConstant`)}
    %type = OpTypeGraphARM ${inputs.length} ${ports.join(' ')}
    OpGraphEntryPointARM %graph "main" ${each((i) => `%port${i}`)}
    %graph = OpGraphARM %type
    ${body}
    OpGraphEndARM`);
}

/** Shifts right by one, and rounds if specialization constant 0 is true. */
export const SPECIALIZED_SHIFT: GraphText = {
  decorations: 'OpDecorate %round SpecId 0',
  declarations: `%round = OpSpecConstantFalse %bool
    %ones = OpConstantCompositeReplicateEXT %eight %n1`,
  body: `%x = OpGraphInputARM %eight %n0
    %y = OpExtInst %eight %tosa ARITHMETIC_RIGHT_SHIFT %round %x %ones
    OpGraphSetOutputARM %y %n0`,
};

export const BAD_BROADCAST: GraphText = {
  declarations: `${tensorType('%three', '%i32', [3])}\n%zeros = OpConstantNull %three`,
  body: `%x = OpGraphInputARM %eight %n0
    %y = OpExtInst %eight %tosa ADD %x %zeros
    OpGraphSetOutputARM %y %n0`,
};

export const UNSET_OUTPUT: GraphText = { body: '%x = OpGraphInputARM %eight %n0' };
