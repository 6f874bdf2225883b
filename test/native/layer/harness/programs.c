// Descriptors, pipelines, sessions and command buffers.
#include "harness.h"

#define COPY_OF(...) memcpy(scratch(sizeof(__VA_ARGS__)), &(__VA_ARGS__), sizeof(__VA_ARGS__))

VkDescriptorSetLayout set_layout(uint32_t count, const VkDescriptorSetLayoutBinding *bindings,
                                 VkDescriptorSetLayoutCreateFlags flags) {
    VkDescriptorBindingFlags *each = scratch(count * sizeof *each);
    for (uint32_t i = 0; i < count; i++) each[i] = VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT;
    const VkDescriptorSetLayoutBindingFlagsCreateInfo late = {ST(DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO), NULL,
                                                              count, each};
    const bool is_late = flags & VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT;
    const VkDescriptorSetLayoutCreateInfo info = {ST(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), is_late ? &late : NULL, flags,
                                                  count, bindings};
    VkDescriptorSetLayoutSupport support = {ST(DESCRIPTOR_SET_LAYOUT_SUPPORT)};
    vkGetDescriptorSetLayoutSupport(device, &info, &support);
    CHECK(support.supported);
    VkDescriptorSetLayout layout;
    OK(vkCreateDescriptorSetLayout(device, &info, NULL, &layout));
    return KEEP(vkDestroyDescriptorSetLayout, layout);
}

VkDescriptorSetLayout tensor_layout(uint32_t count, VkDescriptorSetLayoutCreateFlags flags) {
    VkDescriptorSetLayoutBinding *bindings = scratch(count * sizeof *bindings);
    for (uint32_t i = 0; i < count; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_TENSOR_ARM, 1, VK_SHADER_STAGE_ALL};
    return set_layout(count, bindings, flags);
}

VkPipelineLayout pipeline_layout(uint32_t count, const VkDescriptorSetLayout *sets, uint32_t push_bytes) {
    const VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, push_bytes};
    const VkPipelineLayoutCreateInfo info = {ST(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = count, sets,
                                             push_bytes > 0, push_bytes > 0 ? &range : NULL};
    VkPipelineLayout layout;
    OK(vkCreatePipelineLayout(device, &info, NULL, &layout));
    return KEEP(vkDestroyPipelineLayout, layout);
}

static VkDescriptorPool pool_of(uint32_t sets, uint32_t count, const VkDescriptorPoolSize *sizes,
                                VkDescriptorPoolCreateFlags flags) {
    const VkDescriptorPoolCreateInfo info = {ST(DESCRIPTOR_POOL_CREATE_INFO), NULL, flags, sets, count, sizes};
    VkDescriptorPool pool;
    OK(vkCreateDescriptorPool(device, &info, NULL, &pool));
    return KEEP(vkDestroyDescriptorPool, pool);
}

VkDescriptorPool descriptor_pool(uint32_t sets, uint32_t descriptors, VkDescriptorPoolCreateFlags flags) {
    return pool_of(sets, 1, &(VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_TENSOR_ARM, descriptors}, flags);
}

VkDescriptorSet allocate_set(VkDescriptorPool pool, VkDescriptorSetLayout layout) {
    const VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 3},
                                          {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC, 1},
                                          {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, 1},
                                          {VK_DESCRIPTOR_TYPE_TENSOR_ARM, 8}};
    if (!pool) pool = pool_of(1, vkCreateTensorARM ? 4 : 3, sizes, 0);
    const VkDescriptorSetAllocateInfo info = {ST(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, pool, 1, &layout};
    VkDescriptorSet set;
    OK(vkAllocateDescriptorSets(device, &info, &set));
    return set;
}

