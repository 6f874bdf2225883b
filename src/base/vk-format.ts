/** The `VkFormat`s that tensors can have, and how they relate to TOSA's signless element types. */
import type { ElementType } from './element.js';

export const TensorFormat = {
  R8_UINT: 13,
  R8_SINT: 14,
  R16_UINT: 74,
  R16_SINT: 75,
  R16_SFLOAT: 76,
  R32_UINT: 98,
  R32_SINT: 99,
  R32_SFLOAT: 100,
  R64_UINT: 110,
  R64_SINT: 111,
  R8_BOOL_ARM: 1000460000,
  R16_SFLOAT_FPENCODING_BFLOAT16_ARM: 1000460001,
  R8_SFLOAT_FPENCODING_FLOAT8E4M3_ARM: 1000460002,
  R8_SFLOAT_FPENCODING_FLOAT8E5M2_ARM: 1000460003,
} as const;

/** Unsignedness describes storage only: it never changes what an operator computes. */
export interface FormatElement {
  readonly element: ElementType;
  readonly unsigned: boolean;
}

/** The signed (or only) format of each type, then the unsigned one. */
const FORMATS: Readonly<Record<ElementType, readonly [number, number?]>> = {
  bool: [TensorFormat.R8_BOOL_ARM],
  i8: [TensorFormat.R8_SINT, TensorFormat.R8_UINT],
  // After i8, which a byte format means when nothing else is known.
  i4: [TensorFormat.R8_SINT, TensorFormat.R8_UINT],
  i16: [TensorFormat.R16_SINT, TensorFormat.R16_UINT],
  i32: [TensorFormat.R32_SINT, TensorFormat.R32_UINT],
  i48: [TensorFormat.R64_SINT, TensorFormat.R64_UINT],
  fp8e4m3: [TensorFormat.R8_SFLOAT_FPENCODING_FLOAT8E4M3_ARM],
  fp8e5m2: [TensorFormat.R8_SFLOAT_FPENCODING_FLOAT8E5M2_ARM],
  f16: [TensorFormat.R16_SFLOAT],
  bf16: [TensorFormat.R16_SFLOAT_FPENCODING_BFLOAT16_ARM],
  f32: [TensorFormat.R32_SFLOAT],
};

/** `unsigned` is ignored for types that are not integers. */
export function formatOfElement(element: ElementType, unsigned: boolean = false): number {
  const [signedFormat, unsignedFormat = signedFormat] = FORMATS[element];
  return unsigned ? unsignedFormat : signedFormat;
}

/** Undefined for a format that no TOSA type is stored in. */
export function elementOfFormat(format: number): FormatElement | undefined {
  for (const element of Object.keys(FORMATS) as ElementType[]) {
    const position = FORMATS[element].indexOf(format);
    if (position >= 0) return { element, unsigned: position === 1 };
  }
  return undefined;
}

export function formatHolds(format: number, element: ElementType): boolean {
  return FORMATS[element].includes(format);
}

/** A format's full name, such as `VK_FORMAT_R8_SINT`. */
export function formatName(format: number): string {
  const entry = Object.entries(TensorFormat).find(([, value]) => value === format);
  return entry === undefined ? `VkFormat ${format}` : `VK_FORMAT_${entry[0]}`;
}
