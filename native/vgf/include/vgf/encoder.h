/*
 * Writes a VGF: create an encoder, add entries, finish it, write it, destroy it.
 *
 * Each adder copies what it is given, and returns a reference for later calls on the same encoder. Strings are UTF-8.
 * A list may be null when its count is 0. One thread at a time may use an encoder.
 *
 * A wrong call is reported (see logging.h) and returns the reference UINT32_MAX, and writing then fails.
 * So it is enough to check the result of the write.
 */
#ifndef SCORIA_VGF_ENCODER_H
#define SCORIA_VGF_ENCODER_H

#include "api.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MLSDK_ENCODER_CONSTANT_NOT_SPARSE_DIMENSION (INT64_C(-1))
/* Makes a descriptor set's number its position in the segment. */
#define MLSDK_ENCODER_DESCRIPTOR_SET_INDEX_UNSPECIFIED UINT32_MAX

typedef struct mlsdk_encoder_s mlsdk_encoder;

typedef uint16_t mlsdk_encoder_vk_header_version;
typedef int32_t mlsdk_encoder_vk_descriptor_type;
typedef int32_t mlsdk_encoder_vk_format;
typedef uint32_t mlsdk_encoder_alias_group_id;

typedef enum { mlsdk_encoder_module_type_compute, mlsdk_encoder_module_type_graph } mlsdk_encoder_module_type;
typedef enum { mlsdk_encoder_shader_type_glsl, mlsdk_encoder_shader_type_hlsl } mlsdk_encoder_shader_type;

/* The references of modules, resources, constants and segments are also their indices in the file. */
/* clang-format off */
typedef struct { uint32_t reference; } mlsdk_encoder_module_ref;
typedef struct { uint32_t reference; } mlsdk_encoder_resource_ref;
typedef struct { uint32_t reference; } mlsdk_encoder_constant_ref;
typedef struct { uint32_t reference; } mlsdk_encoder_binding_slot_ref;
typedef struct { uint32_t reference; } mlsdk_encoder_descriptor_set_info_ref;
typedef struct { uint32_t reference; } mlsdk_encoder_push_const_range_ref;
typedef struct { uint32_t reference; } mlsdk_encoder_segment_info_ref;
/* clang-format on */

/* Says which constant supplies the OpGraphConstantARM of this id. */
typedef struct {
    uint32_t graph_constant_id;
    mlsdk_encoder_constant_ref constant;
} mlsdk_encoder_graph_constant_binding_ref;

/* Pass VK_HEADER_VERSION. */
MLSDKAPI mlsdk_encoder *mlsdk_encoder_create(mlsdk_encoder_vk_header_version vulkan_version);
MLSDKAPI void mlsdk_encoder_destroy(mlsdk_encoder *encoder);

/* ---- Modules. One without code is a placeholder, whose code the application supplies. ---- */

MLSDKAPI mlsdk_encoder_module_ref mlsdk_encoder_add_spirv_module(mlsdk_encoder *encoder, mlsdk_encoder_module_type type,
                                                                 const char *name, const char *entry_point,
                                                                 const uint32_t *words, size_t word_count);
MLSDKAPI mlsdk_encoder_module_ref mlsdk_encoder_add_source_module(mlsdk_encoder *encoder,
                                                                  mlsdk_encoder_module_type type, const char *name,
                                                                  const char *entry_point,
                                                                  mlsdk_encoder_shader_type language,
                                                                  const char *source);

/* ---- Resources. A dynamic extent is INT64_MIN. Strides are in bytes, and a packed tensor has none. ---- */

MLSDKAPI mlsdk_encoder_resource_ref mlsdk_encoder_add_input_resource(mlsdk_encoder *encoder,
                                                                     mlsdk_encoder_vk_descriptor_type descriptor_type,
                                                                     mlsdk_encoder_vk_format format,
                                                                     const int64_t *shape, size_t rank,
                                                                     const int64_t *strides, size_t stride_count);
MLSDKAPI mlsdk_encoder_resource_ref mlsdk_encoder_add_output_resource(mlsdk_encoder *encoder,
                                                                      mlsdk_encoder_vk_descriptor_type descriptor_type,
                                                                      mlsdk_encoder_vk_format format,
                                                                      const int64_t *shape, size_t rank,
                                                                      const int64_t *strides, size_t stride_count);
MLSDKAPI mlsdk_encoder_resource_ref mlsdk_encoder_add_intermediate_resource(
    mlsdk_encoder *encoder, mlsdk_encoder_vk_descriptor_type descriptor_type, mlsdk_encoder_vk_format format,
    const int64_t *shape, size_t rank, const int64_t *strides, size_t stride_count);
MLSDKAPI mlsdk_encoder_resource_ref mlsdk_encoder_add_constant_resource(mlsdk_encoder *encoder,
                                                                        mlsdk_encoder_vk_format format,
                                                                        const int64_t *shape, size_t rank,
                                                                        const int64_t *strides, size_t stride_count);

/* Resources of one alias group share memory. A resource joins one group at most, and a constant none. */
MLSDKAPI void mlsdk_encoder_set_alias_group(mlsdk_encoder *encoder, mlsdk_encoder_resource_ref resource,
                                            mlsdk_encoder_alias_group_id group);
