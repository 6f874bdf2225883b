// The descriptions of resources. Members are in the order of Arm's, on which aggregate initializers rely.
#pragma once

#include "resource_id.hpp"
#include "shader_stage.hpp"

#include <vulkan/vulkan.hpp>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace mlsdk::scenariorunner {

enum class FilterMode { Linear, Nearest, Unknown };
enum class AddressMode { ClampBorder, ClampEdge, Repeat, MirroredRepeat, Unknown };
enum class BorderColor {
    FloatTransparentBlack,
    FloatOpaqueBlack,
    FloatOpaqueWhite,
    IntTransparentBlack,
    IntOpaqueBlack,
    IntOpaqueWhite,
    FloatCustomEXT,
    IntCustomEXT,
    Unknown
};
enum class Tiling { Optimal, Linear, Unknown };
enum class MemoryAccess {
    ComputeShaderWrite,
    MemoryWrite,
    MemoryRead,
    GraphWrite,
    GraphRead,
    ComputeShaderRead,
    Unknown
};
enum class PipelineStage { Graph, Compute, Graphics, All, Unknown };
enum class ImageLayout { General, TensorAliasing, Undefined, Unknown };
enum class ShaderType { Unknown, SPIR_V, GLSL, HLSL };

// `size` is in bytes. Here and below, `memoryOffset` is the resource's place in a memory group.
struct BufferInfo {
    std::string debugName{};
    uint32_t size = 0;
    uint64_t memoryOffset = 0;
};

// An extent of -1 is inferred through the graphs that are dispatched.
struct TensorInfo {
    std::string debugName{};
    std::vector<int64_t> shape{};
    vk::Format format = vk::Format::eUndefined;
    int64_t sparsityDimension = -1;
    bool descriptorBufferCaptureReplay = false;
    Tiling tiling = Tiling::Linear;
    uint64_t memoryOffset = 0;
};

using CustomColorValue = std::variant<std::array<float, 4>, std::array<int32_t, 4>>;

struct SamplerSettings {
    FilterMode minFilter = FilterMode::Nearest;
    FilterMode magFilter = FilterMode::Nearest;
    FilterMode mipFilter = FilterMode::Nearest;
    AddressMode addressModeU = AddressMode::ClampEdge;
    AddressMode addressModeV = AddressMode::ClampEdge;
    AddressMode addressModeW = AddressMode::ClampEdge;
    BorderColor borderColor = BorderColor::FloatTransparentBlack;
    CustomColorValue customBorderColor{};
};

// `shape` is {1, width, height, 1}, and 0 `mips` mean one level.
struct ImageInfo {
    std::string debugName{};
    std::vector<int64_t> shape{};
    vk::Format format = vk::Format::eUndefined;
    vk::Format targetFormat = vk::Format::eUndefined;
    bool isInput = false;
    SamplerSettings samplerSettings{};
    uint32_t mips = 0;
    bool isSampled = false;
    bool isStorage = false;
    bool isColorAttachment = false;
    std::optional<Tiling> tiling{};
    uint64_t memoryOffset = 0;
};

// `src` is a .npy file of push constants, which is read when the scenario is built.
struct RawDataInfo {
    std::string debugName{};
    std::string src{};
};

// `data` is the packed elements.
struct GraphConstantInfo {
    GraphConstantInfo() = default;
    GraphConstantInfo(std::string name, vk::Format elementFormat, std::vector<int64_t> extents)
        : format(elementFormat), dims(std::move(extents)), debugName(std::move(name)) {}

    vk::Format format = vk::Format::eUndefined;
    std::vector<int64_t> dims;
    std::vector<uint8_t> data;
    std::string debugName;
};

// The shader reads these 32 bits as the type that it declares.
union Constant {
    int32_t i;
    uint32_t ui;
    float f;
};

struct SpecializationConstant {
    int id = 0;
    Constant value{};
};

// The constants of the VGF's module that `shaderTarget` names.
struct SpecializationConstantMap {
    std::vector<SpecializationConstant> specializationConstants{};
    std::string shaderTarget{};
};

// A shader, or a graph in SPIR-V. `src` is always SPIR-V: `shaderType` is the language that `readShaderCode` reads.
struct ShaderInfo {
    std::string debugName{};
    std::string entry{};
    uint32_t pushConstantsSize = 0;
    std::vector<SpecializationConstant> specializationConstants{};
    std::shared_ptr<const std::vector<uint32_t>> src{};
    ShaderType shaderType = ShaderType::Unknown;
    ShaderStage stage = ShaderStage::Unknown;
    std::string buildOpts{};
    std::vector<std::string> includeDirs{};
};

// Reads or compiles a file as `shaderInfo` says, and gives a value for its `src`.
std::shared_ptr<const std::vector<uint32_t>> readShaderCode(const std::string &sourcePath,
                                                            const ShaderInfo &shaderInfo);

// The contents of a VGF file.
class VgfView;

struct VgfInfo {
    std::string debugName{};
    std::shared_ptr<const VgfView> src{};
    uint32_t pushConstantsSize = 0;
    std::vector<SpecializationConstantMap> specializationConstantMaps{};
};

// Reads and checks a file, and gives a value for `VgfInfo::src`.
std::shared_ptr<const VgfView> loadVgfView(const std::string &sourcePath);

// `id` is the binding's number, and `lod` selects one mip level. The shader's declaration decides the descriptor's
// type.
struct TypedBinding {
    uint32_t set = 0;
    uint32_t id = 0;
    MemoryResourceId resource = BufferId(0);
    std::optional<uint32_t> lod{};
    vk::DescriptorType vkDescriptorType{};
};

// Both accesses must be set.
struct BaseBarrierInfo {
    std::string debugName{};
    MemoryAccess srcAccess = MemoryAccess::Unknown;
    MemoryAccess dstAccess = MemoryAccess::Unknown;
    std::vector<PipelineStage> srcStages{PipelineStage::All};
    std::vector<PipelineStage> dstStages{PipelineStage::All};
};

struct MemoryBarrierInfo : BaseBarrierInfo {};

struct BufferBarrierInfo : BaseBarrierInfo {
    BufferId buffer{0};
    uint64_t offset = 0;
    uint64_t size = 0;
};

struct TensorBarrierInfo : BaseBarrierInfo {
    TensorId tensor{0};
};

struct SubresourceRange {
    uint32_t baseMipLevel = 0;
    uint32_t levelCount = 1;
    uint32_t baseArrayLayer = 0;
    uint32_t layerCount = 1;
};

struct ImageBarrierInfo : BaseBarrierInfo {
    ImageId image{0};
    ImageLayout oldLayout = ImageLayout::Undefined;
    ImageLayout newLayout = ImageLayout::Undefined;
    SubresourceRange range{};
};

} // namespace mlsdk::scenariorunner
