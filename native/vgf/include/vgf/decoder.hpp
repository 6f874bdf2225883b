// decoder.h for C++. `Create...Decoder` returns an owning pointer, which is empty if the section is damaged.
// `Create...DecoderInPlace` allocates nothing: give it `...DecoderSize()` bytes, aligned for a pointer.
#pragma once

#include "decoder.h"
#include "types.hpp"

#include <memory>
#include <new>
#include <optional>
#include <string_view>

namespace mlsdk::vgflib {

namespace detail {

// Holds a C decoder in its own bytes.
template <typename CDecoder> class Decoder {
  public:
    Decoder() = default;
    Decoder(const Decoder &) = delete;
    Decoder &operator=(const Decoder &) = delete;

    template <typename Create, typename... Arguments> bool open(Create create, Arguments... arguments) {
        return (decoder_ = create(arguments..., memory_)) != nullptr;
    }

  protected:
    // For the C calls that give their result through a last argument.
    template <typename Result, typename Call, typename... Arguments>
    Result get(Call call, Arguments... arguments) const {
        Result result{};
        call(decoder_, arguments..., &result);
        return result;
    }

    template <typename Result, typename Call> std::optional<Result> getOptional(Call call, uint32_t index) const {
        Result result{};
        return call(decoder_, index, &result) ? std::optional(result) : std::nullopt;
    }

    template <typename CSpan, typename Call> auto getView(Call call, uint32_t index) const {
        const auto [data, size] = get<CSpan>(call, index);
        return DataView(data, size);
    }

    CDecoder *decoder_ = nullptr;

  private:
    // The library keeps an address and a size here.
    void *memory_[2] = {};
};

template <typename T, typename... Arguments> std::unique_ptr<T> create(Arguments... arguments) {
    auto decoder = std::make_unique<T>();
    return decoder->open(arguments...) ? std::move(decoder) : nullptr;
}

template <typename T, typename... Arguments> T *createInPlace(void *memory, Arguments... arguments) {
    T *decoder = new (memory) T;
    return decoder->open(arguments...) ? decoder : nullptr;
}

inline std::string_view orEmpty(const char *text) { return text ? text : ""; }

} // namespace detail

class HeaderDecoder : public detail::Decoder<mlsdk_decoder_header_decoder> {
  public:
    bool IsValid() const { return mlsdk_decoder_is_header_valid(decoder_); }
    bool CheckVersion() const { return mlsdk_decoder_is_header_compatible(decoder_); }
    bool IsLatestVersion() const { return mlsdk_decoder_is_latest_version(decoder_); }

    FormatVersion GetVersion() const { return {GetMajor(), GetMinor(), GetPatch()}; }
    uint8_t GetMajor() const { return mlsdk_decoder_get_header_major(decoder_); }
    uint8_t GetMinor() const { return mlsdk_decoder_get_header_minor(decoder_); }
    uint8_t GetPatch() const { return mlsdk_decoder_get_header_patch(decoder_); }
    uint16_t GetEncoderVulkanHeadersVersion() const {
        return get<uint16_t>(mlsdk_decoder_get_encoder_vk_header_version);
    }

    uint64_t GetModuleTableOffset() const { return section(mlsdk_decoder_section_modules).offset; }
    uint64_t GetModuleTableSize() const { return section(mlsdk_decoder_section_modules).size; }
    uint64_t GetModelSequenceTableOffset() const { return section(mlsdk_decoder_section_model_sequence).offset; }
    uint64_t GetModelSequenceTableSize() const { return section(mlsdk_decoder_section_model_sequence).size; }
    uint64_t GetModelResourceTableOffset() const { return section(mlsdk_decoder_section_resources).offset; }
    uint64_t GetModelResourceTableSize() const { return section(mlsdk_decoder_section_resources).size; }
    uint64_t GetConstantsOffset() const { return section(mlsdk_decoder_section_constants).offset; }
    uint64_t GetConstantsSize() const { return section(mlsdk_decoder_section_constants).size; }

  private:
    mlsdk_decoder_vgf_section_info section(mlsdk_decoder_section name) const {
        return get<mlsdk_decoder_vgf_section_info>(mlsdk_decoder_get_header_section_info, name);
    }
};

inline size_t HeaderSize() { return mlsdk_decoder_header_size(); }
inline size_t HeaderDecoderSize() { return sizeof(HeaderDecoder); }
inline std::unique_ptr<HeaderDecoder> CreateHeaderDecoder(const void *data, uint64_t size, uint64_t fileSize) {
    return detail::create<HeaderDecoder>(mlsdk_decoder_create_header_decoder, data, size, fileSize);
}
inline HeaderDecoder *CreateHeaderDecoderInPlace(const void *data, uint64_t size, uint64_t fileSize, void *memory) {
    return detail::createInPlace<HeaderDecoder>(memory, mlsdk_decoder_create_header_decoder, data, size, fileSize);
}

class ModuleTableDecoder : public detail::Decoder<mlsdk_decoder_module_table_decoder> {
  public:
    size_t size() const { return mlsdk_decoder_get_module_table_num_entries(decoder_); }
    ModuleType getModuleType(uint32_t index) const {
        return static_cast<ModuleType>(mlsdk_decoder_get_module_type(decoder_, index));
    }
    std::string_view getModuleName(uint32_t index) const { return mlsdk_decoder_get_module_name(decoder_, index); }
    std::string_view getModuleEntryPoint(uint32_t index) const {
        return mlsdk_decoder_get_module_entry_point(decoder_, index);
    }

