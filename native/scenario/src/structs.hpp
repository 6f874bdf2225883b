// The structures as the server reads them, which src/cli/server/arm-structs.ts defines.
#pragma once

#include "json.hpp"

#include <scenario_runner/scenario_builder.hpp>

#include <cstring>

namespace mlsdk::scenariorunner {

using scoria::Json;

inline const char *kindOf(BufferId) { return "buffer"; }
inline const char *kindOf(ImageId) { return "image"; }
inline const char *kindOf(TensorId) { return "tensor"; }
inline const char *kindOf(ShaderId) { return "shader"; }
inline const char *kindOf(RawDataId) { return "raw_data"; }
inline const char *kindOf(VgfId) { return "graph"; }
inline const char *kindOf(GraphConstantResourceId) { return "graph_constant"; }
inline const char *kindOf(MemoryGroupId) { return "memory_group"; }
inline const char *kindOf(ImageBarrierId) { return "image_barrier"; }
inline const char *kindOf(BufferBarrierId) { return "buffer_barrier"; }
inline const char *kindOf(TensorBarrierId) { return "tensor_barrier"; }
inline const char *kindOf(MemoryBarrierId) { return "memory_barrier"; }

template <typename Tag> Json toJson(ResourceId<Tag> id) {
    return Json::object({{"kind", kindOf(id)}, {"value", id.value()}});
}

inline Json toJson(const BufferInfo &it) {
    return Json::object({{"debug_name", it.debugName}, {"size", it.size}, {"memory_offset", it.memoryOffset}});
}

inline Json toJson(const TensorInfo &it) {
    return Json::object({{"debug_name", it.debugName},
                         {"shape", it.shape},
                         {"format", it.format},
                         {"tiling", it.tiling},
                         {"memory_offset", it.memoryOffset}});
}

inline Json toJson(const SamplerSettings &it) {
    return Json::object({{"min_filter", it.minFilter},
                         {"mag_filter", it.magFilter},
                         {"mip_filter", it.mipFilter},
                         {"address_mode_u", it.addressModeU},
                         {"address_mode_v", it.addressModeV},
                         {"border_color", it.borderColor},
                         {"custom_border_color", it.customBorderColor}});
}

inline Json toJson(const ImageInfo &it) {
    return Json::object({{"debug_name", it.debugName},
                         {"shape", it.shape},
                         {"format", it.format},
                         {"target_format", it.targetFormat},
                         {"sampler_settings", it.samplerSettings},
                         {"mips", it.mips},
                         {"is_sampled", it.isSampled},
                         {"is_storage", it.isStorage},
                         {"is_color_attachment", it.isColorAttachment},
                         {"tiling", it.tiling},
                         {"memory_offset", it.memoryOffset}});
}

inline Json toJson(const RawDataInfo &it) {
    return Json::object({{"debug_name", it.debugName}, {"src", std::filesystem::path(it.src)}});
}

inline Json toJson(const GraphConstantInfo &it) {
    return Json::object(
        {{"debug_name", it.debugName}, {"format", it.format}, {"dims", it.dims}, {"data", Json::bytes()}});
}

inline Json toJson(const SpecializationConstant &it) {
    uint32_t bits = 0;
    std::memcpy(&bits, &it.value, sizeof bits);
    return Json::object({{"id", it.id}, {"bits", bits}});
}

inline Json toJson(const SpecializationConstantMap &it) {
    return Json::object({{"shader_target", it.shaderTarget}, {"specialization_constants", it.specializationConstants}});
}

inline Json toJson(const ShaderInfo &it) {
    return Json::object({{"debug_name", it.debugName},
                         {"entry", it.entry},
                         {"push_constants_size", it.pushConstantsSize},
                         {"specialization_constants", it.specializationConstants},
                         {"src", Json::bytes()},
                         {"stage", it.stage}});
}

inline Json toJson(const VgfInfo &it) {
    return Json::object({{"debug_name", it.debugName},
                         {"src", Json::bytes()},
                         {"push_constants_size", it.pushConstantsSize},
                         {"specialization_constant_maps", it.specializationConstantMaps}});
}

inline Json toJson(const SubresourceRange &it) {
    return Json::object({{"base_mip_level", it.baseMipLevel},
                         {"level_count", it.levelCount},
                         {"base_array_layer", it.baseArrayLayer},
                         {"layer_count", it.layerCount}});
}

inline Json barrierJson(const BaseBarrierInfo &it, Json::Members members) {
    members.insert(members.end(), {{"debug_name", it.debugName},
                                   {"src_access", it.srcAccess},
                                   {"dst_access", it.dstAccess},
                                   {"src_stages", it.srcStages},
                                   {"dst_stages", it.dstStages}});
    return Json::object(members);
}

inline Json toJson(const MemoryBarrierInfo &it) { return barrierJson(it, {}); }

inline Json toJson(const BufferBarrierInfo &it) {
    return barrierJson(it, {{"buffer", it.buffer}, {"offset", it.offset}, {"size", it.size}});
}

inline Json toJson(const TensorBarrierInfo &it) { return barrierJson(it, {{"tensor", it.tensor}}); }

inline Json toJson(const ImageBarrierInfo &it) {
    return barrierJson(
        it, {{"image", it.image}, {"old_layout", it.oldLayout}, {"new_layout", it.newLayout}, {"range", it.range}});
}

inline Json toJson(const TypedBinding &it) {
    return Json::object({{"set", it.set}, {"binding", it.id}, {"resource", it.resource}, {"lod", it.lod}});
}

inline Json toJson(const ComputeDispatch &it) {
    return Json::object({{"group_count_x", it.gwcx},
                         {"group_count_y", it.gwcy},
                         {"group_count_z", it.gwcz},
                         {"profile_name", it.profileName}});
}

inline Json toJson(const DispatchComputeData &it) {
    return Json::object({{"debug_name", it.debugName},
                         {"implicit_barrier", it.implicitBarrier},
                         {"bindings", it.bindings},
                         {"shader", it.shader},
                         {"compute_dispatch", it.computeDispatch},
                         {"push_data", it.pushData}});
}

inline Json toJson(const DispatchFragmentData::Attachment &it) {
    return Json::object({{"resource", it.resource}, {"lod", it.lod}});
}

inline Json extentJson(const std::optional<vk::Extent2D> &it) {
    return it ? Json::object({{"width", it->width}, {"height", it->height}}) : Json();
}

inline Json toJson(const DispatchFragmentData &it) {
    return Json::object({{"debug_name", it.debugName},
                         {"implicit_barrier", it.implicitBarrier},
                         {"bindings", it.bindings},
                         {"vertex_shader", it.vertexShader},
                         {"fragment_shader", it.fragmentShader},
                         {"color_attachments", it.colorAttachments},
                         {"render_extent", extentJson(it.renderExtent)},
                         {"push_data", it.pushData}});
}

inline Json toJson(const ResolvedPushConstantMap &it) {
    return Json::object({{"push_data", it.pushData}, {"shader_target", it.shaderTarget}});
}

inline Json toJson(const ResolvedShaderSubstitution &it) {
    return Json::object({{"shader", it.shader}, {"target", it.target}});
}

inline Json toJson(const DispatchVgfData &it) {
    return Json::object({{"debug_name", it.debugName},
                         {"implicit_barrier", it.implicitBarrier},
                         {"bindings", it.bindings},
                         {"vgf", it.vgf},
                         {"push_constants", it.pushConstants},
                         {"shader_substitutions", it.shaderSubstitutions}});
}

inline Json toJson(const DispatchDataGraphData &it) {
    return Json::object({{"debug_name", it.debugName},
                         {"implicit_barrier", it.implicitBarrier},
                         {"bindings", it.bindings},
                         {"graph_shader", it.graphShader},
                         {"graph_constants", it.graphConstants}});
}

inline Json toJson(const DispatchOpticalFlowData &it) {
    return Json::object({{"debug_name", it.debugName},
                         {"implicit_barrier", it.implicitBarrier},
                         {"search_image", it.searchImage},
                         {"template_image", it.templateImage},
                         {"output_image", it.outputImage},
                         {"hint_motion_vectors", it.hintMotionVectors},
                         {"output_cost", it.outputCost},
                         {"width", it.width},
                         {"height", it.height},
                         {"performance_level", it.performanceLevel},
                         {"execution_flags", it.executionFlags},
                         {"grid_size", it.gridSize},
                         {"mean_flow_l1_norm_hint", it.meanFlowL1NormHint}});
}

inline Json toJson(const PipelineBarrierData &it) {
    return Json::object({{"memory_barriers", it.memoryBarriers},
                         {"image_barriers", it.imageBarriers},
                         {"tensor_barriers", it.tensorBarriers},
                         {"buffer_barriers", it.bufferBarriers}});
}

inline Json toJson(const FrameBoundaryData &it) {
    return Json::object({{"buffers", it.buffers}, {"images", it.images}, {"tensors", it.tensors}});
}

inline Json toJson(const ScenarioOptions &it) {
    return Json::object({{"enable_pipeline_caching", it.enablePipelineCaching},
                         {"clear_pipeline_cache", it.clearPipelineCache},
                         {"fail_on_pipeline_cache_miss", it.failOnPipelineCacheMiss},
                         {"enable_gpu_debug_markers", it.enableGPUDebugMarkers},
                         {"capture_frame", it.captureFrame},
                         {"enable_robustness_features", it.enableRobustnessFeatures},
                         {"pipeline_cache_path", it.pipelineCachePath},
                         {"neural_debug_database_dump_dir", it.neuralDebugDatabaseDumpDir},
                         {"neural_statistics_dump_dir", it.neuralStatisticsDumpDir},
                         {"graph_profiling_dump_dir", it.graphProfilingDumpDir},
                         {"session_rams_dump_dir", it.sessionRAMsDumpDir},
                         {"perf_counters_path", it.perfCountersPath},
                         {"profiling_path", it.profilingPath},
                         {"disabled_extensions", it.disabledExtensions},
                         {"neural_statistics_mode", it.neuralStatisticsMode}});
}

} // namespace mlsdk::scenariorunner
