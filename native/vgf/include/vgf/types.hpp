// The C++17 wrapper is header-only, and has the names of Arm's C++ API. The C headers say what each call does.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace mlsdk::vgflib {

using DescriptorType = int32_t;
using FormatType = int32_t;
using FilterType = int32_t;
using SamplerAddressModeType = int32_t;
using BorderColorType = int32_t;
using AliasGroupId = uint32_t;

enum class ModuleType { COMPUTE, GRAPH };
enum class ShaderType { GLSL, HLSL };
enum class ResourceCategory { INPUT, OUTPUT, INTERMEDIATE, CONSTANT };

inline constexpr int32_t INT32_MIN_VALUE = INT32_MIN;
inline constexpr int32_t INT32_MAX_VALUE = INT32_MAX;
inline constexpr int64_t INT64_MIN_VALUE = INT64_MIN;
inline constexpr uint32_t UINT32_MAX_VALUE = UINT32_MAX;
inline constexpr size_t SIZE_MAX_VALUE = SIZE_MAX;

inline constexpr int64_t CONSTANT_NOT_SPARSE_DIMENSION = -1;
inline constexpr int64_t CONSTANT_INVALID_SPARSITY_DIMENSION = INT64_MIN;
inline constexpr uint32_t CONSTANT_INVALID_MRT_INDEX = UINT32_MAX;
inline constexpr AliasGroupId INVALID_ALIAS_GROUP_ID = UINT32_MAX;

constexpr FormatType UndefinedFormat() { return 0; }

struct FourCCValue {
    char a, b, c, d;

    constexpr bool operator==(const FourCCValue &other) const {
        return a == other.a && b == other.b && c == other.c && d == other.d;
    }
};

constexpr FourCCValue FourCC(char a, char b, char c, char d) { return {a, b, c, d}; }

struct FormatVersion {
    uint8_t major, minor, patch;
};

// A span of elements that stay in the file. In C++20 it converts to std::span<const T>.
template <typename T> class DataView {
  public:
    constexpr DataView() noexcept = default;
    constexpr DataView(const T *data, size_t size) noexcept : data_(data), size_(size) {}

    constexpr const T *data() const noexcept { return data_; }
    constexpr size_t size() const noexcept { return size_; }
    constexpr bool empty() const noexcept { return size_ == 0; }
    constexpr const T *begin() const noexcept { return data_; }
    constexpr const T *end() const noexcept { return data_ + size_; }
    constexpr const T &operator[](size_t index) const noexcept { return data_[index]; }

    bool operator==(const DataView &other) const { return std::equal(begin(), end(), other.begin(), other.end()); }
    bool operator!=(const DataView &other) const { return !(*this == other); }

  private:
    const T *data_ = nullptr;
    size_t size_ = 0;
};

} // namespace mlsdk::vgflib
