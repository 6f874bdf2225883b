/**
 * The schema of a custom shader's JSON attributes. Loading Zod takes longer than converting most models, so the build
 * puts the few parts of it that are used here into this one module.
 */
import * as z from 'zod/mini';
import type { VgfSampler } from '../vgf/model.js';
import { type VulkanEnum, vulkanValue } from '../vgf/names.js';

/** How a shader sees one of its inputs or outputs. */
export interface ShaderPort {
  readonly set: number;
  readonly binding: number;
  readonly descriptorType: number;
  readonly format: number;
  readonly sampler?: VgfSampler;
}

/** Makes the error for the member at `path`, which is not what was `expected`. */
export type Complaint = (path: readonly PropertyKey[], expected: string) => Error;

// Each message says what a member must be.
const OBJECT = 'a JSON object';
const COUNTS = 'three integers, each at least 1';
const TEXT = z.string('a string');
const INDEX = z.uint32('an integer, at least 0');
const COUNT = z.uint32(COUNTS).check(z.positive(COUNTS));

function enumerant(kind: VulkanEnum): z.ZodMiniType<number> {
  const value = z.transform((name: string) => vulkanValue(kind, name));
  return z.pipe(z.pipe(TEXT, value), z.number('the name of a Vulkan enumerant'));
}

const ATTRIBUTES = z.object(
  {
    workgroup_sizes: z.tuple([COUNT, COUNT, COUNT], COUNTS),
    entry_point: TEXT,
    shader_language: z.nullish(TEXT),
    shader_code: z.nullish(TEXT),
  },
  OBJECT,
);

const SAMPLER = z.object(
  {
    min_filter: enumerant('filter'),
    mag_filter: enumerant('filter'),
    address_mode_u: enumerant('addressMode'),
    address_mode_v: enumerant('addressMode'),
    border_color: enumerant('borderColor'),
  },
  OBJECT,
);

const [DESCRIPTOR_TYPE, FORMAT] = [enumerant('descriptorType'), enumerant('format')];

function read<T>(schema: z.ZodMiniType<T>, value: unknown, at: readonly string[], invalid: Complaint): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [{ path, message }] = error.issues;
  // A fault in one count is shown with the whole list.
  throw invalid([...at, ...path.filter((key) => typeof key === 'string')], message);
}

export function readAttributes(json: unknown, invalid: Complaint): z.output<typeof ATTRIBUTES> {
  return read(ATTRIBUTES, json, [], invalid);
}

/** A port's members lie flat in the attributes, behind a prefix such as `input_0`. */
export function readPort(attributes: unknown, prefix: string, invalid: Complaint): ShaderPort {
  const member = <T>(name: string, schema: z.ZodMiniType<T>): T => {
    const key = `${prefix}_${name}`;
    return read(schema, (attributes as Record<string, unknown>)[key], [key], invalid);
  };
  const sampler = member('sampler', z.optional(SAMPLER));
  return {
    set: member('descriptorset', INDEX),
    binding: member('binding', INDEX),
    descriptorType: member('vkdescriptortype', DESCRIPTOR_TYPE),
    format: member('vkformat', FORMAT),
    sampler: sampler && {
      minFilter: sampler.min_filter,
      magFilter: sampler.mag_filter,
      addressModeU: sampler.address_mode_u,
      addressModeV: sampler.address_mode_v,
      borderColor: sampler.border_color,
    },
  };
}