VkWriteDescriptorSet *tensor_write(VkDescriptorSet set, uint32_t binding, uint32_t count,
                                   const VkTensorViewARM *views) {
    const VkWriteDescriptorSetTensorARM tensors = {ST(WRITE_DESCRIPTOR_SET_TENSOR_ARM), NULL, count, views};
    const VkWriteDescriptorSet write = {ST(WRITE_DESCRIPTOR_SET),     COPY_OF(tensors), set, binding, 0, count,
                                        VK_DESCRIPTOR_TYPE_TENSOR_ARM};
    return COPY_OF(write);
}

void write_tensor(VkDescriptorSet set, uint32_t binding, uint32_t element, Tensor tensor) {
    VkWriteDescriptorSet *write = tensor_write(set, binding, 1, &tensor.view);
    write->dstArrayElement = element;
    vkUpdateDescriptorSets(device, 1, write, 0, NULL);
}

VkDescriptorSet pair_set(VkDescriptorSetLayout layout, Tensor source, Tensor target) {
    VkDescriptorSet set = allocate_set(NULL, layout);
    write_tensor(set, 0, 0, source);
    write_tensor(set, 1, 0, target);
    return set;
}

VkShaderModuleCreateInfo *module_info(const char *name) {
    Bytes code = asset(name);
    return COPY_OF((VkShaderModuleCreateInfo){ST(SHADER_MODULE_CREATE_INFO), .codeSize = code.size, code.data});
}

VkShaderModule make_module(const char *name) {
    VkShaderModule module;
    OK(vkCreateShaderModule(device, module_info(name), NULL, &module));
    return KEEP(vkDestroyShaderModule, module);
}

VkSpecializationInfo *specialize(uint32_t count, const int32_t *values) {
    VkSpecializationMapEntry *entries = scratch(count * sizeof *entries);
    for (uint32_t i = 0; i < count; i++) entries[i] = (VkSpecializationMapEntry){i, 4 * i, 4};
    return COPY_OF((VkSpecializationInfo){count, entries, 4 * count, memcpy(scratch(4 * count), values, 4 * count)});
}

VkComputePipelineCreateInfo *compute_info(const char *name, VkPipelineLayout layout) {
    const VkPipelineShaderStageCreateInfo stage = {ST(PIPELINE_SHADER_STAGE_CREATE_INFO),
                                                   .stage = VK_SHADER_STAGE_COMPUTE_BIT, make_module(name), "main"};
    return COPY_OF((VkComputePipelineCreateInfo){ST(COMPUTE_PIPELINE_CREATE_INFO), .stage = stage, layout});
}

VkPipeline compute_pipeline(const VkComputePipelineCreateInfo *info) {
    VkPipeline pipeline;
    OK(vkCreateComputePipelines(device, NULL, 1, info, NULL, &pipeline));
    return KEEP(vkDestroyPipeline, pipeline);
}

GraphInfo *graph_info(const char *name, Shape input, Shape output) {
    GraphInfo *graph = scratch(sizeof *graph);
    graph->set_layout = tensor_layout(2, 0);
    for (uint32_t i = 0; i < COUNT(graph->resources); i++)
        graph->resources[i] = (VkDataGraphPipelineResourceInfoARM){ST(DATA_GRAPH_PIPELINE_RESOURCE_INFO_ARM),
                                                                   describe(i ? output : input), .binding = i};
    graph->shader = (VkDataGraphPipelineShaderModuleCreateInfoARM){
        ST(DATA_GRAPH_PIPELINE_SHADER_MODULE_CREATE_INFO_ARM), .module = make_module(name), "main"};
    graph->info =
        (VkDataGraphPipelineCreateInfoARM){ST(DATA_GRAPH_PIPELINE_CREATE_INFO_ARM), &graph->shader,
                                           .layout = pipeline_layout(1, &graph->set_layout, 0), 2, graph->resources};
    return graph;
}

void set_constant(GraphInfo *graph, Shape shape, const void *data) {
    graph->constant = (VkDataGraphPipelineConstantARM){ST(DATA_GRAPH_PIPELINE_CONSTANT_ARM), describe(shape), 0, data};
    graph->shader.constantCount = 1;
    graph->shader.pConstants = &graph->constant;
}