    bool isSPIRV(uint32_t index) const { return mlsdk_decoder_module_is_spirv(decoder_, index); }
    bool isGLSL(uint32_t index) const { return mlsdk_decoder_module_is_glsl(decoder_, index); }
    bool isHLSL(uint32_t index) const { return mlsdk_decoder_module_is_hlsl(decoder_, index); }
    bool hasSPIRVCode(uint32_t index) const { return mlsdk_decoder_module_has_spirv_code(decoder_, index); }
    bool hasGLSLCode(uint32_t index) const { return mlsdk_decoder_module_has_glsl_code(decoder_, index); }
    bool hasHLSLCode(uint32_t index) const { return mlsdk_decoder_module_has_hlsl_code(decoder_, index); }

    DataView<uint32_t> getSPIRVModuleCode(uint32_t index) const {
        return getView<mlsdk_decoder_spirv_code>(mlsdk_decoder_get_spirv_module_code, index);
    }
    std::string_view getGLSLModuleCode(uint32_t index) const {
        return detail::orEmpty(mlsdk_decoder_get_module_glsl_code(decoder_, index));
    }
    std::string_view getHLSLModuleCode(uint32_t index) const {
        return detail::orEmpty(mlsdk_decoder_get_module_hlsl_code(decoder_, index));
    }

    [[deprecated("now isSPIRV")]] bool hasSPIRV(uint32_t index) const { return isSPIRV(index); }
    [[deprecated("now getSPIRVModuleCode")]] DataView<uint32_t> getModuleCode(uint32_t index) const {
        return getSPIRVModuleCode(index);
    }
};

inline size_t ModuleTableDecoderSize() { return sizeof(ModuleTableDecoder); }
inline std::unique_ptr<ModuleTableDecoder> CreateModuleTableDecoder(const void *data, uint64_t size) {
    return detail::create<ModuleTableDecoder>(mlsdk_decoder_create_module_table_decoder, data, size);
}
inline ModuleTableDecoder *CreateModuleTableDecoderInPlace(const void *data, uint64_t size, void *memory) {
    return detail::createInPlace<ModuleTableDecoder>(memory, mlsdk_decoder_create_module_table_decoder, data, size);
}

using BindingSlotArrayHandle = mlsdk_decoder_binding_slots_handle;
using NameArrayHandle = mlsdk_decoder_names_handle;
using PushConstantRangeHandle = mlsdk_decoder_push_constant_ranges_handle;
using GraphConstantBindingArrayHandle = mlsdk_decoder_graph_constant_bindings_handle;

struct GraphConstantBinding {
    uint32_t graphConstantId, constantIndex;
};

class ModelSequenceTableDecoder : public detail::Decoder<mlsdk_decoder_model_sequence_decoder> {
  public:
    size_t modelSequenceTableSize() const { return mlsdk_decoder_get_model_sequence_table_size(decoder_); }
    ModuleType getSegmentType(uint32_t segment) const {
        return static_cast<ModuleType>(mlsdk_decoder_model_sequence_get_segment_type(decoder_, segment));
    }
    std::string_view getSegmentName(uint32_t segment) const {
        return mlsdk_decoder_model_sequence_get_segment_name(decoder_, segment);
    }
    uint32_t getSegmentModuleIndex(uint32_t segment) const {
        return mlsdk_decoder_model_sequence_get_segment_module_index(decoder_, segment);
    }
    DataView<uint32_t> getSegmentDispatchShape(uint32_t segment) const {
        return getView<mlsdk_decoder_constant_indexes>(scoria_vgf_get_segment_dispatch_span, segment);
    }

    size_t getSegmentDescriptorSetInfosSize(uint32_t segment) const {
        return mlsdk_decoder_model_sequence_get_segment_descriptorset_info_size(decoder_, segment);
    }
    uint32_t getSegmentDescriptorSetIndex(uint32_t segment, uint32_t position) const {
        return mlsdk_decoder_model_sequence_get_segment_descriptorset_index(decoder_, segment, position);
    }

