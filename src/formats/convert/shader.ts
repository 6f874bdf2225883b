/** Custom operators that are Vulkan compute shaders. Their attributes are a JSON object that says how to bind and run them. */
import { wordsOf } from '../../base/byte-source.js';
import { FormatError } from '../../base/errors.js';
import { decodeUtf8 } from '../../base/utf8.js';
import { type CustomNode, describeCustom, type ModelNode } from '../tosa/model.js';
import type { VgfCode } from '../vgf/model.js';
import { type Complaint, readAttributes, readPort, type ShaderPort } from './shader-attributes.js';

export const SHADER_DOMAIN = 'com.arm.VulkanCustomShader';

const SPIRV_MAGIC = 0x07230203;

export interface CustomShader {
  readonly entryPoint: string;
  readonly code: VgfCode;
  readonly workgroupCounts: readonly [number, number, number];
  readonly inputs: readonly ShaderPort[];
  readonly outputs: readonly ShaderPort[];
}

export function isShader(node: ModelNode): boolean {
  return node.op === 'CUSTOM' && node.domain === SHADER_DOMAIN;
}

export function parseShader(node: CustomNode): CustomShader {
  const owner = `the implementation_attrs of the ${describeCustom(node)}`;
  const json = parseJson(owner, decodeUtf8(node.payload));
  const invalid = (path: readonly PropertyKey[], expected: string): FormatError => {
    const value = path.reduce<unknown>((parent, key) => (parent as Record<PropertyKey, unknown>)[key], json);
    const found = value === undefined ? 'is missing' : `is ${JSON.stringify(value).slice(0, 60)}`;
    return new FormatError(`${[owner, ...path].join(': ')} must be ${expected}, but ${found}`);
  };
  const attributes = readAttributes(json, invalid);
  const taken = new Set<string>();
  const port = (prefix: string): ShaderPort => {
    const parsed = readPort(json, prefix, invalid);
    const slot = `${parsed.set}:${parsed.binding}`;
    if (taken.has(slot)) throw invalid([`${prefix}_binding`], 'a binding of its own');
    taken.add(slot);
    return parsed;
  };
  return {
    entryPoint: attributes.entry_point,
    code: parseCode(attributes.shader_language ?? '', attributes.shader_code ?? '', invalid),
    // Though named for the workgroup's size, Arm's tools pass this to vkCmdDispatch.
    workgroupCounts: attributes.workgroup_sizes,
    inputs: node.inputs.map((_, index) => port(`input_${index}`)),
    outputs: node.outputs.map((_, index) => port(`output_${index}`)),
  };
}

function parseJson(owner: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new FormatError(`${owner} is not JSON: ${(error as Error).message}`);
  }
}

function parseCode(language: string, source: string, invalid: Complaint): VgfCode {
  if (language === '' && source === '') return { language: 'spirv' };
  if (source === '') throw invalid(['shader_code'], 'given with shader_language');
  if (language === 'GLSL') return { language: 'glsl', source };
  if (language === 'HLSL') return { language: 'hlsl', source };
  if (language !== 'SPIR-V') throw invalid(['shader_language'], 'SPIR-V, GLSL or HLSL');
  const bytes = decodeBase64(source);
  if (bytes.length % 4 !== 0 || wordsOf(bytes)[0] !== SPIRV_MAGIC) throw invalid(['shader_code'], 'SPIR-V in base64');
  return { language: 'spirv', words: wordsOf(bytes) };
}

/** Empty if the text is not base64. */
function decodeBase64(text: string): Uint8Array {
  try {
    return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  } catch {
    return new Uint8Array();
  }
}