GraphInfo *scale_info(const char *name) {
    static const int32_t factors[8] = {2, 3, 4, 5, 6, 7, 8, 9};
    GraphInfo *graph = graph_info(name, EIGHT_INTS, EIGHT_INTS);
    set_constant(graph, EIGHT_INTS, factors);
    return graph;
}

VkResult try_graph(VkPipelineCache cache, const GraphInfo *graph, VkPipeline *pipeline) {
    *pipeline = (VkPipeline)1;
    VkResult result = vkCreateDataGraphPipelinesARM(device, NULL, cache, 1, &graph->info, NULL, pipeline);
    CHECK((result == VK_SUCCESS) == (*pipeline != NULL));
    KEEP(vkDestroyPipeline, *pipeline);
    return result;
}

Bytes pipeline_property(VkPipeline pipeline, VkDataGraphPipelinePropertyARM property) {
    const VkDataGraphPipelineInfoARM info = {ST(DATA_GRAPH_PIPELINE_INFO_ARM), NULL, pipeline};
    VkDataGraphPipelinePropertyQueryResultARM query = {ST(DATA_GRAPH_PIPELINE_PROPERTY_QUERY_RESULT_ARM), NULL,
                                                       property};
    OK(vkGetDataGraphPipelinePropertiesARM(device, &info, 1, &query));
    query.pData = scratch(query.dataSize);
    OK(vkGetDataGraphPipelinePropertiesARM(device, &info, 1, &query));
    if (query.isText) CHECK_EQUAL(strlen(query.pData) + 1, query.dataSize);
    return (Bytes){query.pData, query.dataSize};
}

Session make_session(VkPipeline pipeline) {
    const VkDataGraphPipelineSessionCreateInfoARM info = {ST(DATA_GRAPH_PIPELINE_SESSION_CREATE_INFO_ARM),
                                                          .dataGraphPipeline = pipeline};
    Session session = {0};
    OK(vkCreateDataGraphPipelineSessionARM(device, &info, NULL, &session.handle));
    KEEP(vkDestroyDataGraphPipelineSessionARM, session.handle);

    // Khronos's samples have room for one bind point.
    const VkDataGraphPipelineSessionBindPointRequirementsInfoARM which = {
        ST(DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_REQUIREMENTS_INFO_ARM), NULL, session.handle};
    VkDataGraphPipelineSessionBindPointRequirementARM point = {
        ST(DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_REQUIREMENT_ARM)};
    uint32_t count = 1;
    OK(vkGetDataGraphPipelineSessionBindPointRequirementsARM(device, &which, &count, &point));
    const VkDataGraphPipelineSessionMemoryRequirementsInfoARM needs = {
        ST(DATA_GRAPH_PIPELINE_SESSION_MEMORY_REQUIREMENTS_INFO_ARM), NULL, session.handle, point.bindPoint};
    if (count == 0) return session;
    CHECK_EQUAL(point.numObjects, 1);
    VkMemoryRequirements2 requirements = {ST(MEMORY_REQUIREMENTS_2)};
    vkGetDataGraphPipelineSessionMemoryRequirementsARM(device, &needs, &requirements);
    session.requirements = requirements.memoryRequirements;

    // Past the start of its memory, as a sub-allocator would place it.
    VkMemoryRequirements padded = session.requirements;
    padded.size += padded.alignment;
    session.memory = allocate(padded, NULL);
    session.memory.bytes += padded.alignment;
    const VkBindDataGraphPipelineSessionMemoryInfoARM bind = {ST(BIND_DATA_GRAPH_PIPELINE_SESSION_MEMORY_INFO_ARM),
                                                              NULL,
                                                              session.handle,
                                                              point.bindPoint,
                                                              0,
                                                              session.memory.handle,
                                                              padded.alignment};
    OK(vkBindDataGraphPipelineSessionMemoryARM(device, 1, &bind));
    return session;
}

