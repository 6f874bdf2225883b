/** Custom operators that are Vulkan compute shaders. Their attributes are a JSON object that says how to bind and run them. */
import { wordsOf } from '../../base/byte-source.js';
import { FormatError } from '../../base/errors.js';
import { decodeUtf8 } from '../../base/utf8.js';
import { type CustomNode, describeCustom, type ModelNode } from '../tosa/model.js';
import type { VgfCode, VgfSampler } from '../vgf/model.js';
import { type VulkanEnum, vulkanValue } from '../vgf/names.js';

export const SHADER_DOMAIN = 'com.arm.VulkanCustomShader';

const SPIRV_MAGIC = 0x07230203;

/** How a shader sees one of its inputs or outputs. */
export interface ShaderPort {
  readonly set: number;
  readonly binding: number;
  readonly descriptorType: number;
  readonly format: number;
  readonly sampler?: VgfSampler;
}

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

function isU32(value: unknown): value is number {
  return typeof value === 'number' && value >>> 0 === value;
}

/** A JSON object whose members are checked as they are taken. */
class Members {
  private readonly members: Readonly<Record<string, unknown>>;

  constructor(
    private readonly owner: string,
    value: unknown,
  ) {
    if (typeof value !== 'object' || value === null) throw new FormatError(`${owner} must be a JSON object`);
    this.members = value as Record<string, unknown>;
  }

  invalid(key: string, expected: string): FormatError {
    const found = this.get(key) === undefined ? 'is missing' : `is ${JSON.stringify(this.get(key)).slice(0, 60)}`;
    return new FormatError(`${this.owner}: ${key} must be ${expected}, but ${found}`);
  }

  get(key: string): unknown {
    return this.members[key];
  }

  string(key: string, fallback?: string): string {
    const value = this.get(key) ?? fallback;
    if (typeof value !== 'string') throw this.invalid(key, 'a string');
    return value;
  }

  index(key: string): number {
    const value = this.get(key);
    if (!isU32(value)) throw this.invalid(key, 'an integer, at least 0');
    return value;
  }

  enumerant(key: string, kind: VulkanEnum): number {
    const value = vulkanValue(kind, this.string(key));
    if (value === undefined) throw this.invalid(key, 'the name of a Vulkan enumerant');
    return value;
  }

  object(key: string): Members | undefined {
    return this.get(key) === undefined ? undefined : new Members(`${this.owner}: ${key}`, this.get(key));
  }
}

export function parseShader(node: CustomNode): CustomShader {
  const owner = `the implementation_attrs of the ${describeCustom(node)}`;
  const members = new Members(owner, parseJson(owner, decodeUtf8(node.payload)));
  const counts = members.get('workgroup_sizes');
  if (!Array.isArray(counts) || counts.length !== 3 || !counts.every((count) => isU32(count) && count > 0)) {
    throw members.invalid('workgroup_sizes', 'three integers, each at least 1');
  }
  const taken = new Set<string>();
  const port = (prefix: string): ShaderPort => {
    const parsed = parsePort(members, prefix);
    const slot = `${parsed.set}:${parsed.binding}`;
    if (taken.has(slot)) throw members.invalid(`${prefix}_binding`, 'a binding of its own');
    taken.add(slot);
    return parsed;
  };
  return {
    entryPoint: members.string('entry_point'),
    code: parseCode(members),
    // Though named for the workgroup's size, Arm's tools pass this to vkCmdDispatch.
    workgroupCounts: counts as [number, number, number],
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

function parsePort(members: Members, prefix: string): ShaderPort {
  const sampler = members.object(`${prefix}_sampler`);
  return {
    set: members.index(`${prefix}_descriptorset`),
    binding: members.index(`${prefix}_binding`),
    descriptorType: members.enumerant(`${prefix}_vkdescriptortype`, 'descriptorType'),
    format: members.enumerant(`${prefix}_vkformat`, 'format'),
    sampler: sampler && {
      minFilter: sampler.enumerant('min_filter', 'filter'),
      magFilter: sampler.enumerant('mag_filter', 'filter'),
      addressModeU: sampler.enumerant('address_mode_u', 'addressMode'),
      addressModeV: sampler.enumerant('address_mode_v', 'addressMode'),
      borderColor: sampler.enumerant('border_color', 'borderColor'),
    },
  };
}

function parseCode(members: Members): VgfCode {
  const language = members.string('shader_language', '');
  const source = members.string('shader_code', '');
  if (language === '' && source === '') return { language: 'spirv' };
  if (source === '') throw members.invalid('shader_code', 'given with shader_language');
  if (language === 'GLSL') return { language: 'glsl', source };
  if (language === 'HLSL') return { language: 'hlsl', source };
  if (language !== 'SPIR-V') throw members.invalid('shader_language', 'SPIR-V, GLSL or HLSL');
  const bytes = decodeBase64(source);
  if (bytes.length % 4 !== 0 || wordsOf(bytes)[0] !== SPIRV_MAGIC)
    throw members.invalid('shader_code', 'SPIR-V in base64');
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
