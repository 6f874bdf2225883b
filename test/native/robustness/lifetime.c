#include "lifetime.h"
#include <pthread.h>

// More rows than a buffer copy serves, so that the copy kernel runs.
enum { ROWS = 32, COLUMNS = 2, PITCH = 3, ELEMENTS = ROWS * COLUMNS };

static void give_up(const char *call, VkResult result) { fail(__FILE__, __LINE__, "%s returned %d", call, result); }
void (*on_failure)(const char *, VkResult) = give_up;

#define TRY(call)                                                                                                      \
    for (VkResult result; (result = (call)) != VK_SUCCESS;) on_failure(#call, result)

#define MORE_FUNCTIONS(X) X(CreateFence) X(DestroyFence) X(WaitForFences) X(ResetFences)
#define DEFINE(name) static PFN_vk##name vk##name;
#define LOAD(name) CHECK(vk##name = (PFN_vk##name)vkGetDeviceProcAddr(device, "vk" #name));
MORE_FUNCTIONS(DEFINE)

static Bytes graph_code, shader_code;
static pthread_mutex_t queue_locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

static const VkTensorDescriptionARM PACKED = {ST(TENSOR_DESCRIPTION_ARM),
                                              NULL,
                                              VK_TENSOR_TILING_LINEAR_ARM,
                                              VK_FORMAT_R32_SINT,
                                              2,
                                              (int64_t[]){ROWS, COLUMNS},
                                              NULL,
                                              VK_TENSOR_USAGE_SHADER_BIT_ARM | VK_TENSOR_USAGE_DATA_GRAPH_BIT_ARM |
                                                  VK_TENSOR_USAGE_TRANSFER_SRC_BIT_ARM |
                                                  VK_TENSOR_USAGE_TRANSFER_DST_BIT_ARM};

void open_small_device(void) {
    const char *extensions[] = {"VK_ARM_tensors", "VK_ARM_data_graph", "VK_KHR_maintenance5",
                                "VK_KHR_deferred_host_operations", NULL};
    VkPhysicalDeviceDataGraphFeaturesARM graphs = {ST(PHYSICAL_DEVICE_DATA_GRAPH_FEATURES_ARM), .dataGraph = true,
                                                   .dataGraphShaderModule = true};
    VkPhysicalDeviceTensorFeaturesARM tensors = {ST(PHYSICAL_DEVICE_TENSOR_FEATURES_ARM), &graphs,
                                                 .tensorNonPacked = true, .shaderTensorAccess = true, .tensors = true};
    VkPhysicalDeviceVulkan13Features core = {ST(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES), &tensors,
                                             .synchronization2 = true};
    TRY(try_device(extensions, &core, NULL));
    MORE_FUNCTIONS(LOAD)
    graph_code = asset("graph.spv");
    shader_code = asset("shader.spv");
}

static int32_t *allocate_mapped(VkMemoryRequirements needs, VkDeviceMemory *memory) {
    const VkMemoryPropertyFlags wanted = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkPhysicalDeviceMemoryProperties all;
    vkGetPhysicalDeviceMemoryProperties(physical, &all);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) || (all.memoryTypes[type].propertyFlags & wanted) != wanted)
        CHECK(++type < all.memoryTypeCount);
    const VkMemoryAllocateInfo info = {ST(MEMORY_ALLOCATE_INFO), NULL, needs.size, type};
    TRY(vkAllocateMemory(device, &info, NULL, memory));
    void *bytes;
    TRY(vkMapMemory(device, *memory, 0, VK_WHOLE_SIZE, 0, &bytes));
    return memset(bytes, POISON, needs.size);
}