MLSDKAPI mlsdk_encoder_resource_ref mlsdk_encoder_add_input_resource_with_alias_group(
    mlsdk_encoder *encoder, mlsdk_encoder_vk_descriptor_type descriptor_type, mlsdk_encoder_vk_format format,
    const int64_t *shape, size_t rank, const int64_t *strides, size_t stride_count, mlsdk_encoder_alias_group_id group);
MLSDKAPI mlsdk_encoder_resource_ref mlsdk_encoder_add_output_resource_with_alias_group(
    mlsdk_encoder *encoder, mlsdk_encoder_vk_descriptor_type descriptor_type, mlsdk_encoder_vk_format format,
    const int64_t *shape, size_t rank, const int64_t *strides, size_t stride_count, mlsdk_encoder_alias_group_id group);
MLSDKAPI mlsdk_encoder_resource_ref mlsdk_encoder_add_intermediate_resource_with_alias_group(
    mlsdk_encoder *encoder, mlsdk_encoder_vk_descriptor_type descriptor_type, mlsdk_encoder_vk_format format,
    const int64_t *shape, size_t rank, const int64_t *strides, size_t stride_count, mlsdk_encoder_alias_group_id group);

/* The values are VkFilter, VkSamplerAddressMode and VkBorderColor. */
MLSDKAPI void mlsdk_encoder_add_sampler_config(mlsdk_encoder *encoder, mlsdk_encoder_resource_ref resource,
                                               uint32_t min_filter, uint32_t mag_filter, uint32_t address_mode_u,
                                               uint32_t address_mode_v, uint32_t border_color);

MLSDKAPI mlsdk_encoder_constant_ref mlsdk_encoder_add_constant(mlsdk_encoder *encoder,
                                                               mlsdk_encoder_resource_ref resource, const void *data,
                                                               size_t size, int64_t sparsity_dimension);

/* ---- Segments, which run in the order that they are added ---- */

MLSDKAPI mlsdk_encoder_binding_slot_ref mlsdk_encoder_add_binding_slot(mlsdk_encoder *encoder, uint32_t binding,
                                                                       mlsdk_encoder_resource_ref resource);
MLSDKAPI mlsdk_encoder_descriptor_set_info_ref mlsdk_encoder_add_descriptor_set_info(
    mlsdk_encoder *encoder, const mlsdk_encoder_binding_slot_ref *slots, size_t slot_count, uint32_t set_index);
MLSDKAPI mlsdk_encoder_push_const_range_ref mlsdk_encoder_add_push_const_range(mlsdk_encoder *encoder,
                                                                               uint32_t stage_flags, uint32_t offset,
                                                                               uint32_t size);

/* A null `dispatch_shape` is three zeros. */
MLSDKAPI mlsdk_encoder_segment_info_ref mlsdk_encoder_add_segment_info_with_constant_bindings(
    mlsdk_encoder *encoder, mlsdk_encoder_module_ref module, const char *name,
    const mlsdk_encoder_descriptor_set_info_ref *sets, size_t set_count, const mlsdk_encoder_binding_slot_ref *inputs,
    size_t input_count, const mlsdk_encoder_binding_slot_ref *outputs, size_t output_count,
    const mlsdk_encoder_graph_constant_binding_ref *constants, size_t constant_count, const uint32_t dispatch_shape[3],
    const mlsdk_encoder_push_const_range_ref *ranges, size_t range_count);
/* For graphs in which each constant's id equals its reference. */
MLSDKAPI mlsdk_encoder_segment_info_ref mlsdk_encoder_add_segment_info(
    mlsdk_encoder *encoder, mlsdk_encoder_module_ref module, const char *name,
    const mlsdk_encoder_descriptor_set_info_ref *sets, size_t set_count, const mlsdk_encoder_binding_slot_ref *inputs,
    size_t input_count, const mlsdk_encoder_binding_slot_ref *outputs, size_t output_count,
    const mlsdk_encoder_constant_ref *constants, size_t constant_count, const uint32_t dispatch_shape[3],
    const mlsdk_encoder_push_const_range_ref *ranges, size_t range_count);

/* Appends to the whole model's inputs and outputs. Names are optional. */
MLSDKAPI void
mlsdk_encoder_add_model_sequence_inputs_outputs(mlsdk_encoder *encoder, const mlsdk_encoder_binding_slot_ref *inputs,
                                                size_t input_count, const char **input_names, size_t input_name_count,
                                                const mlsdk_encoder_binding_slot_ref *outputs, size_t output_count,
                                                const char **output_names, size_t output_name_count);

/* ---- Output. A finished encoder takes no more entries, and may be written any number of times. ---- */

MLSDKAPI void mlsdk_encoder_finish(mlsdk_encoder *encoder);

/* Replaces the file in one step. On failure, what was there stays. */
MLSDKAPI bool mlsdk_encoder_write_to_file(mlsdk_encoder *encoder, const char *path);

/* Only in Scoria. Hands the file to `callback` piece by piece, and stops when that returns false. */
typedef bool (*scoria_vgf_write_callback)(void *context, const void *data, size_t size);
MLSDKAPI bool scoria_vgf_encoder_write(mlsdk_encoder *encoder, scoria_vgf_write_callback callback, void *context);

#ifdef __cplusplus
}
#endif

#endif
