/*
 * Reads a VGF in place: nothing is copied and nothing is allocated.
 *
 * The header decoder locates four sections, and each section has a decoder of its own. A decoder lives in
 * `..._mem_reqs()` bytes of your memory, of any alignment, and is never destroyed. Its section must start at a multiple
 * of 4, and outlive it and every pointer, string and handle that it returns. Threads may share a decoder.
 *
 * `..._create_...` checks the whole section, and returns null if it is damaged. An index out of range, or a handle from
 * another section, gives zero, an empty string or an empty span. Both are reported: see logging.h. An index that one
 * section holds into another is checked when you use it.
 */
#ifndef SCORIA_VGF_DECODER_H
#define SCORIA_VGF_DECODER_H

#include "api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef uint16_t mlsdk_vk_header_version;
typedef int32_t mlsdk_vk_descriptor_type;
typedef int32_t mlsdk_vk_format;
typedef uint32_t mlsdk_alias_group_id;

/* ---- Header ---- */

typedef struct mlsdk_decoder_header_decoder_s *mlsdk_decoder_header_decoder;

typedef struct {
    uint8_t major, minor, patch;
} mlsdk_decoder_vgf_version;

typedef enum {
    mlsdk_decoder_section_modules,
    mlsdk_decoder_section_model_sequence,
    mlsdk_decoder_section_resources,
    mlsdk_decoder_section_constants
} mlsdk_decoder_section;

/* In bytes, from the start of the file. */
typedef struct {
    uint64_t offset, size;
} mlsdk_decoder_vgf_section_info;

/* The newest format that this library reads, which is also the one that it writes. */
MLSDKAPI void mlsdk_decoder_get_version(mlsdk_decoder_vgf_version *version);
MLSDKAPI size_t mlsdk_decoder_header_size(void);

MLSDKAPI size_t mlsdk_decoder_header_decoder_mem_reqs(void);
/* `size` is mlsdk_decoder_header_size(). Every section must lie within `file_size`. */
MLSDKAPI mlsdk_decoder_header_decoder *mlsdk_decoder_create_header_decoder(const void *data, uint64_t size,
                                                                           uint64_t file_size, void *memory);
MLSDKAPI bool mlsdk_decoder_is_header_valid(const mlsdk_decoder_header_decoder *header);
MLSDKAPI bool mlsdk_decoder_is_header_compatible(const mlsdk_decoder_header_decoder *header);
MLSDKAPI bool mlsdk_decoder_is_latest_version(const mlsdk_decoder_header_decoder *header);
MLSDKAPI void mlsdk_decoder_get_header_version(const mlsdk_decoder_header_decoder *header,
                                               mlsdk_decoder_vgf_version *version);
MLSDKAPI uint8_t mlsdk_decoder_get_header_major(const mlsdk_decoder_header_decoder *header);
MLSDKAPI uint8_t mlsdk_decoder_get_header_minor(const mlsdk_decoder_header_decoder *header);
MLSDKAPI uint8_t mlsdk_decoder_get_header_patch(const mlsdk_decoder_header_decoder *header);
/* The VK_HEADER_VERSION of the program that wrote the file. */
MLSDKAPI void mlsdk_decoder_get_encoder_vk_header_version(const mlsdk_decoder_header_decoder *header,
                                                          mlsdk_vk_header_version *version);
MLSDKAPI void mlsdk_decoder_get_header_section_info(const mlsdk_decoder_header_decoder *header,
                                                    mlsdk_decoder_section section,
                                                    mlsdk_decoder_vgf_section_info *info);

/* ---- Modules ---- */

typedef struct mlsdk_decoder_module_table_decoder_s *mlsdk_decoder_module_table_decoder;

typedef enum { mlsdk_decoder_module_type_compute, mlsdk_decoder_module_type_graph } mlsdk_decoder_module_type;

typedef struct {
    const uint32_t *code;
    size_t words;
} mlsdk_decoder_spirv_code;

