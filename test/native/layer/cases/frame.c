// A frame as Arm's Neural Graphics SDK makes one with READ_TENSORS_AS_IMAGES: images are cleared, a shader writes one,
// a model runs from its tensor to another's, and a shader reads that. It needs a discrete card's memory types.
#include "harness.h"

enum { ROUNDS = 30 };

typedef struct {
    VkImage image;
    Tensor tensor;
    VkExtent3D extent;
    Buffer texels;
    VkDescriptorSet set;
} Surface;

static Subject texel_shader(void) {
    const VkDescriptorSetLayoutBinding bindings[] = {
        {0, VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, 1, VK_SHADER_STAGE_COMPUTE_BIT},
        {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT}};
    VkDescriptorSetLayout set = set_layout(2, bindings, 0);
    VkPipelineLayout layout = pipeline_layout(1, &set, 4);
    return (Subject){VK_PIPELINE_BIND_POINT_COMPUTE, compute_pipeline(compute_info("texels.spv", layout)), layout, set};
}

// With a pool, the memory is older than the image, as it is under an engine's allocator.
static Surface make_surface(Shape shape, Subject shader, const Memory *pool, VkDeviceSize offset) {
    Surface it = {.extent = {shape.extents[2], shape.extents[1], 1}};
    const VkImageUsageFlags usage =
        VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TENSOR_ALIASING_BIT_ARM;
    VkMemoryRequirements needs;
    it.image = unbound_image(VK_FORMAT_R8G8B8A8_SINT, it.extent, VK_IMAGE_TILING_OPTIMAL, usage, &needs);
    shape.optimal = true;
    shape.usage = VK_TENSOR_USAGE_DATA_GRAPH_BIT_ARM | VK_TENSOR_USAGE_IMAGE_ALIASING_BIT_ARM;
    it.tensor = unbound_tensor(shape, 0, NULL);
    const Memory memory = pool ? *pool : allocate_unmappable(fit_both(needs, it.tensor.requirements));
    bind_tensor(&it.tensor, memory, offset);
    OK(vkBindImageMemory2(device, 1,
                          &(VkBindImageMemoryInfo){ST(BIND_IMAGE_MEMORY_INFO), NULL, it.image, memory.handle, offset}));

    const VkImageViewCreateInfo info = {ST(IMAGE_VIEW_CREATE_INFO), .image = it.image, VK_IMAGE_VIEW_TYPE_2D,
                                        VK_FORMAT_R8G8B8A8_SINT,
                                        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    VkDescriptorImageInfo view = {.imageLayout = VK_IMAGE_LAYOUT_TENSOR_ALIASING_ARM};
    OK(vkCreateImageView(device, &info, NULL, &view.imageView));
    KEEP(vkDestroyImageView, view.imageView);
    it.texels = make_buffer(4 * it.extent.width * it.extent.height, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    it.set = allocate_set(NULL, shader.set_layout);
    const VkDescriptorBufferInfo range = {it.texels.handle, 0, VK_WHOLE_SIZE};
    const VkWriteDescriptorSet writes[] = {
        {ST(WRITE_DESCRIPTOR_SET), NULL, it.set, 0, 0, 1, VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, &view},
        {ST(WRITE_DESCRIPTOR_SET), NULL, it.set, 1, 0, 1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, .pBufferInfo = &range}};
    vkUpdateDescriptorSets(device, 2, writes, 0, NULL);
    return it;
}

static void clear(VkCommandBuffer commands, Surface surface) {
    transition(commands, surface.image, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    vkCmdClearColorImage(commands, surface.image, VK_IMAGE_LAYOUT_GENERAL, &(VkClearColorValue){.int32 = {1, 1, 1, 1}},
                         1, &(VkImageSubresourceRange){VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1});
    transition(commands, surface.image, VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_TENSOR_ALIASING_ARM);
}

static void move_texels(VkCommandBuffer commands, Subject shader, Surface surface, bool reads_image) {
    full_barrier(commands);
    vkCmdBindPipeline(commands, shader.point, shader.pipeline);
    bind_set(commands, shader, surface.set);
    push_integer(commands, shader.layout, reads_image);
    vkCmdDispatch(commands, (surface.extent.width + 7) / 8, (surface.extent.height + 7) / 8, 1);
    full_barrier(commands);
}

// Its session is in the device's own memory, which matters to its speed.
static Subject local_graph(Model model, Shape input, Shape output) {
    model.graph->resources[0].pNext = describe(input);
    model.graph->resources[1].pNext = describe(output);
    Subject graph = graph_subject(model.graph);
    if (graph.session.requirements.size == 0) return graph;
    const VkDataGraphPipelineSessionCreateInfoARM info = {ST(DATA_GRAPH_PIPELINE_SESSION_CREATE_INFO_ARM),
                                                          .dataGraphPipeline = graph.pipeline};
    OK(vkCreateDataGraphPipelineSessionARM(device, &info, NULL, &graph.session.handle));
    const VkBindDataGraphPipelineSessionMemoryInfoARM bind = {
        ST(BIND_DATA_GRAPH_PIPELINE_SESSION_MEMORY_INFO_ARM), NULL,
        KEEP(vkDestroyDataGraphPipelineSessionARM, graph.session.handle),
        .memory = allocate_unmappable(graph.session.requirements).handle};
    OK(vkBindDataGraphPipelineSessionMemoryARM(device, 1, &bind));
    return graph;
}

// The device's time for the quickest of several runs.
static double microseconds_for(Subject graph, Tensor source, Tensor target) {
    VkCommandBuffer commands = begin();
    VkQueryPool pool = timestamp_pool(commands, ROUNDS + 1);
    bind_set(commands, graph, pair_set(graph.set_layout, source, target));
    for (uint32_t round = 0; round <= ROUNDS; round++) {
        dispatch(commands, graph);
        full_barrier(commands);
        vkCmdWriteTimestamp2(commands, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, pool, round);
    }
    finish(commands);
    uint64_t ticks[ROUNDS + 1], least = UINT64_MAX;
    OK(vkGetQueryPoolResults(device, pool, 0, ROUNDS + 1, sizeof ticks, ticks, sizeof *ticks, VK_QUERY_RESULT_64_BIT));
    for (int i = 0; i < ROUNDS; i++)
        if (ticks[i + 1] - ticks[i] < least) least = ticks[i + 1] - ticks[i];
    return least * driver_properties().limits.timestampPeriod / 1e3;
}

static Tensor local_tensor(Shape shape) {
    Tensor tensor = unbound_tensor(shape, 0, NULL);
    bind_tensor(&tensor, allocate_unmappable(tensor.requirements), 0);
    return tensor;
}

static void check_frame(bool is_pooled) {
    const Bytes input = model_file("frame", "input"), expected = model_file("frame", "output");
    const Model model = read_model("frame");
    const Subject shader = texel_shader();
    // Each half has room for padded rows.
    const VkDeviceSize half = (2 * (input.size + expected.size) | 0xffff) + 1;
    const Memory pool = allocate_unmappable((VkMemoryRequirements){2 * half, 1, UINT32_MAX});
    const Surface source = make_surface(model.input, shader, is_pooled ? &pool : NULL, 0);
    const Surface target = make_surface(model.output, shader, is_pooled ? &pool : NULL, is_pooled ? half : 0);
    const Subject graph = local_graph(model, source.tensor.shape, target.tensor.shape);
    memcpy(source.texels.bytes, input.data, input.size);

    VkCommandBuffer commands = begin();
    clear(commands, source);
    clear(commands, target);
    move_texels(commands, shader, source, false);
    apply(commands, graph, source.tensor, target.tensor);
    move_texels(commands, shader, target, true);
    end(commands);
    for (int frame = 0; frame < 3; frame++) {
        memset(target.texels.bytes, POISON, expected.size);
        submit(commands);
        CHECK_EACH(target.texels.bytes, expected.size, ((uint8_t *)expected.data)[i]);
    }
    const double aliased = microseconds_for(graph, source.tensor, target.tensor);
    const Subject plain = local_graph(model, model.input, model.output);
    printf("aliased %.1f us, unaliased %.1f us\n", aliased,
           microseconds_for(plain, local_tensor(model.input), local_tensor(model.output)));
}

CASE(frame_in_memory_of_its_own, ON_REQUEST) { check_frame(false); }
CASE(frame_in_pooled_memory, ON_REQUEST) { check_frame(true); }
