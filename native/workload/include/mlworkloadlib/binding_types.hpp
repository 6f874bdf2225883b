// The application's objects, as they are bound to a workload's resources. None of these owns anything.
#pragma once

#include <vulkan/vulkan.hpp>

#include <optional>

namespace mlsdk::workloadlib {

/// Needed only where `ResourceRequirementsView::requiresBoundMemoryInfo` says so.
struct BoundMemoryInfo {
    vk::DeviceMemory memory{};
    vk::DeviceSize offset = 0;
    vk::DeviceSize size = 0;
};

struct TensorBindingInfo {
    vk::TensorARM tensor{};
    BoundMemoryInfo memory{};
};

struct BufferBindingInfo {
    vk::Buffer buffer{};
    BoundMemoryInfo memory{};
};

struct ImageBindingInfo {
    vk::Image image{};
    BoundMemoryInfo memory{};
    vk::ImageView imageView{};
    /// Given if and only if `ImageRequirementsView::requiresSamplerBinding`.
    vk::Sampler sampler{};
    /// If given, each run begins by changing the image from this layout to the required one, and leaves it so.
    /// `eUndefined` discards the texels, so change it for an image that holds input.
    std::optional<vk::ImageLayout> layout{};
    vk::ImageSubresourceRange subresourceRange{};
};

} // namespace mlsdk::workloadlib