MLSDKAPI size_t mlsdk_decoder_module_table_decoder_mem_reqs(void);
MLSDKAPI mlsdk_decoder_module_table_decoder *mlsdk_decoder_create_module_table_decoder(const void *data, uint64_t size,
                                                                                       void *memory);
MLSDKAPI size_t mlsdk_decoder_get_module_table_num_entries(const mlsdk_decoder_module_table_decoder *modules);
MLSDKAPI mlsdk_decoder_module_type mlsdk_decoder_get_module_type(const mlsdk_decoder_module_table_decoder *modules,
                                                                 uint32_t index);
MLSDKAPI const char *mlsdk_decoder_get_module_name(const mlsdk_decoder_module_table_decoder *modules, uint32_t index);
MLSDKAPI const char *mlsdk_decoder_get_module_entry_point(const mlsdk_decoder_module_table_decoder *modules,
                                                          uint32_t index);

/* A module that is in a language but has no code is a placeholder, whose code the application supplies. */
MLSDKAPI bool mlsdk_decoder_module_is_spirv(const mlsdk_decoder_module_table_decoder *modules, uint32_t index);
MLSDKAPI bool mlsdk_decoder_module_is_glsl(const mlsdk_decoder_module_table_decoder *modules, uint32_t index);
MLSDKAPI bool mlsdk_decoder_module_is_hlsl(const mlsdk_decoder_module_table_decoder *modules, uint32_t index);
MLSDKAPI bool mlsdk_decoder_module_has_spirv_code(const mlsdk_decoder_module_table_decoder *modules, uint32_t index);
MLSDKAPI bool mlsdk_decoder_module_has_glsl_code(const mlsdk_decoder_module_table_decoder *modules, uint32_t index);
MLSDKAPI bool mlsdk_decoder_module_has_hlsl_code(const mlsdk_decoder_module_table_decoder *modules, uint32_t index);

/* Each gives null where the module has no code in that language. */
MLSDKAPI void mlsdk_decoder_get_spirv_module_code(const mlsdk_decoder_module_table_decoder *modules, uint32_t index,
                                                  mlsdk_decoder_spirv_code *code);
MLSDKAPI const char *mlsdk_decoder_get_module_glsl_code(const mlsdk_decoder_module_table_decoder *modules,
                                                        uint32_t index);
MLSDKAPI const char *mlsdk_decoder_get_module_hlsl_code(const mlsdk_decoder_module_table_decoder *modules,
                                                        uint32_t index);

MLSDK_DEPRECATED("now mlsdk_decoder_module_is_spirv")
MLSDKAPI bool mlsdk_decoder_module_has_spirv(const mlsdk_decoder_module_table_decoder *modules, uint32_t index);
MLSDK_DEPRECATED("now mlsdk_decoder_get_spirv_module_code")
MLSDKAPI void mlsdk_decoder_get_module_code(const mlsdk_decoder_module_table_decoder *modules, uint32_t index,
                                            mlsdk_decoder_spirv_code *code);

/* ---- Model sequence: the segments, in the order that they run ---- */

typedef struct mlsdk_decoder_model_sequence_decoder_s *mlsdk_decoder_model_sequence_decoder;
typedef struct mlsdk_decoder_push_constants_range_decoder_s *mlsdk_decoder_push_constants_range_decoder;

/* Each handle stands for a list. A null one is an empty list. */
typedef const struct mlsdk_decoder_binding_slots_handle_s *mlsdk_decoder_binding_slots_handle;
typedef const struct mlsdk_decoder_names_handle_s *mlsdk_decoder_names_handle;
typedef const struct mlsdk_decoder_push_constant_ranges_handle_s *mlsdk_decoder_push_constant_ranges_handle;
typedef const struct mlsdk_decoder_graph_constant_bindings_handle_s *mlsdk_decoder_graph_constant_bindings_handle;

/* A compute segment's workgroup counts. */
typedef struct {
    uint32_t data[3];
} mlsdk_decoder_dispatch_shape;

typedef struct {
    const uint32_t *data;
    size_t size;
} mlsdk_decoder_constant_indexes;

/* Says which constant supplies the OpGraphConstantARM of this id. */
typedef struct {
    uint32_t graph_constant_id, constant_table_index;
} mlsdk_decoder_graph_constant_binding;

