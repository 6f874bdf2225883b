/**
 * Writes src/gpu/vulkan/generated and src/base/generated from the Vulkan registry (headers 1.4.349 or later):
 *
 *     npx tsx tools/generate-vulkan.ts PATH/TO/vk.xml
 *
 * The tables tell src/gpu/vulkan/marshal.ts where each member lies on a 64-bit host; the interfaces type its callers.
 */
import { readFileSync, writeFileSync } from 'node:fs';
import { roundUp } from '../src/base/math.js';
import {
  SCALAR_BYTES,
  type Field,
  type CScalar,
  type CommandSignature,
  type CStructLayout,
} from '../src/gpu/vulkan/layout.js';
import { Registry, type Declaration } from './vulkan/registry.js';

const EXTENSIONS = [
  'VK_ARM_tensors',
  'VK_ARM_data_graph',
  'VK_ARM_data_graph_instruction_set_tosa',
  'VK_ARM_data_graph_optical_flow',
  'VK_ARM_data_graph_neural_accelerator_statistics',
  'VK_EXT_custom_border_color',
  'VK_EXT_debug_utils',
  'VK_EXT_external_memory_host',
  'VK_EXT_frame_boundary',
  'VK_EXT_shader_float8',
  'VK_EXT_shader_replicated_composites',
  'VK_KHR_cooperative_matrix',
  'VK_KHR_maintenance5',
  'VK_KHR_portability_enumeration',
  'VK_KHR_robustness2',
  'VK_KHR_shader_bfloat16',
  'VK_LUNARG_direct_driver_loading',
];

/** Parts of the core that compute and dynamic rendering never touch. */
const LEFT_OUT = /Sparse|RenderPass|Subpass|Framebuffer|DeviceGroup|Ycbcr|PrivateData|RenderArea|Allocation/;

const C_TYPES: Readonly<Record<string, CScalar>> = {
  VkBool32: 'bool',
  VkDeviceAddress: 'bigint',
  VkFlags64: 'bigint',
  char: 'char',
  void: 'u8',
  uint8_t: 'u8',
  uint16_t: 'u32', // Only ever a parameter, which takes a whole register.
  uint32_t: 'u32',
  int32_t: 'i32',
  uint64_t: 'u64',
  size_t: 'u64',
  int64_t: 'i64',
  float: 'f32',
  double: 'f64',
};

const registry = new Registry(readFileSync(process.argv[2], 'utf8'));
const chosen = registry.select((name) => /^VK_(\w+_)?VERSION_1_[0-4]$/.test(name) || EXTENSIONS.includes(name));
const layouts = new Map<string, CStructLayout & { readonly alignment: number }>();

function isStructure(type: string): boolean {
  return ['struct', 'union'].includes(registry.category(type) ?? '');
}

function scalarOf(type: string): CScalar {
  if (type in C_TYPES) return C_TYPES[type];
  const category = registry.category(type);
  if (category === 'enum') return registry.isWide(type) ? 'bigint' : 'i32';
  if (category === 'handle' || category === 'funcpointer') return 'bigint';
  return scalarOf(registry.underlying(type));
}

function fieldOf({ name, type, pointers, fixedLength, count }: Declaration): Field {
  if (name === 'pNext' || /^VkBase(In|Out)Structure$/.test(type)) return { name, type: 'chain' };
  if (type === 'char' && pointers > 0) return { name, type: 'string', pointer: pointers > 1 || undefined, count };
  if (type === 'void' && count === undefined) return { name, type: 'bigint', pointer: pointers > 1 || undefined };
  if (type === 'void' || name === 'pCode') return { name, type: 'bytes', count: count?.replace(' / 4', '') };
  if (isStructure(type)) layoutOf(type);
  const element = isStructure(type) ? type : scalarOf(type);
  if (count !== undefined && !/^[\w>-]+$/.test(count)) return { name, type: 'bytes' };
  return { name, type: element, fixedLength, pointer: pointers > 0 || undefined, count };
}

