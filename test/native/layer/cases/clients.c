// The habits of real applications, quirks included.
#include "harness.h"
#include <sys/mman.h>

static const char *const EXTENSIONS[] = {"VK_ARM_tensors",
                                         "VK_ARM_data_graph",
                                         "VK_KHR_maintenance5",
                                         "VK_KHR_deferred_host_operations",
                                         "VK_EXT_shader_replicated_composites",
                                         NULL};

// The least that an application can enable and still use graphs and tensor shaders.
typedef struct {
    VkPhysicalDeviceTensorFeaturesARM tensors;
    VkPhysicalDeviceSynchronization2Features synchronization;
    VkPhysicalDeviceDataGraphFeaturesARM graphs;
    VkPhysicalDeviceMaintenance4Features maintenance;
    VkPhysicalDeviceVulkanMemoryModelFeatures model;
    VkPhysicalDeviceShaderFloat16Int8Features narrow;
    VkPhysicalDeviceBufferDeviceAddressFeatures addresses;
    VkMemoryAllocateFlagsInfo allocation;
} Chains;

static Chains *link_chains(Chains *c) {
    *c = (Chains){
        {ST(PHYSICAL_DEVICE_TENSOR_FEATURES_ARM), &c->synchronization, .shaderTensorAccess = true, .tensors = true},
        {ST(PHYSICAL_DEVICE_SYNCHRONIZATION_2_FEATURES), &c->graphs, true},
        {ST(PHYSICAL_DEVICE_DATA_GRAPH_FEATURES_ARM), &c->maintenance, true, .dataGraphShaderModule = true},
        {ST(PHYSICAL_DEVICE_MAINTENANCE_4_FEATURES), &c->model, true},
        {ST(PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES), &c->narrow, true},
        {ST(PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES), &c->addresses, .shaderInt8 = true},
        {ST(PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES)},
        {ST(MEMORY_ALLOCATE_FLAGS_INFO)},
    };
    return c;
}

// A graph, then a shader.
static VkCommandBuffer record_segments(Tensor source, Tensor middle, Tensor target) {
    VkCommandBuffer commands = begin();
    apply(commands, make_subject(true, 0), source, middle);
    full_barrier(commands);
    apply(commands, make_subject(false, 0), middle, target);
    end(commands);
    return commands;
}

static void check_segments(Tensor middle) {
    Tensor target = counting(0);
    submit(record_segments(counting(4), middle, target));
    CHECK_EACH(target.ints, 8, SCALED(4, i) + ADDEND);
}