MLSDKAPI size_t mlsdk_decoder_model_sequence_decoder_mem_reqs(void);
MLSDKAPI mlsdk_decoder_model_sequence_decoder *mlsdk_decoder_create_model_sequence_decoder(const void *data,
                                                                                           uint64_t size, void *memory);
MLSDKAPI size_t mlsdk_decoder_get_model_sequence_table_size(const mlsdk_decoder_model_sequence_decoder *sequence);
MLSDKAPI mlsdk_decoder_module_type
mlsdk_decoder_model_sequence_get_segment_type(const mlsdk_decoder_model_sequence_decoder *sequence, uint32_t segment);
MLSDKAPI const char *mlsdk_decoder_model_sequence_get_segment_name(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                                   uint32_t segment);
MLSDKAPI uint32_t mlsdk_decoder_model_sequence_get_segment_module_index(
    const mlsdk_decoder_model_sequence_decoder *sequence, uint32_t segment);
MLSDKAPI void
mlsdk_decoder_model_sequence_get_segment_dispatch_shape(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                        uint32_t segment, mlsdk_decoder_dispatch_shape *shape);
/* Only in Scoria. The same counts, left in the file. The span is empty where the file has none. */
MLSDKAPI void scoria_vgf_get_segment_dispatch_span(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                   uint32_t segment, mlsdk_decoder_constant_indexes *counts);

MLSDKAPI size_t mlsdk_decoder_model_sequence_get_segment_descriptorset_info_size(
    const mlsdk_decoder_model_sequence_decoder *sequence, uint32_t segment);
/* The set's number in the pipeline layout. Where the file gives none, that is `position`. */
MLSDKAPI uint32_t mlsdk_decoder_model_sequence_get_segment_descriptorset_index(
    const mlsdk_decoder_model_sequence_decoder *sequence, uint32_t segment, uint32_t position);

/* A binding slot pairs a binding number with an index into the model resource table (MRT). */
MLSDKAPI mlsdk_decoder_binding_slots_handle mlsdk_decoder_model_sequence_get_segment_descriptor_binding_slot(
    const mlsdk_decoder_model_sequence_decoder *sequence, uint32_t segment, uint32_t position);
MLSDKAPI mlsdk_decoder_binding_slots_handle mlsdk_decoder_model_sequence_get_segment_input_binding_slot(
    const mlsdk_decoder_model_sequence_decoder *sequence, uint32_t segment);
MLSDKAPI mlsdk_decoder_binding_slots_handle mlsdk_decoder_model_sequence_get_segment_output_binding_slot(
    const mlsdk_decoder_model_sequence_decoder *sequence, uint32_t segment);
MLSDKAPI mlsdk_decoder_binding_slots_handle
mlsdk_decoder_model_sequence_get_input_binding_slot(const mlsdk_decoder_model_sequence_decoder *sequence);
MLSDKAPI mlsdk_decoder_binding_slots_handle
mlsdk_decoder_model_sequence_get_output_binding_slot(const mlsdk_decoder_model_sequence_decoder *sequence);
MLSDKAPI size_t mlsdk_decoder_binding_slot_size(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                mlsdk_decoder_binding_slots_handle slots);
MLSDKAPI uint32_t mlsdk_decoder_binding_slot_binding_id(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                        mlsdk_decoder_binding_slots_handle slots, uint32_t index);
MLSDKAPI uint32_t mlsdk_decoder_binding_slot_mrt_index(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                       mlsdk_decoder_binding_slots_handle slots, uint32_t index);

/* A model need not name its inputs and outputs. */
MLSDKAPI mlsdk_decoder_names_handle
mlsdk_decoder_model_sequence_get_input_names(const mlsdk_decoder_model_sequence_decoder *sequence);
MLSDKAPI mlsdk_decoder_names_handle
mlsdk_decoder_model_sequence_get_output_names(const mlsdk_decoder_model_sequence_decoder *sequence);
MLSDKAPI size_t mlsdk_decoder_model_sequence_get_names_size(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                            mlsdk_decoder_names_handle names);
MLSDKAPI const char *mlsdk_decoder_model_sequence_get_name(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                           mlsdk_decoder_names_handle names, uint32_t index);