function layoutOf(name: string): CStructLayout & { readonly alignment: number } {
  const known = layouts.get(name);
  if (known !== undefined) return known;
  const { members, isUnion, sType } = registry.structure(name);
  let [size, alignment] = [0, 1];
  const fields = members.map((member) => {
    const field = fieldOf(member);
    const bytes = member.pointers > 0 ? 8 : (SCALAR_BYTES[field.type as CScalar] as number | undefined);
    const element = bytes === undefined ? layoutOf(field.type) : { size: bytes, alignment: bytes };
    const offset = isUnion ? 0 : roundUp(size, element.alignment);
    size = Math.max(size, offset + element.size * (field.fixedLength ?? 1));
    alignment = Math.max(alignment, element.alignment);
    return { ...field, offset };
  });
  const layout = {
    size: roundUp(size, alignment),
    alignment,
    sType,
    fields: fields.slice(sType === undefined ? 0 : 1),
  };
  layouts.set(name, layout);
  return layout;
}

function signatureOf(name: string): CommandSignature {
  const { returns, parameters } = registry.command(name);
  const counts = new Set(parameters.map((parameter) => parameter.count));
  const roleOf = (parameter: Declaration): CommandSignature['parameters'][number]['role'] => {
    if (parameter.name === 'pAllocator') return 'null';
    if (counts.has(parameter.name)) return parameter.pointers > 0 ? 'enumerated' : 'length';
    const isCallersBuffer = parameter.type === 'void' && parameter.pointers === 1 && parameter.count !== 'pDataSize';
    return parameter.pointers > 0 && !parameter.isConst && !isCallersBuffer ? 'output' : undefined;
  };
  return {
    returns: returns === 'void' ? undefined : returns === 'VkResult' ? 'result' : scalarOf(returns),
    parameters: parameters.map((parameter) => {
      const role = roleOf(parameter);
      if (role === 'null') return { name: parameter.name, type: 'bigint', role };
      // C passes an array parameter as a pointer.
      return { ...fieldOf(parameter.fixedLength ? { ...parameter, pointers: 1 } : parameter), role };
    }),
  };
}

const TYPESCRIPT_TYPES: Readonly<Record<string, string>> = {
  bool: 'boolean',
  bigint: 'bigint',
  u64: 'Size',
  i64: 'Size',
  char: 'string',
  string: 'string',
  bytes: 'ArrayBufferView',
  chain: 'Chain',
};

function typeOf(field: Field): string {
  const element = TYPESCRIPT_TYPES[field.type] ?? (layouts.has(field.type) ? field.type : 'number');
  const isArray = field.fixedLength !== undefined || (field.pointer && field.count !== undefined);
  return isArray && field.type !== 'char' ? `readonly ${element}[]` : element;
}

function declareStructure(name: string, layout: CStructLayout): string {
  const extensions = [...layouts.keys()].filter((other) => registry.structure(other).extends.includes(name));
  const chainType = `Chain<${extensions.map((other) => `'${other}'`).join(' | ') || 'never'}>`;
  const members = layout.fields.map((field) => `${field.name}?: ${field.type === 'chain' ? chainType : typeOf(field)}`);
  return `export interface ${name} { ${members.join('; ')} }`;
}

function declareCommand(name: string, { returns, parameters }: CommandSignature): string {
  const output = parameters.find((parameter) => parameter.role === 'output');
  const optional = registry.command(name).parameters.map(({ isOptional, pointers }) => isOptional && pointers > 0);
  const inputs = parameters.flatMap((field, index) => (field.role ? [] : [{ ...field, optional: optional[index] }]));
  const list = inputs.map((field) => `${field.name}: ${typeOf(field)}${field.optional ? ' | undefined' : ''}`);
  if (output?.type === 'chain' || (output !== undefined && layouts.has(output.type))) {
    const isEnumerated = parameters.some(({ role }) => role === 'enumerated');
    list.push(`template?: ${isEnumerated ? output.type : typeOf(output)}`);
  }
  const result = returns === undefined ? 'void' : typeOf({ name, type: returns });
  const filled = output?.type === 'bytes' ? 'Uint8Array' : output && `Filled<${typeOf(output)}>`;
  return `  ${name[2].toLowerCase()}${name.slice(3)}(${list.join(', ')}): ${filled ?? result};`;
}

