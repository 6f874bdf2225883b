// Tensors in the vertex and fragment stages, in one frame with a graph.
#include "harness.h"

static const VkFormat FORMAT = VK_FORMAT_R32_SINT;
static const VkRect2D AREA = {{0, 0}, {8, 1}};

static VkPipeline painting_pipeline(VkPipelineLayout layout, bool is_inline) {
    VkPipelineShaderStageCreateInfo stages[2];
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "paint.spv" : "corners.spv";
        stages[i] = (VkPipelineShaderStageCreateInfo){ST(PIPELINE_SHADER_STAGE_CREATE_INFO),
                                                      is_inline ? module_info(name) : NULL,
                                                      0,
                                                      i ? VK_SHADER_STAGE_FRAGMENT_BIT : VK_SHADER_STAGE_VERTEX_BIT,
                                                      is_inline ? NULL : make_module(name),
                                                      "main"};
    }
    const VkPipelineRenderingCreateInfo rendering = {ST(PIPELINE_RENDERING_CREATE_INFO), .colorAttachmentCount = 1,
                                                     &FORMAT};
    const VkPipelineVertexInputStateCreateInfo vertices = {ST(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO)};
    const VkPipelineInputAssemblyStateCreateInfo assembly = {ST(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
                                                             .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST};
    const VkPipelineViewportStateCreateInfo viewport = {ST(PIPELINE_VIEWPORT_STATE_CREATE_INFO), .viewportCount = 1,
                                                        &(VkViewport){0, 0, 8, 1, 0, 1}, 1, &AREA};
    const VkPipelineRasterizationStateCreateInfo raster = {ST(PIPELINE_RASTERIZATION_STATE_CREATE_INFO),
                                                           .lineWidth = 1};
    const VkPipelineMultisampleStateCreateInfo samples = {ST(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO),
                                                          .rasterizationSamples = 1};
    const VkPipelineColorBlendStateCreateInfo blend = {ST(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO), .attachmentCount = 1,
                                                       &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 0xf}};
    const VkGraphicsPipelineCreateInfo info = {ST(GRAPHICS_PIPELINE_CREATE_INFO),
                                               &rendering,
                                               0,
                                               2,
                                               stages,
                                               &vertices,
                                               &assembly,
                                               NULL,
                                               &viewport,
                                               &raster,
                                               &samples,
                                               NULL,
                                               &blend,
                                               NULL,
                                               layout};
    VkPipeline pipeline;
    OK(vkCreateGraphicsPipelines(device, NULL, 1, &info, NULL, &pipeline));
    return KEEP(vkDestroyPipeline, pipeline);
}

static void draw_into(VkCommandBuffer commands, VkImage image) {
    const VkImageViewCreateInfo info = {ST(IMAGE_VIEW_CREATE_INFO), .image = image, VK_IMAGE_VIEW_TYPE_2D, FORMAT,
                                        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    VkImageView view;
    OK(vkCreateImageView(device, &info, NULL, &view));
    const VkRenderingAttachmentInfo color = {ST(RENDERING_ATTACHMENT_INFO), NULL, KEEP(vkDestroyImageView, view),
                                             VK_IMAGE_LAYOUT_GENERAL, .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR};
    vkCmdBeginRendering(commands, &(VkRenderingInfo){ST(RENDERING_INFO), .renderArea = AREA, 1, 0, 1, &color});
    vkCmdDraw(commands, 3, 1, 0, 0);
    vkCmdEndRendering(commands);
}

static void draw_graph_output(bool is_inline) {
    VkPhysicalDeviceTensorPropertiesARM limits = {ST(PHYSICAL_DEVICE_TENSOR_PROPERTIES_ARM)};
    query_properties(&limits);
    CHECK(limits.shaderTensorSupportedStages & VK_SHADER_STAGE_VERTEX_BIT);
    CHECK(limits.shaderTensorSupportedStages & VK_SHADER_STAGE_FRAGMENT_BIT);

    Tensor corners = make_tensor((Shape){FORMAT, 2, {3, 2}}), scaled = counting(0), negated = counting(0);
    memcpy(corners.ints, (int32_t[]){-1, -1, 5, -1, -1, 5}, 24);
    VkDescriptorSetLayout tensors = tensor_layout(3, 0);
    VkPipelineLayout layout = pipeline_layout(1, &tensors, 0);
    VkDescriptorSet set = pair_set(tensors, corners, scaled);
    write_tensor(set, 2, 0, negated);
    VkMemoryRequirements requirements;
    VkImage image = unbound_image(FORMAT, (VkExtent3D){8, 1, 1}, VK_IMAGE_TILING_OPTIMAL,
                                  VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT, &requirements);
    OK(vkBindImageMemory(device, image, allocate(requirements, NULL).handle, 0));
    Buffer pixels = make_buffer(32, 0);

    VkCommandBuffer commands = begin();
    transition(commands, image, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, painting_pipeline(layout, is_inline));
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout, 0, 1, &set, 0, NULL);
    apply(commands, make_subject(true, 0), counting(3), scaled);
    memory_barrier(commands, GRAPH_STAGE, GRAPH_WRITE, VK_PIPELINE_STAGE_2_FRAGMENT_SHADER_BIT,
                   VK_ACCESS_2_SHADER_READ_BIT);
    draw_into(commands, image);
    full_barrier(commands);
    const VkBufferImageCopy all = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = {8, 1, 1}};
    vkCmdCopyImageToBuffer(commands, image, VK_IMAGE_LAYOUT_GENERAL, pixels.handle, 1, &all);
    finish(commands);
    CHECK_EACH(pixels.ints, 8, SCALED(3, i));
    CHECK_EACH(negated.ints, 8, -SCALED(3, i));
}

TEST(vertex_and_fragment_shaders) { draw_graph_output(false); }
TEST(inline_vertex_and_fragment_shaders) { draw_graph_output(true); }