MLSDKAPI mlsdk_decoder_push_constant_ranges_handle mlsdk_decoder_model_sequence_get_segment_push_constant_range(
    const mlsdk_decoder_model_sequence_decoder *sequence, uint32_t segment);
MLSDKAPI size_t mlsdk_decoder_get_push_constant_ranges_size(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                            mlsdk_decoder_push_constant_ranges_handle ranges);
MLSDKAPI uint32_t
mlsdk_decoder_get_push_constant_range_stage_flags(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                  mlsdk_decoder_push_constant_ranges_handle ranges, uint32_t index);
MLSDKAPI uint32_t mlsdk_decoder_get_push_constant_range_offset(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                               mlsdk_decoder_push_constant_ranges_handle ranges,
                                                               uint32_t index);
MLSDKAPI uint32_t mlsdk_decoder_get_push_constant_range_size(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                             mlsdk_decoder_push_constant_ranges_handle ranges,
                                                             uint32_t index);

/* Bindings serve files of every version. The plain indexes lack the graph's ids, which from 0.5.0 on may differ. */
MLSDKAPI mlsdk_decoder_graph_constant_bindings_handle mlsdk_decoder_model_sequence_get_segment_constant_bindings(
    const mlsdk_decoder_model_sequence_decoder *sequence, uint32_t segment);
MLSDKAPI size_t mlsdk_decoder_graph_constant_binding_size(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                          mlsdk_decoder_graph_constant_bindings_handle bindings);
MLSDKAPI void mlsdk_decoder_graph_constant_binding_get(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                       mlsdk_decoder_graph_constant_bindings_handle bindings,
                                                       uint32_t index, mlsdk_decoder_graph_constant_binding *binding);
MLSDKAPI void
mlsdk_decoder_model_sequence_get_segment_constant_indexes(const mlsdk_decoder_model_sequence_decoder *sequence,
                                                          uint32_t segment, mlsdk_decoder_constant_indexes *indexes);

/* ---- Model resource table ---- */

typedef struct mlsdk_decoder_model_resource_table_decoder_s *mlsdk_decoder_model_resource_table_decoder;
typedef const struct mlsdk_decoder_sampler_config_handle_s *mlsdk_decoder_sampler_config_handle;

typedef enum {
    mlsdk_decoder_mrt_category_input,
    mlsdk_decoder_mrt_category_output,
    mlsdk_decoder_mrt_category_intermediate,
    mlsdk_decoder_mrt_category_constant
} mlsdk_decoder_mrt_category;

/* In files older than 0.4.3, `data` may be aligned to only 4 bytes. */
typedef struct {
    const int64_t *data;
    size_t size;
} mlsdk_decoder_tensor_dimensions;

MLSDKAPI mlsdk_vk_format mlsdk_vk_format_undefined(void);

MLSDKAPI size_t mlsdk_decoder_model_resource_table_decoder_mem_reqs(void);
MLSDKAPI mlsdk_decoder_model_resource_table_decoder *
mlsdk_decoder_create_model_resource_table_decoder(const void *data, uint64_t size, void *memory);
MLSDKAPI size_t
mlsdk_decoder_get_model_resource_table_num_entries(const mlsdk_decoder_model_resource_table_decoder *resources);
MLSDKAPI mlsdk_decoder_mrt_category mlsdk_decoder_model_resource_table_get_category(
    const mlsdk_decoder_model_resource_table_decoder *resources, uint32_t index);
MLSDKAPI mlsdk_vk_format mlsdk_decoder_get_vk_format(const mlsdk_decoder_model_resource_table_decoder *resources,
                                                     uint32_t index);

/* Each returns false, and writes nothing, where the resource has none. Resources of one alias group share memory. */
MLSDKAPI bool mlsdk_decoder_get_vk_descriptor_type(const mlsdk_decoder_model_resource_table_decoder *resources,
                                                   uint32_t index, mlsdk_vk_descriptor_type *type);