// A write to the chains would crash. Validation beneath objects to a doubled structure or a dropped feature.
CASE(chains_in_read_only_memory, ALONE) {
    Chains *chains =
        link_chains(mmap(NULL, sizeof *chains, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    CHECK_EQUAL(mprotect(chains, sizeof *chains, PROT_READ), 0);
    open_instance(GRAPH_LAYER, TENSOR_LAYER, validation);
    OK(try_device(EXTENSIONS, chains, NULL));
    Tensor middle = unbound_tensor(EIGHT_INTS, 0, NULL);
    bind_tensor(&middle, allocate(middle.requirements, &chains->allocation), 0);
    check_segments(middle);
    munmap(chains, sizeof *chains);
}

static bool offers_unified_memory(VkMemoryRequirements requirements) {
    const VkMemoryPropertyFlags unified = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                          VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkPhysicalDeviceMemoryProperties types;
    vkGetPhysicalDeviceMemoryProperties(physical, &types);
    for (uint32_t i = 0; i < types.memoryTypeCount; i++)
        if (requirements.memoryTypeBits >> i & 1 && (types.memoryTypes[i].propertyFlags & unified) == unified)
            return true;
    return false;
}

CASE(executorch, ALONE) {
    // It leaves `sType` zero in places, which validation above the layers would rightly report.
    open_instance(GRAPH_LAYER, TENSOR_LAYER, validation == VALIDATION_ABOVE ? NO_VALIDATION : validation);
    VkPhysicalDeviceShaderReplicatedCompositesFeaturesEXT replicated = {
        ST(PHYSICAL_DEVICE_SHADER_REPLICATED_COMPOSITES_FEATURES_EXT), NULL, true};
    VkPhysicalDeviceVulkan11Features first = {ST(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES), &replicated,
                                              .storageBuffer16BitAccess = true};
    VkPhysicalDeviceVulkan12Features second = {ST(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), &first, .shaderInt8 = true,
                                               .vulkanMemoryModel = true};
    VkPhysicalDeviceVulkan13Features third = {ST(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES), &second,
                                              .synchronization2 = true, .maintenance4 = true};
    Chains chains;
    link_chains(&chains)->tensors.pNext = &chains.graphs;
    chains.graphs.pNext = &third;
    OK(try_device(EXTENSIONS, &chains, &(VkPhysicalDeviceFeatures){.shaderInt16 = true, .shaderInt64 = true}));
    load_device_functions(true);

    Session session = make_subject(true, 0).session;
    const VkDataGraphPipelineSessionBindPointRequirementsInfoARM info = {
        ST(DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_REQUIREMENTS_INFO_ARM), NULL, session.handle};
    VkDataGraphPipelineSessionBindPointRequirementARM points[4] = {0};
    uint32_t count = COUNT(points);
    OK(vkGetDataGraphPipelineSessionBindPointRequirementsARM(device, &info, &count, points));
    if (count > 0) CHECK(points[0].numObjects == 1 && offers_unified_memory(session.requirements));

    Tensor source = counting(0), target = counting(0);
    CHECK(offers_unified_memory(source.requirements));
    VkCommandBuffer commands = record_segments(source, counting(0), target);
    for (int round = 1; round < 4; round++) {
        for (int i = 0; i < 8; i++) source.ints[i] = round + i;
        submit(commands);
        CHECK_EACH(target.ints, 8, SCALED(round, i) + ADDEND);
    }
}

// Its models are unshaped, its tensors lack the shader usage, and it allocates the session's size unchecked.
// The aliasing that it relies on is in aliasing.c.
TEST(neural_graphics_sdk) {
    for (int width = 3; width < 30; width *= 5) {
        const Shape shape = {VK_FORMAT_R8_SINT, 4, {1, 2, width, 4}, .usage = VK_TENSOR_USAGE_DATA_GRAPH_BIT_ARM};
        Subject subject = graph_subject(graph_info("unshaped.spv", shape, shape));
        const VkDataGraphPipelineSessionMemoryRequirementsInfoARM info = {
            ST(DATA_GRAPH_PIPELINE_SESSION_MEMORY_REQUIREMENTS_INFO_ARM), NULL, subject.session.handle};
        VkMemoryRequirements2 requirements = {ST(MEMORY_REQUIREMENTS_2)};
        vkGetDataGraphPipelineSessionMemoryRequirementsARM(device, &info, &requirements);
        CHECK(requirements.memoryRequirements.size > 0);
        Tensor source = make_tensor(shape), target = make_tensor(shape);
        for (int i = 0; i < 8 * width; i++) source.bytes[i] = i;
        run(subject, source, target);
        CHECK_EACH(target.bytes, 8 * width, 255 - i);
    }
}

// Each block starts with its size and the distance back to what malloc returned.
static int live_blocks, all_blocks;

static void *host_allocate(void *unused, size_t size, size_t alignment, VkSystemAllocationScope scope) {
    const size_t header = alignment > 16 ? alignment : 16;
    size_t *block = (size_t *)((char *)aligned_alloc(header, (size / header + 2) * header) + header);
    block[-1] = size;
    block[-2] = header;
    __atomic_add_fetch(&live_blocks, 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&all_blocks, 1, __ATOMIC_RELAXED);
    return block;
}

static void host_free(void *unused, void *block) {
    if (!block) return;
    __atomic_sub_fetch(&live_blocks, 1, __ATOMIC_RELAXED);
    free((char *)block - ((size_t *)block)[-2]);
}

static void *host_reallocate(void *unused, void *old, size_t size, size_t alignment, VkSystemAllocationScope scope) {
    void *block = size ? host_allocate(unused, size, alignment, scope) : NULL;
    if (old && block) memcpy(block, old, ((size_t *)old)[-1] < size ? ((size_t *)old)[-1] : size);
    host_free(unused, old);
    return block;
}

// It passes allocation callbacks, makes tensors and views for every inference, and binds sets before the pipeline.
TEST(unreal_plugin) {
    const VkAllocationCallbacks callbacks = {NULL, host_allocate, host_reallocate, host_free};
    GraphInfo *graph = scale_info("scale.spv");
    OK(vkCreateShaderModule(device, module_info("scale.spv"), &callbacks, &graph->shader.module));
    VkPipeline pipeline;
    OK(vkCreateDataGraphPipelinesARM(device, NULL, NULL, 1, &graph->info, &callbacks, &pipeline));
    VkDataGraphPipelineSessionARM spare;
    const VkDataGraphPipelineSessionCreateInfoARM session = {ST(DATA_GRAPH_PIPELINE_SESSION_CREATE_INFO_ARM),
                                                             .dataGraphPipeline = pipeline};
    OK(vkCreateDataGraphPipelineSessionARM(device, &session, &callbacks, &spare));
    Subject subject = adopt_graph(graph, pipeline);
    Tensor target = counting(0);
    for (int frame = 0; frame < 20; frame++) {
        Tensor source = counting(frame);
        OK(vkCreateTensorARM(device, tensor_info(EIGHT_INTS), &callbacks, &source.handle));
        OK(vkBindTensorMemoryARM(
            device, 1,
            &(VkBindTensorMemoryInfoARM){ST(BIND_TENSOR_MEMORY_INFO_ARM), NULL, source.handle, source.memory.handle}));
        OK(vkCreateTensorViewARM(
            device,
            &(VkTensorViewCreateInfoARM){ST(TENSOR_VIEW_CREATE_INFO_ARM), .tensor = source.handle, VK_FORMAT_R32_SINT},
            &callbacks, &source.view));
        run(subject, source, target);
        CHECK_RESULT(true, target, frame);
        vkDestroyTensorViewARM(device, source.view, &callbacks);
        vkDestroyTensorARM(device, source.handle, &callbacks);
    }
    vkDestroyShaderModule(device, graph->shader.module, &callbacks);
    destroy_kept();
    vkDestroyDataGraphPipelineSessionARM(device, spare, &callbacks);
    vkDestroyPipeline(device, pipeline, &callbacks);
    CHECK(all_blocks > 0);
    CHECK_EQUAL(live_blocks, 0);
}

// It opens and closes instances often, and unloads the loader. What it asks for is in loading.c.
CASE(litert, ALONE) {
    for (int round = 0; round < 3; round++) {
        open_instance(GRAPH_LAYER, TENSOR_LAYER, round == 0 ? validation : NO_VALIDATION);
        OK(try_device(EXTENSIONS, link_chains(scratch(sizeof(Chains))), NULL));
        check_segments(counting(0));
        close_vulkan();
    }
}
