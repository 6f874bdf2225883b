/** Writes `vgf/vulkan_helpers.generated.hpp`: the Vulkan enums that a VGF stores, to and from their names. */
import * as names from '../../src/formats/vgf/generated/names.js';

/** The library's name for each enum, and Vulkan's. */
const ENUMS = {
  DescriptorType: 'VkDescriptorType',
  FormatType: 'VkFormat',
  FilterType: 'VkFilter',
  SamplerAddressModeType: 'VkSamplerAddressMode',
  BorderColorType: 'VkBorderColor',
} as const;

const PREAMBLE = `// Generated from the Vulkan registry. Include the Vulkan headers first, or define VGFLIB_VK_HELPERS to do without.
#pragma once

#if !defined(VK_HEADER_VERSION) && !defined(VGFLIB_VK_HELPERS)
#error "include the Vulkan headers before this one, or define VGFLIB_VK_HELPERS"
#endif

#include "types.hpp"

#include <string>

namespace mlsdk::vgflib {

namespace detail {

struct Enumerant {
    int32_t value;
    const char *name;
};

struct Texel {
    int32_t value;
    uint8_t bytes;
    const char *numeric;
};

template <typename Row, size_t N> const Row *findValue(const Row (&rows)[N], int32_t value) {
    for (const Row &row : rows)
        if (row.value == value) return &row;
    return nullptr;
}

template <size_t N> std::string nameOf(const Enumerant (&rows)[N], int32_t value) {
    const Enumerant *row = findValue(rows, value);
    return row ? row->name : "Unknown(" + std::to_string(value) + ")";
}

template <size_t N> int32_t valueOf(const Enumerant (&rows)[N], const std::string &name) {
    for (const Enumerant &row : rows)
        if (name == row.name) return row.value;
    return -1;
}

} // namespace detail
`;

function table(type: string, name: string, rows: readonly string[]): string {
  const lines = rows.map((row) => `    {${row}},\n`).join('');
  return `namespace detail {\ninline constexpr ${type} ${name}[] = {\n${lines}};\n}`;
}

function conversions(type: string, vulkan: keyof typeof names): string {
  const rows = Object.entries(names[vulkan]).map(([name, value]) => `${value}, "${name}"`);
  return `${table('Enumerant', `${type}s`, rows)}

#ifdef VGFLIB_VK_HELPERS
using ${vulkan} = int32_t;
#endif
inline ${type} To${type}(${vulkan} value) { return static_cast<${type}>(value); }
inline ${vulkan} To${vulkan}(${type} value) { return static_cast<${vulkan}>(value); }
inline std::string ${type}ToName(${type} value) { return detail::nameOf(detail::${type}s, value); }
// An unknown name gives -1.
inline ${type} NameTo${type}(const std::string &name) { return detail::valueOf(detail::${type}s, name); }
inline bool ValidateDecoded${type}(${type} value) { return detail::findValue(detail::${type}s, value) != nullptr; }
`;
}

/** A plain format's name spells out its channels' widths and its numeric type. */
const PLAIN_FORMAT =
  /^VK_FORMAT_((?:_?[RGBADSXE]\d+)+)_([A-Z]+)(?:_\d?PACK\d+)?(?:_FPENCODING_([^_]+))?(?:_[A-Z]{2,3})?$/;

function texels(): string {
  const rows = Object.entries(names.VkFormat).flatMap(([name, value]) => {
    const [, channels, numeric, encoding] = name.match(PLAIN_FORMAT) ?? [];
    if (!channels) return [];
    const bits = channels.split(/\D/).reduce((total, width) => total + Number(width), 0);
    return [`${value}, ${bits / 8}, "${encoding ?? numeric}"`];
  });
  return `${table('Texel', 'Texels', rows)}

// Compressed, planar and combined depth-stencil formats give 0 and "".
inline uint8_t blockSize(FormatType format) {
    const auto *texel = detail::findValue(detail::Texels, format);
    return texel ? texel->bytes : uint8_t{0};
}
inline std::string componentNumericFormat(FormatType format) {
    const auto *texel = detail::findValue(detail::Texels, format);
    return texel ? texel->numeric : "";
}
`;
}

const VULKAN_HPP = `#ifdef VULKAN_RAII_HPP
inline vk::Format ToRaiiFormat(VkFormat format) { return static_cast<vk::Format>(format); }
inline vk::Format ToRaiiFormat(FormatType format) { return static_cast<vk::Format>(format); }
inline VkFormat ToVkFormat(vk::Format format) { return static_cast<VkFormat>(format); }
inline FormatType ToFormatType(vk::Format format) { return static_cast<FormatType>(format); }
#endif
`;

export function enumHeader(): string {
  const enums = Object.entries(ENUMS).map(([type, vulkan]) => conversions(type, vulkan));
  return [PREAMBLE, ...enums, texels(), VULKAN_HPP, '} // namespace mlsdk::vgflib\n'].join('\n');
}
