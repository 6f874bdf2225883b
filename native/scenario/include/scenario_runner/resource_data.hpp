// Packed contents on the host. A view borrows them for an upload, which checks its shape and any format that it gives.
#pragma once

#include "types.hpp"

#include <cstddef>

namespace mlsdk::scenariorunner {

struct BufferDataView {
    const void *data = nullptr;
    std::size_t size = 0;
};

struct TensorDataView {
    const void *data = nullptr;
    std::size_t size = 0;
    std::vector<int64_t> shape{};
    std::optional<vk::Format> format{};
};

// `data` holds `mipLevels` levels, largest first, and the rest are generated. `shape` is {1, width, height, 1}.
struct ImageDataView {
    const void *data = nullptr;
    std::size_t size = 0;
    std::vector<int64_t> shape{};
    std::optional<vk::Format> format{};
    uint32_t mipLevels = 1;
};

struct BufferData {
    std::vector<std::byte> data{};
};

struct TensorData {
    std::vector<std::byte> data{};
    std::vector<int64_t> shape{};
    std::optional<vk::Format> format{};
};

// A download holds the first level.
struct ImageData {
    std::vector<std::byte> data{};
    std::vector<int64_t> shape{};
    std::optional<vk::Format> format{};
    uint32_t mipLevels = 1;
};

} // namespace mlsdk::scenariorunner