static void create_tensors(Lifetime *it) {
    VkTensorDescriptionARM padded = PACKED;
    padded.pStrides = (int64_t[]){PITCH * sizeof(int32_t), sizeof(int32_t)};
    for (uint32_t i = 0; i < COUNT(it->tensors); i++) {
        const VkTensorCreateInfoARM info = {ST(TENSOR_CREATE_INFO_ARM), .pDescription = i == 0 ? &padded : &PACKED};
        TRY(vkCreateTensorARM(device, &info, NULL, &it->tensors[i]));
        it->output = allocate_mapped(tensor_requirements(it->tensors[i]), &it->memory[i]);
        if (i == 0) it->input = it->output;
        const VkBindTensorMemoryInfoARM bind = {ST(BIND_TENSOR_MEMORY_INFO_ARM), NULL, it->tensors[i], it->memory[i]};
        TRY(vkBindTensorMemoryARM(device, 1, &bind));
        const VkTensorViewCreateInfoARM view = {ST(TENSOR_VIEW_CREATE_INFO_ARM), NULL, 0, it->tensors[i],
                                                PACKED.format};
        TRY(vkCreateTensorViewARM(device, &view, NULL, &it->views[i]));
    }
}

static void create_descriptors(Lifetime *it) {
    const VkDescriptorSetLayoutBinding bindings[] = {{0, VK_DESCRIPTOR_TYPE_TENSOR_ARM, 1, VK_SHADER_STAGE_ALL},
                                                     {1, VK_DESCRIPTOR_TYPE_TENSOR_ARM, 1, VK_SHADER_STAGE_ALL}};
    const VkDescriptorSetLayoutCreateInfo set_layout = {ST(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), NULL, 0, 2, bindings};
    TRY(vkCreateDescriptorSetLayout(device, &set_layout, NULL, &it->set_layout));
    const VkPipelineLayoutCreateInfo layout = {ST(PIPELINE_LAYOUT_CREATE_INFO), NULL, 0, 1, &it->set_layout};
    TRY(vkCreatePipelineLayout(device, &layout, NULL, &it->graph_layout));
    TRY(vkCreatePipelineLayout(device, &layout, NULL, &it->shader_layout));
    const VkDescriptorPoolCreateInfo pool = {
        ST(DESCRIPTOR_POOL_CREATE_INFO), NULL, 0, 2, 1, &(VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_TENSOR_ARM, 4}};
    TRY(vkCreateDescriptorPool(device, &pool, NULL, &it->descriptor_pool));
    const VkDescriptorSetAllocateInfo set = {ST(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, it->descriptor_pool, 1,
                                             &it->set_layout};
    for (uint32_t i = 0; i < COUNT(it->sets); i++) {
        TRY(vkAllocateDescriptorSets(device, &set, &it->sets[i]));
        const VkWriteDescriptorSetTensorARM views = {ST(WRITE_DESCRIPTOR_SET_TENSOR_ARM), NULL, 2, &it->views[1 + i]};
        const VkWriteDescriptorSet write = {ST(WRITE_DESCRIPTOR_SET),     &views, it->sets[i], 0, 0, 2,
                                            VK_DESCRIPTOR_TYPE_TENSOR_ARM};
        vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    }
}

static VkShaderModuleCreateInfo code_info(Bytes code) {
    return (VkShaderModuleCreateInfo){ST(SHADER_MODULE_CREATE_INFO), NULL, 0, code.size, code.data};
}

static void create_pipelines(Lifetime *it) {
    int32_t factors[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++) factors[i] = i + 2;
    const VkShaderModuleCreateInfo graph_info = code_info(graph_code), shader_info = code_info(shader_code);
    VkShaderModule module;
    TRY(vkCreateShaderModule(device, &graph_info, NULL, &module));
    const VkDataGraphPipelineConstantARM constant = {ST(DATA_GRAPH_PIPELINE_CONSTANT_ARM), &PACKED, 0, factors};
    const VkDataGraphPipelineShaderModuleCreateInfoARM source = {
        ST(DATA_GRAPH_PIPELINE_SHADER_MODULE_CREATE_INFO_ARM), NULL, module, "main", NULL, 1, &constant};
    const VkDataGraphPipelineResourceInfoARM resources[] = {{ST(DATA_GRAPH_PIPELINE_RESOURCE_INFO_ARM), &PACKED, 0, 0},
                                                            {ST(DATA_GRAPH_PIPELINE_RESOURCE_INFO_ARM), &PACKED, 0, 1}};
    const VkDataGraphPipelineCreateInfoARM graph = {
        ST(DATA_GRAPH_PIPELINE_CREATE_INFO_ARM), &source, 0, it->graph_layout, 2, resources};
    TRY(vkCreatePipelineCache(device, &(VkPipelineCacheCreateInfo){ST(PIPELINE_CACHE_CREATE_INFO)}, NULL, &it->cache));
    TRY(vkCreateDataGraphPipelinesARM(device, NULL, it->cache, 1, &graph, NULL, &it->graph));
    vkDestroyShaderModule(device, module, NULL);

    const VkPipelineShaderStageCreateInfo stage = {ST(PIPELINE_SHADER_STAGE_CREATE_INFO), &shader_info, 0,
                                                   VK_SHADER_STAGE_COMPUTE_BIT,           NULL,         "main"};
    const VkComputePipelineCreateInfo shader = {ST(COMPUTE_PIPELINE_CREATE_INFO), NULL, 0, stage, it->shader_layout};
    TRY(vkCreateComputePipelines(device, it->cache, 1, &shader, NULL, &it->shader));
}

static void create_session(Lifetime *it) {
    const VkDataGraphPipelineSessionCreateInfoARM info = {ST(DATA_GRAPH_PIPELINE_SESSION_CREATE_INFO_ARM),
                                                          .dataGraphPipeline = it->graph};
    TRY(vkCreateDataGraphPipelineSessionARM(device, &info, NULL, &it->session));
    const VkDataGraphPipelineSessionMemoryRequirementsInfoARM query = {
        ST(DATA_GRAPH_PIPELINE_SESSION_MEMORY_REQUIREMENTS_INFO_ARM), NULL, it->session};
    VkMemoryRequirements2 needs = {ST(MEMORY_REQUIREMENTS_2)};
    vkGetDataGraphPipelineSessionMemoryRequirementsARM(device, &query, &needs);
    allocate_mapped(needs.memoryRequirements, &it->memory[4]);
    const VkBindDataGraphPipelineSessionMemoryInfoARM bind = {ST(BIND_DATA_GRAPH_PIPELINE_SESSION_MEMORY_INFO_ARM),
                                                              NULL, it->session, .memory = it->memory[4]};
    TRY(vkBindDataGraphPipelineSessionMemoryARM(device, 1, &bind));
}

static VkResult record(Lifetime *it) {
    const VkPipelineBindPoint graph = VK_PIPELINE_BIND_POINT_DATA_GRAPH_ARM, compute = VK_PIPELINE_BIND_POINT_COMPUTE;
    const VkCopyTensorInfoARM copy = {ST(COPY_TENSOR_INFO_ARM), NULL, it->tensors[0],
                                      it->tensors[1],           1,    &(VkTensorCopyARM){ST(TENSOR_COPY_ARM)}};
    VkCommandBuffer commands = it->commands;
    TRY(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){ST(COMMAND_BUFFER_BEGIN_INFO)}));
    vkCmdBindPipeline(commands, compute, it->shader);
    vkCmdBindDescriptorSets(commands, compute, it->shader_layout, 0, 1, &it->sets[1], 0, NULL);
    vkCmdBindPipeline(commands, graph, it->graph);
    vkCmdBindDescriptorSets(commands, graph, it->graph_layout, 0, 1, &it->sets[0], 0, NULL);
    full_barrier(commands);
    vkCmdCopyTensorARM(commands, &copy);
    full_barrier(commands);
    vkCmdDispatchDataGraphARM(commands, it->session, NULL);
    full_barrier(commands);
    vkCmdDispatch(commands, 1, 1, 1);
    memory_barrier(commands, VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT, VK_ACCESS_2_SHADER_WRITE_BIT,
                   VK_PIPELINE_STAGE_2_HOST_BIT, VK_ACCESS_2_HOST_READ_BIT);
    return vkEndCommandBuffer(commands);
}

