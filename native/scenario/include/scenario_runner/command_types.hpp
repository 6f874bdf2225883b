// The descriptions of commands. A `debugName` names its dispatch in profiles and debug markers, and without its
// `implicitBarrier` later commands do not wait for a dispatch.
#pragma once

#include "types.hpp"

namespace mlsdk::scenariorunner {

// The numbers of workgroups. `profileName` takes the place of the command's `debugName`.
struct ComputeDispatch {
    uint32_t gwcx = 1;
    uint32_t gwcy = 1;
    uint32_t gwcz = 1;
    std::string profileName{};
};

struct DispatchComputeData {
    explicit DispatchComputeData(ShaderId computeShader) : shader(computeShader) {}

    std::string debugName;
    std::vector<TypedBinding> bindings;
    ComputeDispatch computeDispatch;
    ShaderId shader;
    bool implicitBarrier = true;
    std::optional<RawDataId> pushData;
};

// Draws one triangle that covers the attachments, or else `renderExtent`.
struct DispatchFragmentData {
    struct Attachment {
        ImageId resource;
        std::optional<uint32_t> lod{};
    };

    DispatchFragmentData(ShaderId vertex, ShaderId fragment) : vertexShader(vertex), fragmentShader(fragment) {}

    std::string debugName;
    std::vector<TypedBinding> bindings;
    ShaderId vertexShader;
    ShaderId fragmentShader;
    std::vector<Attachment> colorAttachments;
    std::optional<vk::Extent2D> renderExtent;
    bool implicitBarrier = true;
    std::optional<RawDataId> pushData;
};

// The push constants of the VGF's module that `shaderTarget` names.
struct ResolvedPushConstantMap {
    RawDataId pushData;
    std::string shaderTarget;
};

// The code of the VGF's module that `target` names.
struct ResolvedShaderSubstitution {
    ShaderId shader;
    std::string target;
};

// Runs every segment of a model.
struct DispatchVgfData {
    explicit DispatchVgfData(VgfId model) : vgf(model) {}

    VgfId vgf;
    std::string debugName;
    std::vector<TypedBinding> bindings;
    std::vector<ResolvedPushConstantMap> pushConstants;
    std::vector<ResolvedShaderSubstitution> shaderSubstitutions;
    bool implicitBarrier = true;
};

// Runs a graph in SPIR-V. The positions of its constants are their ids.
struct DispatchDataGraphData {
    explicit DispatchDataGraphData(ShaderId graph) : graphShader(graph) {}

    ShaderId graphShader;
    std::string debugName;
    std::vector<TypedBinding> bindings;
    std::vector<GraphConstantResourceId> graphConstants;
    bool implicitBarrier = true;
};

enum class OpticalFlowGridSize : uint32_t { e1x1, e2x2, e4x4, e8x8, Invalid = UINT32_MAX };
enum class OpticalFlowPerformanceLevel : uint32_t { Unknown, Slow, Medium, Fast, Invalid = UINT32_MAX };

// Finds the motion between two images. `executionFlags` has Vulkan's bits.
struct DispatchOpticalFlowData {
    DispatchOpticalFlowData(TypedBinding search, TypedBinding reference, TypedBinding output)
        : searchImage(search), templateImage(reference), outputImage(output) {}

    std::string debugName;
    TypedBinding searchImage;
    TypedBinding templateImage;
    TypedBinding outputImage;
    std::optional<TypedBinding> hintMotionVectors;
    std::optional<TypedBinding> outputCost;
    uint32_t width = 0;
    uint32_t height = 0;
    OpticalFlowPerformanceLevel performanceLevel = OpticalFlowPerformanceLevel::Medium;
    uint32_t executionFlags = 0;
    OpticalFlowGridSize gridSize = OpticalFlowGridSize::e1x1;
    uint32_t meanFlowL1NormHint = 0;
    bool implicitBarrier = true;
};

struct PipelineBarrierData {
    std::vector<MemoryBarrierId> memoryBarriers{};
    std::vector<ImageBarrierId> imageBarriers{};
    std::vector<TensorBarrierId> tensorBarriers{};
    std::vector<BufferBarrierId> bufferBarriers{};
};

// Ends a frame, whose results these are.
struct FrameBoundaryData {
    std::vector<BufferId> buffers{};
    std::vector<ImageId> images{};
    std::vector<TensorId> tensors{};
};

} // namespace mlsdk::scenariorunner