Subject adopt_graph(const GraphInfo *graph, VkPipeline pipeline) {
    return (Subject){VK_PIPELINE_BIND_POINT_DATA_GRAPH_ARM, pipeline, graph->info.layout, graph->set_layout,
                     make_session(pipeline)};
}

Subject graph_subject(const GraphInfo *graph) {
    VkPipeline pipeline;
    OK(try_graph(NULL, graph, &pipeline));
    return adopt_graph(graph, pipeline);
}

Subject make_subject(bool is_graph, VkDescriptorSetLayoutCreateFlags flags) {
    const bool is_in_buffer = flags & VK_DESCRIPTOR_SET_LAYOUT_CREATE_DESCRIPTOR_BUFFER_BIT_EXT;
    const VkPipelineCreateFlags pipeline_flags = is_in_buffer ? VK_PIPELINE_CREATE_DESCRIPTOR_BUFFER_BIT_EXT : 0;
    VkDescriptorSetLayout tensors = tensor_layout(2, flags);
    VkPipelineLayout layout = pipeline_layout(1, &tensors, is_graph ? 0 : 4);
    if (is_graph) {
        GraphInfo *graph = scale_info("scale.spv");
        graph->set_layout = tensors;
        graph->info.layout = layout;
        graph->info.flags = pipeline_flags;
        return graph_subject(graph);
    }
    VkComputePipelineCreateInfo *info = compute_info("add.spv", layout);
    info->flags = pipeline_flags;
    return (Subject){VK_PIPELINE_BIND_POINT_COMPUTE, compute_pipeline(info), layout, tensors};
}

VkCommandBuffer begin_as(VkCommandBufferLevel level, VkCommandBufferUsageFlags flags) {
    const VkCommandPoolCreateInfo pool_info = {ST(COMMAND_POOL_CREATE_INFO), NULL,
                                               VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family};
    VkCommandPool pool;
    OK(vkCreateCommandPool(device, &pool_info, NULL, &pool));
    const VkCommandBufferAllocateInfo info = {ST(COMMAND_BUFFER_ALLOCATE_INFO), NULL, KEEP(vkDestroyCommandPool, pool),
                                              level, 1};
    VkCommandBuffer commands;
    OK(vkAllocateCommandBuffers(device, &info, &commands));
    const VkCommandBufferInheritanceInfo nothing = {ST(COMMAND_BUFFER_INHERITANCE_INFO)};
    OK(vkBeginCommandBuffer(commands,
                            &(VkCommandBufferBeginInfo){ST(COMMAND_BUFFER_BEGIN_INFO), NULL, flags, &nothing}));
    return commands;
}

VkCommandBuffer begin(void) { return begin_as(VK_COMMAND_BUFFER_LEVEL_PRIMARY, 0); }

void bind_set(VkCommandBuffer commands, Subject subject, VkDescriptorSet set) {
    vkCmdBindDescriptorSets(commands, subject.point, subject.layout, 0, 1, &set, 0, NULL);
}

void push_integer(VkCommandBuffer commands, VkPipelineLayout layout, int32_t value) {
    vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, 4, &value);
}

void dispatch(VkCommandBuffer commands, Subject subject) {
    vkCmdBindPipeline(commands, subject.point, subject.pipeline);
    if (subject.session.handle) {
        vkCmdDispatchDataGraphARM(commands, subject.session.handle, NULL);
    } else {
        push_integer(commands, subject.layout, ADDEND);
        vkCmdDispatch(commands, 1, 1, 1);
    }
}

void apply(VkCommandBuffer commands, Subject subject, Tensor source, Tensor target) {
    bind_set(commands, subject, pair_set(subject.set_layout, source, target));
    dispatch(commands, subject);
}

