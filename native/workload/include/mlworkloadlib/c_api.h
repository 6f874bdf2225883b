/*
 * All that libmlworkloadlib exports. The C++ classes are inline wrappers over it, so one binary serves every compiler
 * and C++ runtime.
 *
 * A call that fails gives null or false, and its reason waits for scoria_workload_take_error. Arguments are read only
 * during the call, unless a comment says that they are borrowed. An object keeps alive those that it was made from, so
 * they can be released in any order, but all before their VkDevice and after the work that uses them. Releasing null
 * does nothing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct scoria_workload scoria_workload;
typedef struct scoria_workload_context scoria_workload_context;
typedef struct scoria_workload_allocation scoria_workload_allocation;
typedef struct scoria_workload_pipelines scoria_workload_pipelines;
typedef struct scoria_workload_session scoria_workload_session;
typedef struct scoria_workload_bindings scoria_workload_bindings;
typedef struct scoria_workload_execution scoria_workload_execution;

enum { SCORIA_WORKLOAD_TENSOR = 1, SCORIA_WORKLOAD_BUFFER, SCORIA_WORKLOAD_IMAGE };
enum { SCORIA_WORKLOAD_READ, SCORIA_WORKLOAD_WRITE, SCORIA_WORKLOAD_READ_WRITE };
enum { SCORIA_WORKLOAD_NO_CODE, SCORIA_WORKLOAD_SPIRV, SCORIA_WORKLOAD_GLSL, SCORIA_WORKLOAD_HLSL };

/* A pointer and a count of items. */
#define SCORIA_WORKLOAD_SPAN(Item)                                                                                     \
    struct {                                                                                                           \
        const Item *data;                                                                                              \
        size_t size;                                                                                                   \
    }

/* UTF-8, with no terminator. */
typedef struct scoria_workload_text {
    const char *data;
    size_t size;
} scoria_workload_text;

typedef struct scoria_workload_sampler {
    VkFilter mag_filter, min_filter;
    VkSamplerMipmapMode mipmap_mode;
    VkSamplerAddressMode address_mode_u, address_mode_v, address_mode_w;
    VkBorderColor border_color;
} scoria_workload_sampler;

/* Only the members of its kind count. In a description, zero leaves a member to the library. */
typedef struct scoria_workload_requirements {
    uint32_t kind;
    VkDescriptorType descriptor_type;
    VkFormat format;
    uint64_t element_count;
    bool needs_memory;
    uint64_t tensor_usage;
    SCORIA_WORKLOAD_SPAN(int64_t) shape, strides;
    VkBufferUsageFlags buffer_usage;
    uint64_t byte_size;
    VkImageUsageFlags image_usage;
    VkExtent3D extent;
    VkImageLayout layout;
    VkImageSubresourceRange range;
    /* Whether the library makes the sampler. */
    bool has_sampler;
    scoria_workload_sampler sampler;
} scoria_workload_requirements;

typedef struct scoria_workload_code {
    uint32_t kind;
    SCORIA_WORKLOAD_SPAN(uint32_t) spirv;
    scoria_workload_text source, build_options;
    SCORIA_WORKLOAD_SPAN(scoria_workload_text) include_dirs;
} scoria_workload_code;

/* The identifier and the flags are for graphs alone. */
typedef struct scoria_workload_settings {
    scoria_workload_text identifier;
    uint64_t flags;
    SCORIA_WORKLOAD_SPAN(VkSpecializationMapEntry) specialization_entries;
    SCORIA_WORKLOAD_SPAN(uint8_t) specialization_data;
} scoria_workload_settings;

/* This thread's latest failure, once; then null. The text lasts until the thread's next failure. */
const char *scoria_workload_take_error(void);

/* Whether a compiler for SCORIA_WORKLOAD_GLSL or SCORIA_WORKLOAD_HLSL is at hand. */
bool scoria_workload_supports(uint32_t code_kind);

/* Loading. None of it needs a device. */

typedef struct scoria_workload_described_resource {
    scoria_workload_text name;
    uint32_t set, binding, access;
    scoria_workload_requirements requirements;
} scoria_workload_described_resource;

/* Its position in the list is the id of its OpGraphConstantARM. The data is borrowed. */
typedef struct scoria_workload_described_constant {
    scoria_workload_requirements requirements;
    SCORIA_WORKLOAD_SPAN(void) data;
    bool is_sparse;
    int64_t sparse_axis;
} scoria_workload_described_constant;

typedef struct scoria_workload_description {
    bool is_graph;
    scoria_workload_code code;
    scoria_workload_text entry_point;
    SCORIA_WORKLOAD_SPAN(scoria_workload_described_resource) resources;
    SCORIA_WORKLOAD_SPAN(scoria_workload_described_constant) constants;
    scoria_workload_settings settings;
    uint32_t groups[3];
    uint32_t push_constant_bytes;
} scoria_workload_description;

typedef struct scoria_workload_input_shape {
    scoria_workload_text name;
    SCORIA_WORKLOAD_SPAN(int64_t) shape;
} scoria_workload_input_shape;

/* The file stays open, and its weights are read when pipelines are made. */
const scoria_workload *scoria_workload_from_file(scoria_workload_text path);
/* The data is borrowed, and may have any alignment. */
const scoria_workload *scoria_workload_from_memory(const void *data, size_t size);
const scoria_workload *scoria_workload_from_description(const scoria_workload_description *description);
const scoria_workload *scoria_workload_with_input_shapes(const scoria_workload *workload,
                                                         const scoria_workload_input_shape *shapes, size_t count);
