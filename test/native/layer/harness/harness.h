// What the layer's C tests share: cases, checks, a device, and short ways to make the usual objects.
// Every object that a helper makes is destroyed when its case ends.
#pragma once
#include "functions.h"
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ST(name) VK_STRUCTURE_TYPE_##name
#define COUNT(array) ((uint32_t)(sizeof(array) / sizeof *(array)))

// Cases (main.c)

// ON_DEVICE cases share an open device, and ALONE cases open their own. ON_REQUEST cases run only when named.
typedef enum { ON_DEVICE, ALONE, ON_REQUEST } CaseKind;
void add_case(const char *name, CaseKind kind, void (*run)(void));

#define CASE(name, kind)                                                                                               \
    static void name(void);                                                                                            \
    __attribute__((constructor)) static void add_##name(void) { add_case(#name, kind, name); }                         \
    static void name(void)
#define TEST(name) CASE(name, ON_DEVICE)

// Two cases: one for the tensor shader and one for the graph that a Subject can be.
#define TEST_BOTH(name)                                                                                                \
    static void name(bool is_graph);                                                                                   \
    TEST(name##_for_shader) { name(false); }                                                                           \
    TEST(name##_for_graph) { name(true); }                                                                             \
    static void name(bool is_graph)

_Noreturn void fail(const char *file, int line, const char *format, ...);
// Ends the case, for a driver that lacks what it needs. On the tests' own driver, that counts as a failure.
void skip_unless(bool condition, const char *needed);

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, "%s", #condition))
#define CHECK_EQUAL(actual, expected)                                                                                  \
    do {                                                                                                               \
        long long is = (actual), wanted = (expected);                                                                  \
        if (is != wanted) fail(__FILE__, __LINE__, "%s is %lld, not %lld", #actual, is, wanted);                       \
    } while (0)
#define OK(call) CHECK_EQUAL(call, VK_SUCCESS)
// `expected` may use the position `i`.
#define CHECK_EACH(array, count, expected)                                                                             \
    for (int i = 0; i < (int)(count); i++)                                                                             \
        if ((array)[i] != (expected))                                                                                  \
    fail(__FILE__, __LINE__, "%s[%d] is %lld, not %lld", #array, i, (long long)(array)[i], (long long)(expected))

typedef void (*Destructor)(VkDevice, void *handle, const VkAllocationCallbacks *);
void *keep(Destructor destroy, void *handle);
#define KEEP(destroy, handle) keep((Destructor)(destroy), handle)
void destroy_kept(void);
// Zeroed memory that lasts for the case.
void *scratch(size_t size);

typedef struct {
    void *data;
    size_t size;
} Bytes;
// A file that the test's driver has made: see assets.ts.
Bytes asset(const char *name);
double microseconds(void);
// The time of the quickest of many rounds, which a busy machine disturbs least.
double quickest_microseconds(void (*round)(void));

// Instance and device (device.c)

typedef enum { NO_VALIDATION, VALIDATION_ABOVE, VALIDATION_BENEATH } Validation;
extern Validation validation;
// Validation's warnings and errors. A case fails unless this is zero at its end.
extern int complaints;

extern VkInstance instance;
extern VkPhysicalDevice physical;
extern VkDevice device;
extern uint32_t family, queue_count;
extern VkQueue queues[2];

#define GRAPH_LAYER "VK_LAYER_ML_Graph_Emulation"
#define TENSOR_LAYER "VK_LAYER_ML_Tensor_Emulation"

// Either layer may be NULL. MOCK_LAYER names one more, to go beneath all. LAYER_SETTING is NAME=VALUE, for ours.
void open_instance(const char *upper, const char *lower, Validation where);
// The revision, or 0.
uint32_t extension_revision(const char *name);
// `extensions` ends with NULL, and may itself be NULL.
VkResult try_device(const char *const *extensions, const void *chain, const VkPhysicalDeviceFeatures *features);
// Enables all that the tests use and the driver has.
void open_full_device(void);
void load_device_functions(bool through_instance);
// Also unloads the loader.
void close_vulkan(void);
VkPhysicalDeviceProperties driver_properties(void);
void query_features(void *structure);
void query_properties(void *structure);

// Memory, buffers, images and tensors (resources.c)

typedef struct {
    VkDeviceMemory handle;
    uint8_t *bytes;
} Memory;

#define POISON 0xCD
// Mapped, coherent and filled with POISON.
Memory allocate(VkMemoryRequirements requirements, const void *chain);
// Takes memory as Arm's Neural Graphics SDK does: the last type that is the device's own and that the host cannot map.
Memory allocate_unmappable(VkMemoryRequirements requirements);
VkMemoryRequirements fit_both(VkMemoryRequirements a, VkMemoryRequirements b);

typedef struct {
    VkBuffer handle;
    union {
        uint8_t *bytes;
        int32_t *ints;
    };
} Buffer;

VkBuffer unbound_buffer(VkDeviceSize size, VkBufferUsageFlags usage, VkMemoryRequirements *requirements);
// Any buffer may also be copied.
Buffer make_buffer(VkDeviceSize size, VkBufferUsageFlags usage);
VkImage unbound_image(VkFormat format, VkExtent3D extent, VkImageTiling tiling, VkImageUsageFlags usage,
                      VkMemoryRequirements *requirements);

typedef struct {
    VkFormat format;
    uint32_t rank;
    int64_t extents[6];
    // All zero for a packed tensor.
    int64_t strides[6];
    bool optimal;
    // Zero for shaders, graphs and copies.
    VkTensorUsageFlagsARM usage;
} Shape;

#define EIGHT_INTS ((Shape){VK_FORMAT_R32_SINT, 1, {8}})
// Newer than some headers.
#define FORMAT_BFLOAT16 ((VkFormat)1000460001)
#define FORMAT_FLOAT8E4M3 ((VkFormat)1000460002)
#define FORMAT_FLOAT8E5M2 ((VkFormat)1000460003)

typedef struct {
    Shape shape;
    VkTensorARM handle;
    VkTensorViewARM view;
    VkMemoryRequirements requirements;
    Memory memory;
    union {
        uint8_t *bytes;
        int32_t *ints;
    };
} Tensor;

VkTensorDescriptionARM *describe(Shape shape);
VkTensorCreateInfoARM *tensor_info(Shape shape);
VkMemoryRequirements tensor_requirements(VkTensorARM tensor);
Tensor unbound_tensor(Shape shape, VkTensorCreateFlagsARM flags, const void *chain);
VkTensorViewARM make_view(VkTensorARM tensor, VkFormat format);
// Also makes the view.
void bind_tensor(Tensor *tensor, Memory memory, VkDeviceSize offset);
Tensor make_tensor(Shape shape);
// Eight integers that count up from `first`.
Tensor counting(int first);

// Descriptors, pipelines and commands (programs.c)

#define GRAPH_STAGE VK_PIPELINE_STAGE_2_DATA_GRAPH_BIT_ARM
#define GRAPH_READ VK_ACCESS_2_DATA_GRAPH_READ_BIT_ARM
#define GRAPH_WRITE VK_ACCESS_2_DATA_GRAPH_WRITE_BIT_ARM

VkDescriptorSetLayout set_layout(uint32_t count, const VkDescriptorSetLayoutBinding *bindings,
                                 VkDescriptorSetLayoutCreateFlags flags);
// One tensor at each of the first `count` bindings.
VkDescriptorSetLayout tensor_layout(uint32_t count, VkDescriptorSetLayoutCreateFlags flags);
VkPipelineLayout pipeline_layout(uint32_t count, const VkDescriptorSetLayout *sets, uint32_t push_bytes);
VkDescriptorPool descriptor_pool(uint32_t sets, uint32_t descriptors, VkDescriptorPoolCreateFlags flags);
// With a null pool, from one of its own.
VkDescriptorSet allocate_set(VkDescriptorPool pool, VkDescriptorSetLayout layout);
VkWriteDescriptorSet *tensor_write(VkDescriptorSet set, uint32_t binding, uint32_t count, const VkTensorViewARM *views);
void write_tensor(VkDescriptorSet set, uint32_t binding, uint32_t element, Tensor tensor);
// A set with the tensors at bindings 0 and 1.
VkDescriptorSet pair_set(VkDescriptorSetLayout layout, Tensor source, Tensor target);

VkShaderModuleCreateInfo *module_info(const char *name);
VkShaderModule make_module(const char *name);
// Gives constants 0, 1 and so on these 32-bit values.
VkSpecializationInfo *specialize(uint32_t count, const int32_t *values);
VkComputePipelineCreateInfo *compute_info(const char *name, VkPipelineLayout layout);
VkPipeline compute_pipeline(const VkComputePipelineCreateInfo *info);

// All that creates a graph pipeline, to adjust before use.
typedef struct {
    VkDataGraphPipelineCreateInfoARM info;
    VkDataGraphPipelineShaderModuleCreateInfoARM shader;
    VkDataGraphPipelineResourceInfoARM resources[4];
    VkDataGraphPipelineConstantARM constant;
    VkDescriptorSetLayout set_layout;
} GraphInfo;

// A graph from binding 0 to binding 1 of set 0.
GraphInfo *graph_info(const char *name, Shape input, Shape output);
void set_constant(GraphInfo *graph, Shape shape, const void *data);
// The graph that most tests use, or a variation on it: y[i] = x[i] * (i + 2) + the sum of x.
GraphInfo *scale_info(const char *name);
#define SCALED(first, i) (((first) + (i)) * ((i) + 2) + 8 * (first) + 28)
VkResult try_graph(VkPipelineCache cache, const GraphInfo *graph, VkPipeline *pipeline);
// NUL-terminated, if it is text.
Bytes pipeline_property(VkPipeline pipeline, VkDataGraphPipelinePropertyARM property);

typedef struct {
    VkDataGraphPipelineSessionARM handle;
    VkMemoryRequirements requirements;
    Memory memory;
} Session;

Session make_session(VkPipeline pipeline);

// A pipeline that is ready to run: a graph with its session, or the shader that adds ADDEND.
typedef struct {
    VkPipelineBindPoint point;
    VkPipeline pipeline;
    VkPipelineLayout layout;
    VkDescriptorSetLayout set_layout;
    Session session;
} Subject;

#define ADDEND 1000
Subject adopt_graph(const GraphInfo *graph, VkPipeline pipeline);
Subject graph_subject(const GraphInfo *graph);
// The scale graph or the adding shader, with the given kind of set layout.
Subject make_subject(bool is_graph, VkDescriptorSetLayoutCreateFlags flags);
// Checks what such a subject makes of `counting(first)`.
#define CHECK_RESULT(is_graph, tensor, first)                                                                          \
    CHECK_EACH((tensor).ints, 8, (is_graph) ? SCALED(first, i) : (first) + i + ADDEND)

VkCommandBuffer begin_as(VkCommandBufferLevel level, VkCommandBufferUsageFlags flags);
VkCommandBuffer begin(void);
void bind_set(VkCommandBuffer commands, Subject subject, VkDescriptorSet set);
void push_integer(VkCommandBuffer commands, VkPipelineLayout layout, int32_t value);
// Binds the pipeline and dispatches it.
void dispatch(VkCommandBuffer commands, Subject subject);
// Binds a new set with the tensors, and dispatches.
void apply(VkCommandBuffer commands, Subject subject, Tensor source, Tensor target);
void copy_tensor(VkCommandBuffer commands, Tensor source, Tensor target);
void memory_barrier(VkCommandBuffer commands, VkPipelineStageFlags2 source_stage, VkAccessFlags2 source_access,
                    VkPipelineStageFlags2 target_stage, VkAccessFlags2 target_access);
void full_barrier(VkCommandBuffer commands);
// A full barrier that also changes the image's layout.
void transition(VkCommandBuffer commands, VkImage image, VkImageLayout from, VkImageLayout to);
// Also records its reset.
VkQueryPool timestamp_pool(VkCommandBuffer commands, uint32_t count);
// Ends the recording, with a barrier for the host.
void end(VkCommandBuffer commands);
// Waits, too.
void submit(VkCommandBuffer commands);
void finish(VkCommandBuffer commands);
// Records and finishes `apply`.
void run(Subject subject, Tensor source, Tensor target);

// A shader whose one binding is a buffer of eight integers, and a set for it.
Subject buffer_subject(const char *name, VkDescriptorType type);
VkDescriptorSet buffer_set(Subject subject, VkDescriptorType type, Buffer buffer);

// Models (models.c)

typedef struct {
    Shape input, output;
    GraphInfo *graph;
    // All of its constants.
    Bytes weights;
} Model;

Model read_model(const char *name);
// The part is "input" or "output".
Bytes model_file(const char *model, const char *part);
// Runs the pipeline on the model's input, and compares with the reference's output.
bool gives_expected_output(const char *name, Model model, VkPipeline pipeline);