    BindingSlotArrayHandle getDescriptorBindingSlotsHandle(uint32_t segment, uint32_t position) const {
        return mlsdk_decoder_model_sequence_get_segment_descriptor_binding_slot(decoder_, segment, position);
    }
    BindingSlotArrayHandle getSegmentInputBindingSlotsHandle(uint32_t segment) const {
        return mlsdk_decoder_model_sequence_get_segment_input_binding_slot(decoder_, segment);
    }
    BindingSlotArrayHandle getSegmentOutputBindingSlotsHandle(uint32_t segment) const {
        return mlsdk_decoder_model_sequence_get_segment_output_binding_slot(decoder_, segment);
    }
    BindingSlotArrayHandle getModelSequenceInputBindingSlotsHandle() const {
        return mlsdk_decoder_model_sequence_get_input_binding_slot(decoder_);
    }
    BindingSlotArrayHandle getModelSequenceOutputBindingSlotsHandle() const {
        return mlsdk_decoder_model_sequence_get_output_binding_slot(decoder_);
    }
    size_t getBindingsSize(BindingSlotArrayHandle slots) const {
        return mlsdk_decoder_binding_slot_size(decoder_, slots);
    }
    uint32_t getBindingSlotBinding(BindingSlotArrayHandle slots, uint32_t index) const {
        return mlsdk_decoder_binding_slot_binding_id(decoder_, slots, index);
    }
    uint32_t getBindingSlotMrtIndex(BindingSlotArrayHandle slots, uint32_t index) const {
        return mlsdk_decoder_binding_slot_mrt_index(decoder_, slots, index);
    }

    NameArrayHandle getModelSequenceInputNamesHandle() const {
        return mlsdk_decoder_model_sequence_get_input_names(decoder_);
    }
    NameArrayHandle getModelSequenceOutputNamesHandle() const {
        return mlsdk_decoder_model_sequence_get_output_names(decoder_);
    }
    size_t getNamesSize(NameArrayHandle names) const {
        return mlsdk_decoder_model_sequence_get_names_size(decoder_, names);
    }
    std::string_view getName(NameArrayHandle names, uint32_t index) const {
        return mlsdk_decoder_model_sequence_get_name(decoder_, names, index);
    }

    PushConstantRangeHandle getSegmentPushConstRange(uint32_t segment) const {
        return mlsdk_decoder_model_sequence_get_segment_push_constant_range(decoder_, segment);
    }
    size_t getPushConstRangesSize(PushConstantRangeHandle ranges) const {
        return mlsdk_decoder_get_push_constant_ranges_size(decoder_, ranges);
    }
    uint32_t getPushConstRangeStageFlags(PushConstantRangeHandle ranges, uint32_t index) const {
        return mlsdk_decoder_get_push_constant_range_stage_flags(decoder_, ranges, index);
    }
    uint32_t getPushConstRangeOffset(PushConstantRangeHandle ranges, uint32_t index) const {
        return mlsdk_decoder_get_push_constant_range_offset(decoder_, ranges, index);
    }
    uint32_t getPushConstRangeSize(PushConstantRangeHandle ranges, uint32_t index) const {
        return mlsdk_decoder_get_push_constant_range_size(decoder_, ranges, index);
    }

    GraphConstantBindingArrayHandle getSegmentConstantBindingsHandle(uint32_t segment) const {
        return mlsdk_decoder_model_sequence_get_segment_constant_bindings(decoder_, segment);
    }
    size_t getGraphConstantBindingsSize(GraphConstantBindingArrayHandle bindings) const {
        return mlsdk_decoder_graph_constant_binding_size(decoder_, bindings);
    }
    GraphConstantBinding getGraphConstantBinding(GraphConstantBindingArrayHandle bindings, uint32_t index) const {
        const auto [id, constant] =
            get<mlsdk_decoder_graph_constant_binding>(mlsdk_decoder_graph_constant_binding_get, bindings, index);
        return {id, constant};
    }
    DataView<uint32_t> getSegmentConstantIndexes(uint32_t segment) const {
        return getView<mlsdk_decoder_constant_indexes>(mlsdk_decoder_model_sequence_get_segment_constant_indexes,
                                                       segment);
    }
};

inline size_t ModelSequenceTableDecoderSize() { return sizeof(ModelSequenceTableDecoder); }
inline std::unique_ptr<ModelSequenceTableDecoder> CreateModelSequenceTableDecoder(const void *data, uint64_t size) {
    return detail::create<ModelSequenceTableDecoder>(mlsdk_decoder_create_model_sequence_decoder, data, size);
}
inline ModelSequenceTableDecoder *CreateModelSequenceTableDecoderInPlace(const void *data, uint64_t size,
                                                                         void *memory) {
    return detail::createInPlace<ModelSequenceTableDecoder>(memory, mlsdk_decoder_create_model_sequence_decoder, data,
                                                            size);
}

using SamplerConfigHandle = mlsdk_decoder_sampler_config_handle;

class ModelResourceTableDecoder : public detail::Decoder<mlsdk_decoder_model_resource_table_decoder> {
  public:
    size_t size() const { return mlsdk_decoder_get_model_resource_table_num_entries(decoder_); }
    ResourceCategory getCategory(uint32_t index) const {
        return static_cast<ResourceCategory>(mlsdk_decoder_model_resource_table_get_category(decoder_, index));
    }
    FormatType getVkFormat(uint32_t index) const { return mlsdk_decoder_get_vk_format(decoder_, index); }
    std::optional<DescriptorType> getDescriptorType(uint32_t index) const {
        return getOptional<DescriptorType>(mlsdk_decoder_get_vk_descriptor_type, index);
    }
    std::optional<AliasGroupId> getAliasGroupId(uint32_t index) const {
        return getOptional<AliasGroupId>(mlsdk_decoder_model_resource_table_get_alias_group_id, index);
    }
    DataView<int64_t> getTensorShape(uint32_t index) const {
        return getView<mlsdk_decoder_tensor_dimensions>(mlsdk_decoder_model_resource_table_get_tensor_shape, index);
    }
    DataView<int64_t> getTensorStride(uint32_t index) const {
        return getView<mlsdk_decoder_tensor_dimensions>(mlsdk_decoder_model_resource_table_get_tensor_strides, index);
    }

