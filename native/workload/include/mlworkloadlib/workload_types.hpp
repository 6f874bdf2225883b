// Plain descriptions of shaders, graphs and their resources. Programs initialise them by position, so the order of
// their members is part of the API.
#pragma once

#include "c_api.h"
#include "version.h"

#include <vulkan/vulkan.hpp>

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace mlsdk::workloadlib {

enum class Feature { GlslModules, HlslModules };
enum class ExecutableKind { Graph, Compute };
enum class ResourceKind { Unknown, Tensor, StorageBuffer, Image };
enum class ResourceAccess { Read, Write, ReadWrite };
enum class ModuleCodeKind { Missing, Spirv, Glsl, Hlsl };

/// Whether this machine has the compiler: glslang for GLSL, and dxc or glslang for HLSL.
inline bool supports(Feature feature) {
    return scoria_workload_supports(feature == Feature::GlslModules ? SCORIA_WORKLOAD_GLSL : SCORIA_WORKLOAD_HLSL);
}

/// Shapes by the name of their input.
using InputShapes = std::map<std::string, std::vector<int64_t>>;

/// `codeKind` says which of `spirv` and `source` counts.
struct ModuleImplementation {
    ModuleCodeKind codeKind = ModuleCodeKind::Missing;
    std::vector<uint32_t> spirv{};
    std::string source{};
    /// Macros, as in `-DWIDTH=4 -DFAST`.
    std::string buildOptions{};
    std::vector<std::filesystem::path> includeDirs{};
};

/// Numbers of workgroups.
struct DispatchShape {
    uint32_t x = 1, y = 1, z = 1;
};

struct SpecializationInfo {
    std::vector<vk::SpecializationMapEntry> mapEntries{};
    std::vector<uint8_t> data{};

    bool empty() const noexcept { return mapEntries.empty(); }
};

struct TensorRequirements {
    vk::TensorUsageFlagsARM usage{};
    /// An extent of -1 waits for `Workload::withInputShapes`.
    std::vector<int64_t> shape{};
    /// In bytes. Empty means packed.
    std::vector<int64_t> stride{};
};

struct BufferRequirements {
    vk::BufferUsageFlags usage{};
    vk::DeviceSize byteSize = 0;
};

struct SamplerRequirements {
    vk::Filter magFilter = vk::Filter::eNearest;
    vk::Filter minFilter = vk::Filter::eNearest;
    vk::SamplerMipmapMode mipmapMode = vk::SamplerMipmapMode::eNearest;
    vk::SamplerAddressMode addressModeU = vk::SamplerAddressMode::eClampToEdge;
    vk::SamplerAddressMode addressModeV = vk::SamplerAddressMode::eClampToEdge;
    vk::SamplerAddressMode addressModeW = vk::SamplerAddressMode::eClampToEdge;
};

struct ImageRequirements {
    vk::ImageUsageFlags usage{};
    vk::Extent3D extent{};
    /// By default `eShaderReadOnlyOptimal` for a sampled image, and `eGeneral` for a storage image.
    vk::ImageLayout requiredLayout{};
    /// By default the first level and layer.
    vk::ImageSubresourceRange range{};
    /// With it the library makes the sampler. Without it the application binds one.
    std::optional<SamplerRequirements> runtimeSampler{};
};

/// The kind and the descriptor type imply each other, except that an image must name its descriptor type.
struct ResourceRequirements {
    ResourceKind kind = ResourceKind::Unknown;
    vk::DescriptorType descriptorType{};
    vk::Format format = vk::Format::eUndefined;
    vk::DeviceSize elementCount = 0;
    bool requiresBoundMemoryInfo = false;
    TensorRequirements tensor{};
    BufferRequirements buffer{};
    ImageRequirements image{};
};

struct ComputeShaderResource {
    std::string name{};
    uint32_t set = 0, binding = 0;
    ResourceAccess access = ResourceAccess::ReadWrite;
    ResourceRequirements resource{};
};

struct ComputeShaderDescription {
    /// Without code, the module is a placeholder.
    ModuleImplementation module{};
    std::string entryPoint = "main";
    DispatchShape dispatch{};
    /// The size of the shader's own block counts where that is larger.
    uint32_t pushConstantSize = 0;
    SpecializationInfo specializationInfo{};
    /// Barriers go only between executables, so this changes nothing, as in Arm's library.
    bool implicitBarrier = true;
    std::vector<ComputeShaderResource> resources{};
};

struct DataGraphResource {
    std::string name{};
    uint32_t set = 0, binding = 0;
    ResourceAccess access = ResourceAccess::ReadWrite;
    ResourceRequirements resource{};
};

/// Its position in the description is the id of its `OpGraphConstantARM`.
struct DataGraphConstant {
    struct Sparsity {
        int64_t dimension = 0;
    };

    std::string name{};
    ResourceRequirements resource{};
    /// Borrowed for as long as the workload lives.
    const void *data = nullptr;
    std::uint64_t size = 0;
    std::optional<Sparsity> sparse2To4{};
};

struct DataGraphPipelineMetadata {
    /// Where the module has no code, this names a pipeline that the driver or the pipeline cache already has.
    std::string identifier{};
    vk::PipelineCreateFlags2 flags{};
    SpecializationInfo specializationInfo{};
};

struct DataGraphDescription {
    ModuleImplementation module{};
    std::string entryPoint = "main";
    std::vector<DataGraphResource> resources{};
    std::vector<DataGraphConstant> constants{};
    DataGraphPipelineMetadata pipeline{};
    /// Barriers go only between executables, so this changes nothing, as in Arm's library.
    bool implicitBarrier = true;
};

} // namespace mlsdk::workloadlib
