// encoder.h for C++. Nothing throws: after a wrong call, WriteTo returns false.
#pragma once

#include "encoder.h"
#include "types.hpp"

#include <array>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace mlsdk::vgflib {

using ModuleRef = mlsdk_encoder_module_ref;
using ResourceRef = mlsdk_encoder_resource_ref;
using ConstantRef = mlsdk_encoder_constant_ref;
using BindingSlotRef = mlsdk_encoder_binding_slot_ref;
using DescriptorSetInfoRef = mlsdk_encoder_descriptor_set_info_ref;
using PushConstRangeRef = mlsdk_encoder_push_const_range_ref;
using SegmentInfoRef = mlsdk_encoder_segment_info_ref;

struct GraphConstantBindingRef {
    GraphConstantBindingRef() = default;
    GraphConstantBindingRef(uint32_t id, ConstantRef supplier) : graphConstantId(id), constant(supplier) {}
    // For graphs in which a constant's id equals its reference.
    GraphConstantBindingRef(ConstantRef supplier) : GraphConstantBindingRef(supplier.reference, supplier) {}

    uint32_t graphConstantId = 0;
    ConstantRef constant{};
};

class Encoder {
  public:
    using Extents = std::vector<int64_t>;
    using Slots = std::vector<BindingSlotRef>;
    using Names = std::vector<std::string>;

    explicit Encoder(uint16_t vulkanVersion) : owner_(mlsdk_encoder_create(vulkanVersion), mlsdk_encoder_destroy) {}

    // For the calls of encoder.h.
    mlsdk_encoder *get() const { return owner_.get(); }

    ModuleRef AddModule(ModuleType type, const std::string &name, const std::string &entryPoint,
                        const std::vector<uint32_t> &words = {}) {
        return mlsdk_encoder_add_spirv_module(get(), static_cast<mlsdk_encoder_module_type>(type), name.c_str(),
                                              entryPoint.c_str(), words.data(), words.size());
    }
    ModuleRef AddModule(ModuleType type, const std::string &name, const std::string &entryPoint, ShaderType language,
                        const std::string &source = {}) {
        return mlsdk_encoder_add_source_module(get(), static_cast<mlsdk_encoder_module_type>(type), name.c_str(),
                                               entryPoint.c_str(), static_cast<mlsdk_encoder_shader_type>(language),
                                               source.c_str());
    }
    [[deprecated("now AddModule")]] ModuleRef AddPlaceholderModule(ModuleType type, const std::string &name,
                                                                   const std::string &entryPoint) {
        return AddModule(type, name, entryPoint);
    }

    ResourceRef AddInputResource(DescriptorType type, FormatType format, const Extents &shape, const Extents &strides,
                                 std::optional<AliasGroupId> group = std::nullopt) {
        return addResource(mlsdk_encoder_add_input_resource, type, format, shape, strides, group);
    }
    ResourceRef AddOutputResource(DescriptorType type, FormatType format, const Extents &shape, const Extents &strides,
                                  std::optional<AliasGroupId> group = std::nullopt) {
        return addResource(mlsdk_encoder_add_output_resource, type, format, shape, strides, group);
    }
    ResourceRef AddIntermediateResource(DescriptorType type, FormatType format, const Extents &shape,
                                        const Extents &strides, std::optional<AliasGroupId> group = std::nullopt) {
        return addResource(mlsdk_encoder_add_intermediate_resource, type, format, shape, strides, group);
    }
    ResourceRef AddConstantResource(FormatType format, const Extents &shape, const Extents &strides) {
        return mlsdk_encoder_add_constant_resource(get(), format, shape.data(), shape.size(), strides.data(),
                                                   strides.size());
    }
    void SetAliasGroup(ResourceRef resource, AliasGroupId group) {
        mlsdk_encoder_set_alias_group(get(), resource, group);
    }
    void AddSamplerConfig(ResourceRef resource, uint32_t minFilter, uint32_t magFilter, uint32_t addressModeU,
                          uint32_t addressModeV, uint32_t borderColor) {
        mlsdk_encoder_add_sampler_config(get(), resource, minFilter, magFilter, addressModeU, addressModeV,
                                         borderColor);
    }
    ConstantRef AddConstant(ResourceRef resource, const void *data, size_t size,
                            int64_t sparsityDimension = CONSTANT_NOT_SPARSE_DIMENSION) {
        return mlsdk_encoder_add_constant(get(), resource, data, size, sparsityDimension);
    }