void scoria_workload_release(const scoria_workload *workload);

/* Inspection. What it gives points into the workload. */

typedef struct scoria_workload_counts {
    uint32_t resources, modules, executables;
} scoria_workload_counts;

typedef struct scoria_workload_resource_info {
    scoria_workload_text name;
    uint32_t access;
    bool is_aliased;
    /* Why the library cannot create it, or empty. */
    scoria_workload_text problem;
    scoria_workload_requirements requirements;
} scoria_workload_resource_info;

typedef struct scoria_workload_module_info {
    scoria_workload_text name, entry_point;
    uint32_t code_kind;
    bool is_placeholder;
} scoria_workload_module_info;

/* A resource at or past the count of resources is an intermediate. */
typedef struct scoria_workload_binding_info {
    uint32_t set, binding, resource, access;
} scoria_workload_binding_info;

typedef struct scoria_workload_executable_info {
    scoria_workload_text name;
    bool is_graph;
    uint32_t module_index;
    SCORIA_WORKLOAD_SPAN(scoria_workload_binding_info) bindings;
    scoria_workload_settings settings;
} scoria_workload_executable_info;

scoria_workload_counts scoria_workload_get_counts(const scoria_workload *workload);
bool scoria_workload_get_resource(const scoria_workload *workload, uint32_t index, scoria_workload_resource_info *out);
bool scoria_workload_get_module(const scoria_workload *workload, uint32_t index, scoria_workload_module_info *out);
bool scoria_workload_get_executable(const scoria_workload *workload, uint32_t index,
                                    scoria_workload_executable_info *out);

/* Devices. */

typedef struct scoria_workload_device {
    VkInstance instance;
    VkPhysicalDevice physical_device;
    VkDevice device;
    uint32_t queue_family;
} scoria_workload_device;

typedef struct scoria_workload_device_wishes {
    const char *const *extensions;
    size_t extension_count;
    /* A chain of feature structures. Its links change during the call, and are then restored. */
    void *features;
    /* Where the layers' manifests are, in case the loader does not know them. It may be empty. */
    scoria_workload_text layer_folder;
} scoria_workload_device_wishes;

/* Creates an instance, and a device with one queue that runs graphs. The caller destroys both. */
bool scoria_workload_create_device(PFN_vkGetInstanceProcAddr find, const scoria_workload_device_wishes *wishes,
                                   scoria_workload_device *out);

/* The handles are borrowed. Only scoria_workload_execution_run uses the queue. */
const scoria_workload_context *scoria_workload_context_create(PFN_vkGetInstanceProcAddr find,
                                                              const scoria_workload_device *device, VkQueue queue);
void scoria_workload_context_release(const scoria_workload_context *context);

/* What is bound to a resource. The members from `view` on are for images alone. */
typedef struct scoria_workload_bound {
    /* A VkTensorARM, VkBuffer or VkImage. */
    uint64_t handle;
    VkDeviceMemory memory;
    VkDeviceSize memory_offset, memory_size;
    VkImageView view;
    VkSampler sampler;
    /* Whether each run begins by changing the image from `layout` to the required one. */
    bool has_layout;
    VkImageLayout layout;
    VkImageSubresourceRange range;
} scoria_workload_bound;

/* Host-visible memory is coherent, and starts zeroed. An image is always in device memory. */
scoria_workload_allocation *scoria_workload_allocation_create(const scoria_workload_context *context,
                                                              const scoria_workload *workload, uint32_t resource,
                                                              uint32_t kind, bool is_host_visible,
                                                              scoria_workload_bound *out);
void scoria_workload_allocation_release(scoria_workload_allocation *allocation);

/* Running. */

typedef struct scoria_workload_module_code {
    uint32_t module_index;
    scoria_workload_code code;
} scoria_workload_module_code;

/* `modules` fill the placeholders. The cache may be null. */
const scoria_workload_pipelines *scoria_workload_pipelines_create(const scoria_workload_context *context,
                                                                  const scoria_workload *workload,
                                                                  const scoria_workload_module_code *modules,
                                                                  size_t module_count, VkPipelineCache cache);
void scoria_workload_pipelines_release(const scoria_workload_pipelines *pipelines);

const scoria_workload_session *scoria_workload_session_create(const scoria_workload_pipelines *pipelines);
void scoria_workload_session_release(const scoria_workload_session *session);

scoria_workload_bindings *scoria_workload_bindings_create(const scoria_workload_session *session);
/* The Vulkan objects are borrowed. */
bool scoria_workload_bindings_bind(scoria_workload_bindings *bindings, const scoria_workload *workload,
                                   uint32_t resource, uint32_t kind, const scoria_workload_bound *bound);
bool scoria_workload_bindings_push(scoria_workload_bindings *bindings, const void *data, size_t size);
void scoria_workload_bindings_release(scoria_workload_bindings *bindings);

/* Takes a snapshot of the bindings. */
scoria_workload_execution *scoria_workload_execution_create(const scoria_workload_session *session,
                                                            const scoria_workload_bindings *bindings);
/* Submits and waits. */
bool scoria_workload_execution_run(scoria_workload_execution *execution);
bool scoria_workload_execution_record(const scoria_workload_execution *execution, VkCommandBuffer commands);
void scoria_workload_execution_release(scoria_workload_execution *execution);

#undef SCORIA_WORKLOAD_SPAN

#ifdef __cplusplus
}
#endif