/** `VK_IMAGE_USAGE_STORAGE_BIT` in `VkImageUsageFlagBits` becomes `ImageUsage.STORAGE`. */
function declareEnumeration(name: string, enumerants: ReadonlyMap<string, bigint>): string {
  const vendor = /[A-Z]{2,}$/.exec(name)?.[0] ?? '';
  const stem = name.slice(2, name.length - vendor.length).replace('FlagBits', '');
  const prefix =
    name === 'VkResult' ? 'VK_' : `VK_${stem.replace(/(?<=[a-z])(?=[A-Z\d])|(?<=TOSA)(?=[A-Z])/g, '_').toUpperCase()}_`;
  const entries = [...enumerants].map(([enumerant, value]) => {
    const short = enumerant.replace(prefix, '').replace(/_BIT(?=_[A-Z]+$|$)/, '');
    const key = vendor === '' ? short : short.replace(new RegExp(`_${vendor}$`), '');
    return `${/^\d/.test(key) ? `'${key}'` : key}: ${value}${registry.isWide(name) ? 'n' : ''}`;
  });
  const suffix = name.includes('FlagBits') && /^(Queue|Dependency|Submit)$/.test(stem) ? 'Flags' : '';
  return `export const ${stem}${suffix} = { ${entries.join(', ')} } as const;`;
}

function declareFormats(): string[] {
  const values = registry.enumerations.get('VkFormat');
  const rows = registry.formats.flatMap((format) => {
    const value = values?.get(format.getAttribute('name') ?? '');
    if (value === undefined || format.getElementsByTagName('plane').length > 0) return [];
    const [width, height] = (format.getAttribute('blockExtent') ?? '1,1').split(',');
    const components = format.getElementsByTagName('component').length;
    return [`  ${value}: [${format.getAttribute('blockSize')}, ${width}, ${height}, ${components}],`];
  });
  return [
    '/** By `VkFormat`: bytes, width and height of a texel block, and the number of components. */',
    'export const FORMAT_BLOCKS: Readonly<Record<number, readonly [number, number, number, number] | undefined>> = {',
    ...rows,
    '};',
  ];
}

function declareTable(name: string, type: string, rows: Iterable<readonly [string, object]>): string[] {
  const literal = (row: object): string =>
    JSON.stringify(row, (key, value: unknown) => (key === 'alignment' ? undefined : value)).replace(/"(\w+)":/g, '$1:');
  const lines = [...rows].map(([key, row]) => `  ${key}: ${literal(row)},`);
  return [`export const ${name}: Readonly<Record<string, ${type}>> = {`, ...lines, '};'];
}

function emit(file: string, lines: readonly string[]): void {
  const header = `// Generated by tools/generate-vulkan.ts from vk.xml 1.4.${registry.headerVersion}. Do not edit.`;
  writeFileSync(new URL(`../src/${file}`, import.meta.url), [header, ...lines, ''].join('\n'));
}

const isWanted = (name: string): boolean => !LEFT_OUT.test(name) && !/^VkBase|ProcAddr$/.test(name);
const signatures = [...chosen.commands].filter(isWanted).map((name) => [name, signatureOf(name)] as const);
for (const type of chosen.types) if (isStructure(type) && isWanted(type)) layoutOf(type);
const chainable = [...layouts].filter(([, layout]) => layout.sType !== undefined);

// The portable folders need the constants too.
emit('gpu/vulkan/generated/constants.ts', ["export * from '../../../base/generated/vulkan.js';"]);
emit('base/generated/vulkan.ts', [
  `export const HEADER_VERSION = ${registry.headerVersion};`,
  ...[...registry.enumerations]
    .filter(([name, values]) => chosen.types.has(name) && isWanted(name) && values.size > 0)
    .filter(([name]) => name !== 'VkStructureType')
    .map(([name, values]) => declareEnumeration(name, values)),
  ...declareFormats(),
]);
emit('gpu/vulkan/generated/tables.ts', [
  "import type { Signature, StructLayout } from '../layout.js';",
  ...declareTable('STRUCTS', 'StructLayout', layouts),
  ...declareTable('COMMANDS', 'Signature', signatures),
]);
emit('gpu/vulkan/generated/types.ts', [
  "import type { Filled, Size } from '../layout.js';",
  '/** A `pNext` chain: structures by name. */',
  'export type Chain<Name extends keyof Chainable = keyof Chainable> = { readonly [Key in Name]?: Chainable[Key] };',
  `export interface Chainable { ${chainable.map(([name]) => `${name}: ${name}`).join('; ')} }`,
  ...[...layouts].map(([name, layout]) => declareStructure(name, layout)),
  'export interface VulkanCommands {',
  ...signatures.map(([name, signature]) => declareCommand(name, signature)),
  '}',
]);