    BindingSlotRef AddBindingSlot(uint32_t binding, ResourceRef resource) {
        return mlsdk_encoder_add_binding_slot(get(), binding, resource);
    }
    DescriptorSetInfoRef AddDescriptorSetInfo(const Slots &slots = {},
                                              uint32_t setIndex = MLSDK_ENCODER_DESCRIPTOR_SET_INDEX_UNSPECIFIED) {
        return mlsdk_encoder_add_descriptor_set_info(get(), slots.data(), slots.size(), setIndex);
    }
    PushConstRangeRef AddPushConstRange(uint32_t stageFlags, uint32_t offset, uint32_t size) {
        return mlsdk_encoder_add_push_const_range(get(), stageFlags, offset, size);
    }

    SegmentInfoRef AddSegmentInfo(ModuleRef module, const std::string &name,
                                  const std::vector<DescriptorSetInfoRef> &sets = {}, const Slots &inputs = {},
                                  const Slots &outputs = {}, const std::vector<GraphConstantBindingRef> &constants = {},
                                  const std::array<uint32_t, 3> &dispatchShape = {},
                                  const std::vector<PushConstRangeRef> &ranges = {}) {
        std::vector<mlsdk_encoder_graph_constant_binding_ref> bindings;
        for (const auto &[id, constant] : constants) bindings.push_back({id, constant});
        return mlsdk_encoder_add_segment_info_with_constant_bindings(
            get(), module, name.c_str(), sets.data(), sets.size(), inputs.data(), inputs.size(), outputs.data(),
            outputs.size(), bindings.data(), bindings.size(), dispatchShape.data(), ranges.data(), ranges.size());
    }
    // A template, so that a braced list of constants chooses the overload above.
    template <typename Allocator>
    SegmentInfoRef AddSegmentInfo(ModuleRef module, const std::string &name,
                                  const std::vector<DescriptorSetInfoRef> &sets, const Slots &inputs,
                                  const Slots &outputs, const std::vector<ConstantRef, Allocator> &constants,
                                  const std::array<uint32_t, 3> &dispatchShape = {},
                                  const std::vector<PushConstRangeRef> &ranges = {}) {
        const std::vector<GraphConstantBindingRef> bindings(constants.begin(), constants.end());
        return AddSegmentInfo(module, name, sets, inputs, outputs, bindings, dispatchShape, ranges);
    }

    void AddModelSequenceInputsOutputs(const Slots &inputs = {}, const Names &inputNames = {},
                                       const Slots &outputs = {}, const Names &outputNames = {}) {
        mlsdk_encoder_add_model_sequence_inputs_outputs(
            get(), inputs.data(), inputs.size(), pointers(inputNames).data(), inputNames.size(), outputs.data(),
            outputs.size(), pointers(outputNames).data(), outputNames.size());
    }

    void Finish() { mlsdk_encoder_finish(get()); }

    bool WriteTo(std::ostream &output) {
        // An exception must not pass through the library, so a stream that would throw does so afterwards.
        const auto exceptions = output.exceptions();
        output.exceptions(std::ios::goodbit);
        const auto write = [](void *stream, const void *data, size_t size) {
            return static_cast<std::ostream *>(stream)
                ->write(static_cast<const char *>(data), static_cast<std::streamsize>(size))
                .good();
        };
        const bool written = scoria_vgf_encoder_write(get(), write, &output) && output.flush().good();
        output.exceptions(exceptions);
        return written;
    }

  private:
    template <typename Add>
    ResourceRef addResource(Add add, DescriptorType type, FormatType format, const Extents &shape,
                            const Extents &strides, std::optional<AliasGroupId> group) {
        const ResourceRef resource =
            add(get(), type, format, shape.data(), shape.size(), strides.data(), strides.size());
        if (group) SetAliasGroup(resource, *group);
        return resource;
    }

    static std::vector<const char *> pointers(const Names &names) {
        std::vector<const char *> result;
        for (const auto &name : names) result.push_back(name.c_str());
        return result;
    }

    std::unique_ptr<mlsdk_encoder, void (*)(mlsdk_encoder *)> owner_;
};

inline std::unique_ptr<Encoder> CreateEncoder(uint16_t vulkanVersion) {
    return std::make_unique<Encoder>(vulkanVersion);
}

} // namespace mlsdk::vgflib