MLSDKAPI bool
mlsdk_decoder_model_resource_table_get_alias_group_id(const mlsdk_decoder_model_resource_table_decoder *resources,
                                                      uint32_t index, mlsdk_alias_group_id *group);

/* A dynamic extent is INT64_MIN. */
MLSDKAPI void
mlsdk_decoder_model_resource_table_get_tensor_shape(const mlsdk_decoder_model_resource_table_decoder *resources,
                                                    uint32_t index, mlsdk_decoder_tensor_dimensions *shape);
/* In bytes. A packed tensor has none. */
MLSDKAPI void
mlsdk_decoder_model_resource_table_get_tensor_strides(const mlsdk_decoder_model_resource_table_decoder *resources,
                                                      uint32_t index, mlsdk_decoder_tensor_dimensions *strides);

/* Null where the resource has no sampler. The values are VkFilter, VkSamplerAddressMode and VkBorderColor. */
MLSDKAPI mlsdk_decoder_sampler_config_handle mlsdk_decoder_model_resource_table_get_sampler_config_handle(
    const mlsdk_decoder_model_resource_table_decoder *resources, uint32_t index);
MLSDKAPI uint32_t mlsdk_decoder_model_resource_table_sampler_config_get_min_filter(
    const mlsdk_decoder_model_resource_table_decoder *resources, mlsdk_decoder_sampler_config_handle sampler);
MLSDKAPI uint32_t mlsdk_decoder_model_resource_table_sampler_config_get_mag_filter(
    const mlsdk_decoder_model_resource_table_decoder *resources, mlsdk_decoder_sampler_config_handle sampler);
MLSDKAPI uint32_t mlsdk_decoder_model_resource_table_sampler_config_get_address_mode_u(
    const mlsdk_decoder_model_resource_table_decoder *resources, mlsdk_decoder_sampler_config_handle sampler);
MLSDKAPI uint32_t mlsdk_decoder_model_resource_table_sampler_config_get_address_mode_v(
    const mlsdk_decoder_model_resource_table_decoder *resources, mlsdk_decoder_sampler_config_handle sampler);
MLSDKAPI uint32_t mlsdk_decoder_model_resource_table_sampler_config_get_border_color(
    const mlsdk_decoder_model_resource_table_decoder *resources, mlsdk_decoder_sampler_config_handle sampler);

/* ---- Constants ---- */

typedef struct mlsdk_decoder_constant_table_decoder_s *mlsdk_decoder_constant_table_decoder;

typedef struct {
    const uint8_t *data;
    size_t size;
} mlsdk_decoder_constant_data;

MLSDKAPI size_t mlsdk_decoder_constant_table_decoder_mem_reqs(void);
/* This touches the records only, so a mapped file's data is not paged in. */
MLSDKAPI mlsdk_decoder_constant_table_decoder *mlsdk_decoder_create_constant_table_decoder(const void *data,
                                                                                           uint64_t size, void *memory);
MLSDKAPI size_t mlsdk_decoder_get_constant_table_num_entries(const mlsdk_decoder_constant_table_decoder *constants);
MLSDKAPI void mlsdk_decoder_constant_table_get_data(const mlsdk_decoder_constant_table_decoder *constants,
                                                    uint32_t index, mlsdk_decoder_constant_data *data);
/* UINT32_MAX for an index out of range. */
MLSDKAPI uint32_t mlsdk_decoder_constant_table_get_mrt_index(const mlsdk_decoder_constant_table_decoder *constants,
                                                             uint32_t index);
/* A sparse constant is still stored in full. */
MLSDKAPI bool mlsdk_decoder_constant_table_is_sparse(const mlsdk_decoder_constant_table_decoder *constants,
                                                     uint32_t index);
/* -1 for a dense constant, and INT64_MIN for an index out of range. */
MLSDKAPI int64_t mlsdk_decoder_constant_table_get_sparsity_dimension(
    const mlsdk_decoder_constant_table_decoder *constants, uint32_t index);

#ifdef __cplusplus
}
#endif

#endif