    SamplerConfigHandle getSamplerConfigHandle(uint32_t index) const {
        return mlsdk_decoder_model_resource_table_get_sampler_config_handle(decoder_, index);
    }
    uint32_t getSamplerConfigMinFilter(SamplerConfigHandle sampler) const {
        return mlsdk_decoder_model_resource_table_sampler_config_get_min_filter(decoder_, sampler);
    }
    uint32_t getSamplerConfigMagFilter(SamplerConfigHandle sampler) const {
        return mlsdk_decoder_model_resource_table_sampler_config_get_mag_filter(decoder_, sampler);
    }
    uint32_t getSamplerConfigAddressModeU(SamplerConfigHandle sampler) const {
        return mlsdk_decoder_model_resource_table_sampler_config_get_address_mode_u(decoder_, sampler);
    }
    uint32_t getSamplerConfigAddressModeV(SamplerConfigHandle sampler) const {
        return mlsdk_decoder_model_resource_table_sampler_config_get_address_mode_v(decoder_, sampler);
    }
    uint32_t getSamplerConfigBorderColor(SamplerConfigHandle sampler) const {
        return mlsdk_decoder_model_resource_table_sampler_config_get_border_color(decoder_, sampler);
    }
};

inline size_t ModelResourceTableDecoderSize() { return sizeof(ModelResourceTableDecoder); }
inline std::unique_ptr<ModelResourceTableDecoder> CreateModelResourceTableDecoder(const void *data, uint64_t size) {
    return detail::create<ModelResourceTableDecoder>(mlsdk_decoder_create_model_resource_table_decoder, data, size);
}
inline ModelResourceTableDecoder *CreateModelResourceTableDecoderInPlace(const void *data, uint64_t size,
                                                                         void *memory) {
    return detail::createInPlace<ModelResourceTableDecoder>(memory, mlsdk_decoder_create_model_resource_table_decoder,
                                                            data, size);
}

class ConstantDecoder : public detail::Decoder<mlsdk_decoder_constant_table_decoder> {
  public:
    size_t size() const { return mlsdk_decoder_get_constant_table_num_entries(decoder_); }
    DataView<uint8_t> getConstant(uint32_t index) const {
        return getView<mlsdk_decoder_constant_data>(mlsdk_decoder_constant_table_get_data, index);
    }
    uint32_t getConstantMrtIndex(uint32_t index) const {
        return mlsdk_decoder_constant_table_get_mrt_index(decoder_, index);
    }
    bool isSparseConstant(uint32_t index) const { return mlsdk_decoder_constant_table_is_sparse(decoder_, index); }
    int64_t getConstantSparsityDimension(uint32_t index) const {
        return mlsdk_decoder_constant_table_get_sparsity_dimension(decoder_, index);
    }
};

inline size_t ConstantDecoderSize() { return sizeof(ConstantDecoder); }
inline std::unique_ptr<ConstantDecoder> CreateConstantDecoder(const void *data, uint64_t size) {
    return detail::create<ConstantDecoder>(mlsdk_decoder_create_constant_table_decoder, data, size);
}
inline ConstantDecoder *CreateConstantDecoderInPlace(const void *data, uint64_t size, void *memory) {
    return detail::createInPlace<ConstantDecoder>(memory, mlsdk_decoder_create_constant_table_decoder, data, size);
}

} // namespace mlsdk::vgflib