void create_lifetime(Lifetime *it) {
    create_tensors(it);
    create_descriptors(it);
    create_pipelines(it);
    create_session(it);
    const VkCommandPoolCreateInfo pool = {ST(COMMAND_POOL_CREATE_INFO), NULL,
                                          VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family};
    TRY(vkCreateCommandPool(device, &pool, NULL, &it->command_pool));
    const VkCommandBufferAllocateInfo commands = {ST(COMMAND_BUFFER_ALLOCATE_INFO), NULL, it->command_pool,
                                                  VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    TRY(vkAllocateCommandBuffers(device, &commands, &it->commands));
    TRY(record(it));
    TRY(vkCreateFence(device, &(VkFenceCreateInfo){ST(FENCE_CREATE_INFO)}, NULL, &it->fence));
}

// Odd seeds take the second queue, if there is one.
static VkResult submit_once(Lifetime *it, int32_t seed) {
    const uint32_t index = seed % queue_count;
    const VkSubmitInfo batch = {ST(SUBMIT_INFO), .commandBufferCount = 1, &it->commands};
    pthread_mutex_lock(&queue_locks[index]);
    const VkResult result = vkQueueSubmit(queues[index], 1, &batch, it->fence);
    pthread_mutex_unlock(&queue_locks[index]);
    return result;
}

VkResult run_lifetime(Lifetime *it, int32_t seed) {
    for (int i = 0; i < ELEMENTS; i++) it->input[i / COLUMNS * PITCH + i % COLUMNS] = seed + i;
    for (VkResult result; (result = submit_once(it, seed)) != VK_SUCCESS;) {
        if (result == VK_ERROR_DEVICE_LOST) return result;
        on_failure("vkQueueSubmit", result);
    }
    OK(vkWaitForFences(device, 1, &it->fence, true, UINT64_MAX));
    OK(vkResetFences(device, 1, &it->fence));
    // See graph.spv in program.ts, and shader.comp.
    CHECK_EACH(it->output, ELEMENTS, (seed + i) * (i + 2) + 2 * (seed + (i & ~1)) + 1 + 1000);
    return VK_SUCCESS;
}

void destroy_lifetime(Lifetime *it) {
    // The pipeline goes first: what it has left running is the layer's to wait for.
    vkDestroyPipeline(device, it->graph, NULL);
    vkDestroyPipeline(device, it->shader, NULL);
    vkDestroyPipelineCache(device, it->cache, NULL);
    vkDestroyDataGraphPipelineSessionARM(device, it->session, NULL);
    vkDestroyFence(device, it->fence, NULL);
    vkDestroyDescriptorSetLayout(device, it->set_layout, NULL);
    vkDestroyPipelineLayout(device, it->graph_layout, NULL);
    vkDestroyPipelineLayout(device, it->shader_layout, NULL);
    vkDestroyCommandPool(device, it->command_pool, NULL);
    vkDestroyDescriptorPool(device, it->descriptor_pool, NULL);
    for (uint32_t i = 0; i < COUNT(it->tensors); i++) {
        vkDestroyTensorViewARM(device, it->views[i], NULL);
        vkDestroyTensorARM(device, it->tensors[i], NULL);
    }
    for (uint32_t i = 0; i < COUNT(it->memory); i++) vkFreeMemory(device, it->memory[i], NULL);
}

void live(int32_t seed) {
    Lifetime it;
    create_lifetime(&it);
    OK(run_lifetime(&it, seed));
    OK(run_lifetime(&it, seed + 1));
    destroy_lifetime(&it);
}