void copy_tensor(VkCommandBuffer commands, Tensor source, Tensor target) {
    const VkTensorCopyARM whole = {ST(TENSOR_COPY_ARM), .dimensionCount = source.shape.rank};
    vkCmdCopyTensorARM(commands,
                       &(VkCopyTensorInfoARM){ST(COPY_TENSOR_INFO_ARM), NULL, source.handle, target.handle, 1, &whole});
}

#define EVERYTHING VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT

void memory_barrier(VkCommandBuffer commands, VkPipelineStageFlags2 source_stage, VkAccessFlags2 source_access,
                    VkPipelineStageFlags2 target_stage, VkAccessFlags2 target_access) {
    const VkMemoryBarrier2 barrier = {ST(MEMORY_BARRIER_2), NULL,         source_stage,
                                      source_access,        target_stage, target_access};
    vkCmdPipelineBarrier2(commands, &(VkDependencyInfo){ST(DEPENDENCY_INFO), .memoryBarrierCount = 1, &barrier});
}

void full_barrier(VkCommandBuffer commands) { memory_barrier(commands, EVERYTHING, EVERYTHING); }

void transition(VkCommandBuffer commands, VkImage image, VkImageLayout from, VkImageLayout to) {
    const VkImageMemoryBarrier2 barrier = {ST(IMAGE_MEMORY_BARRIER_2),
                                           NULL,
                                           EVERYTHING,
                                           EVERYTHING,
                                           from,
                                           to,
                                           .image = image,
                                           {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    full_barrier(commands);
    vkCmdPipelineBarrier2(commands, &(VkDependencyInfo){ST(DEPENDENCY_INFO), .imageMemoryBarrierCount = 1, &barrier});
    full_barrier(commands);
}

VkQueryPool timestamp_pool(VkCommandBuffer commands, uint32_t count) {
    const VkQueryPoolCreateInfo info = {ST(QUERY_POOL_CREATE_INFO), .queryType = VK_QUERY_TYPE_TIMESTAMP, count};
    VkQueryPool pool;
    OK(vkCreateQueryPool(device, &info, NULL, &pool));
    vkCmdResetQueryPool(commands, pool, 0, count);
    return KEEP(vkDestroyQueryPool, pool);
}

void end(VkCommandBuffer commands) {
    memory_barrier(commands, EVERYTHING, VK_PIPELINE_STAGE_2_HOST_BIT, VK_ACCESS_2_HOST_READ_BIT);
    OK(vkEndCommandBuffer(commands));
}

void submit(VkCommandBuffer commands) {
    OK(vkQueueSubmit(queues[0], 1, &(VkSubmitInfo){ST(SUBMIT_INFO), .commandBufferCount = 1, &commands}, NULL));
    OK(vkDeviceWaitIdle(device));
}

void finish(VkCommandBuffer commands) {
    end(commands);
    submit(commands);
}

void run(Subject subject, Tensor source, Tensor target) {
    VkCommandBuffer commands = begin();
    apply(commands, subject, source, target);
    finish(commands);
}

Subject buffer_subject(const char *name, VkDescriptorType type) {
    VkDescriptorSetLayout buffers =
        set_layout(1, &(VkDescriptorSetLayoutBinding){0, type, 1, VK_SHADER_STAGE_COMPUTE_BIT}, 0);
    VkPipelineLayout layout = pipeline_layout(1, &buffers, 4);
    return (Subject){VK_PIPELINE_BIND_POINT_COMPUTE, compute_pipeline(compute_info(name, layout)), layout, buffers};
}

VkDescriptorSet buffer_set(Subject subject, VkDescriptorType type, Buffer buffer) {
    VkDescriptorSet set = allocate_set(NULL, subject.set_layout);
    const VkDescriptorBufferInfo range = {buffer.handle, 0, 32};
    const VkWriteDescriptorSet write = {ST(WRITE_DESCRIPTOR_SET), NULL, set, 0, 0, 1, type, .pBufferInfo = &range};
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    return set;
}
