// Times shaders/speed.comp on tensors and on storage buffers, after checking that both give the same bytes.
#include "harness.h"

enum { CHANNELS = 16, ROUNDS = 10 };

typedef struct {
    VkDescriptorSet set;
    VkPipelineLayout layout;
} Bound;

typedef struct {
    uint32_t extents[3];
    VkDeviceSize bytes;
    Buffer buffers[3];
    Bound as_buffers, as_tensors;
} Images;

// Each image is a buffer and a tensor on the same device-local memory.
static Images make_images(VkFormat format, int size, uint32_t side) {
    Images images = {{side, side, CHANNELS}, (VkDeviceSize)side * side * CHANNELS * size};
    VkDescriptorSetLayoutBinding bindings[3];
    for (uint32_t i = 0; i < 3; i++)
        bindings[i] =
            (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
    const VkDescriptorSetLayout buffers = set_layout(3, bindings, 0), tensors = tensor_layout(3, 0);
    images.as_buffers = (Bound){allocate_set(NULL, buffers), pipeline_layout(1, &buffers, 12)};
    images.as_tensors = (Bound){allocate_set(NULL, tensors), pipeline_layout(1, &tensors, 12)};

    VkPhysicalDeviceMemoryProperties types;
    vkGetPhysicalDeviceMemoryProperties(physical, &types);
    for (uint32_t i = 0; i < 3; i++) {
        VkMemoryRequirements needs;
        VkBuffer buffer = images.buffers[i].handle =
            unbound_buffer(images.bytes, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, &needs);
        Tensor tensor = unbound_tensor((Shape){format, 4, {1, side, side, CHANNELS}}, 0, NULL);
        needs = fit_both(needs, tensor.requirements);
        uint32_t type = 0;
        while (!(needs.memoryTypeBits >> type & 1 &&
                 types.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT))
            CHECK(++type < types.memoryTypeCount);
        needs.memoryTypeBits = 1u << type;
        Memory memory = allocate(needs, NULL);
        OK(vkBindBufferMemory(device, buffer, memory.handle, 0));
        bind_tensor(&tensor, memory, 0);
        write_tensor(images.as_tensors.set, i, 0, tensor);
        const VkWriteDescriptorSet write = {ST(WRITE_DESCRIPTOR_SET),
                                            NULL,
                                            images.as_buffers.set,
                                            i,
                                            0,
                                            1,
                                            VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                            .pBufferInfo = &(VkDescriptorBufferInfo){buffer, 0, images.bytes}};
        vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    }

    // Small whole numbers, so that float sums are exact in any order.
    Buffer data = make_buffer(images.bytes, 0);
    for (VkDeviceSize i = 0; i < images.bytes / size; i++) {
        if (size == 1)
            data.bytes[i] = i % 7;
        else
            ((float *)data.bytes)[i] = i % 7;
    }
    VkCommandBuffer commands = begin();
    for (int i = 0; i < 2; i++)
        vkCmdCopyBuffer(commands, data.handle, images.buffers[i].handle, 1, &(VkBufferCopy){.size = images.bytes});
    full_barrier(commands);
    finish(commands);
    return images;
}

// The quickest dispatch, in microseconds.
static double time_shader(const Images *images, const char *variant, bool on_tensors, int work, int count,
                          Buffer result) {
    char name[64];
    snprintf(name, sizeof name, "speed-%s-%s.spv", variant, on_tensors ? "TENSORS" : "BUFFERS");
    const Bound bound = on_tensors ? images->as_tensors : images->as_buffers;
    VkComputePipelineCreateInfo *info = compute_info(name, bound.layout);
    info->stage.pSpecializationInfo = specialize(1, &work);
    VkCommandBuffer commands = begin();
    VkQueryPool pool = timestamp_pool(commands, 2 * ROUNDS);
    vkCmdFillBuffer(commands, images->buffers[2].handle, 0, images->bytes, on_tensors);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, compute_pipeline(info));
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, bound.layout, 0, 1, &bound.set, 0, NULL);
    vkCmdPushConstants(commands, bound.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, 12, images->extents);
    for (int i = 0; i < 2 * ROUNDS; i++) {
        if (i % 2) vkCmdDispatch(commands, images->extents[1] * CHANNELS / count / 256, images->extents[0], 1);
        full_barrier(commands);
        vkCmdWriteTimestamp2(commands, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, pool, i);
    }
    vkCmdCopyBuffer(commands, images->buffers[2].handle, result.handle, 1, &(VkBufferCopy){.size = images->bytes});
    full_barrier(commands);
    end(commands);
    // An idle GPU lowers its clock.
    const double start = microseconds();
    do submit(commands);
    while (driver_properties().deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU &&
           microseconds() - start < (work || on_tensors ? 4e4 : 3e5));

    uint64_t times[2 * ROUNDS], quickest = UINT64_MAX;
    OK(vkGetQueryPoolResults(device, pool, 0, 2 * ROUNDS, sizeof times, times, 8, VK_QUERY_RESULT_64_BIT));
    for (int i = 0; i < 2 * ROUNDS; i += 2)
        if (times[i + 1] - times[i] < quickest) quickest = times[i + 1] - times[i];
    return quickest * driver_properties().limits.timestampPeriod / 1e3;
}

static void compare(const char *variant, VkFormat format, int size, int count) {
    const char *names[] = {"sum", "3x3 filter", "1x1 convolution"};
    const Images images =
        make_images(format, size, driver_properties().deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? 64 : 1024);
    const Buffer results[] = {make_buffer(images.bytes, 0), make_buffer(images.bytes, 0)};
    for (int work = 0; work < 3; work++) {
        const double buffers = time_shader(&images, variant, false, work, count, results[0]);
        const double tensors = time_shader(&images, variant, true, work, count, results[1]);
        CHECK_EQUAL(memcmp(results[0].bytes, results[1].bytes, images.bytes), 0);
        printf("%-9s %-16s buffers %7.1f us, tensors %7.1f us: %.2fx\n", variant, names[work], buffers, tensors,
               tensors / buffers);
    }
    destroy_kept();
}

CASE(print_shader_times, ON_REQUEST) {
    compare("float-1", VK_FORMAT_R32_SFLOAT, 4, 1);
    compare("float-4", VK_FORMAT_R32_SFLOAT, 4, 4);
    compare("int8_t-4", VK_FORMAT_R8_SINT, 1, 4);
}
