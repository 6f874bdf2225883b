// Optional state that meets graphs and tensors: render passes, conditional rendering and shader objects.
#include "harness.h"

#define LOAD(name) const PFN_vk##name vk##name = (PFN_vk##name)vkGetDeviceProcAddr(device, "vk" #name)

static const VkFormat FORMAT = VK_FORMAT_R8G8B8A8_UINT;
static const VkImageLayout ALIASING = VK_IMAGE_LAYOUT_TENSOR_ALIASING_ARM;
static const VkRect2D AREA = {{0, 0}, {13, 7}};

// Only the pass's own final layout and dependency stand between its clear and a graph.
static void clear_for_graph(VkCommandBuffer commands, VkImage image, VkClearValue color) {
    LOAD(CreateRenderPass2);
    LOAD(DestroyRenderPass);
    LOAD(CreateFramebuffer);
    LOAD(DestroyFramebuffer);
    LOAD(CmdBeginRenderPass);
    LOAD(CmdEndRenderPass);
    const VkAttachmentDescription2 attachment = {ST(ATTACHMENT_DESCRIPTION_2), .format = FORMAT, 1,
                                                 VK_ATTACHMENT_LOAD_OP_CLEAR, .finalLayout = ALIASING};
    const VkAttachmentReference2 reference = {ST(ATTACHMENT_REFERENCE_2),
                                              .layout = VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL};
    const VkSubpassDescription2 subpass = {ST(SUBPASS_DESCRIPTION_2), .colorAttachmentCount = 1, &reference};
    // Validation 1.4.341 does not know that a queue can run the graph stage of a subpass dependency.
    const bool is_general = validation == VALIDATION_ABOVE;
    const VkMemoryBarrier2 barrier = {ST(MEMORY_BARRIER_2),
                                      NULL,
                                      VK_PIPELINE_STAGE_2_COLOR_ATTACHMENT_OUTPUT_BIT,
                                      VK_ACCESS_2_COLOR_ATTACHMENT_WRITE_BIT,
                                      is_general ? VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT : GRAPH_STAGE,
                                      is_general ? VK_ACCESS_2_MEMORY_READ_BIT : GRAPH_READ};
    const VkSubpassDependency2 dependency = {ST(SUBPASS_DEPENDENCY_2), &barrier, 0, VK_SUBPASS_EXTERNAL};
    const VkRenderPassCreateInfo2 pass_info = {
        ST(RENDER_PASS_CREATE_INFO_2), NULL, 0, 1, &attachment, 1, &subpass, 1, &dependency};
    VkRenderPass pass;
    OK(vkCreateRenderPass2(device, &pass_info, NULL, &pass));
    KEEP(vkDestroyRenderPass, pass);

    const VkImageViewCreateInfo view_info = {ST(IMAGE_VIEW_CREATE_INFO), .image = image, VK_IMAGE_VIEW_TYPE_2D, FORMAT,
                                             .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    VkImageView view;
    OK(vkCreateImageView(device, &view_info, NULL, &view));
    KEEP(vkDestroyImageView, view);
    const VkFramebufferCreateInfo frame_info = {ST(FRAMEBUFFER_CREATE_INFO), NULL, 0, pass, 1, &view, 13, 7, 1};
    VkFramebuffer frame;
    OK(vkCreateFramebuffer(device, &frame_info, NULL, &frame));
    const VkRenderPassBeginInfo begin_info = {
        ST(RENDER_PASS_BEGIN_INFO), NULL, pass, KEEP(vkDestroyFramebuffer, frame), AREA, 1, &color};
    vkCmdBeginRenderPass(commands, &begin_info, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdEndRenderPass(commands);
}

TEST(render_pass_feeds_a_graph_through_an_alias) {
    const Shape packed = {VK_FORMAT_R8_SINT, 4, {1, 7, 13, 4}};
    Shape aliased = packed;
    aliased.optimal = true;
    aliased.usage = VK_TENSOR_USAGE_IMAGE_ALIASING_BIT_ARM | VK_TENSOR_USAGE_DATA_GRAPH_BIT_ARM;
    const VkImageUsageFlags usage = VK_IMAGE_USAGE_TENSOR_ALIASING_BIT_ARM | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    VkMemoryRequirements requirements;
    VkImage image = unbound_image(FORMAT, (VkExtent3D){13, 7, 1}, VK_IMAGE_TILING_OPTIMAL, usage, &requirements);
    Tensor source = unbound_tensor(aliased, 0, NULL), target = make_tensor(packed);
    Memory memory = allocate(fit_both(requirements, source.requirements), NULL);
    OK(vkBindImageMemory(device, image, memory.handle, 0));
    bind_tensor(&source, memory, 0);

    VkCommandBuffer commands = begin();
    clear_for_graph(commands, image, (VkClearValue){.color.uint32 = {1, 2, 3, 4}});
    apply(commands, graph_subject(graph_info("invert.spv", aliased, packed)), source, target);
    finish(commands);
    CHECK_EACH(target.bytes, 7 * 13 * 4, 255 - (1 + i % 4));
}

TEST(conditional_rendering_skips_shaders_but_not_graphs) {
    skip_unless(extension_revision("VK_EXT_conditional_rendering"), "conditional rendering");
    LOAD(CmdBeginConditionalRenderingEXT);
    LOAD(CmdEndConditionalRenderingEXT);
    Buffer condition = make_buffer(4, VK_BUFFER_USAGE_CONDITIONAL_RENDERING_BIT_EXT);
    condition.ints[0] = 0;
    Tensor source = counting(1), by_graph = counting(0), by_shader = counting(0);
    const VkConditionalRenderingBeginInfoEXT never = {ST(CONDITIONAL_RENDERING_BEGIN_INFO_EXT), NULL, condition.handle};
    VkCommandBuffer commands = begin();
    vkCmdBeginConditionalRenderingEXT(commands, &never);
    apply(commands, make_subject(true, 0), source, by_graph);
    apply(commands, make_subject(false, 0), source, by_shader);
    vkCmdEndConditionalRenderingEXT(commands);
    finish(commands);
    CHECK_RESULT(true, by_graph, 1);
    CHECK_EACH(by_shader.ints, 8, i);
}

TEST(tensor_shader_object_survives_a_graph) {
    skip_unless(extension_revision("VK_EXT_shader_object"), "shader objects");
    LOAD(CreateShadersEXT);
    LOAD(DestroyShaderEXT);
    LOAD(CmdBindShadersEXT);
    const VkShaderStageFlagBits stage = VK_SHADER_STAGE_COMPUTE_BIT;
    const Subject adder = make_subject(false, 0);
    const Bytes code = asset("add.spv");
    const VkShaderCreateInfoEXT info = {ST(SHADER_CREATE_INFO_EXT),
                                        NULL,
                                        0,
                                        stage,
                                        0,
                                        VK_SHADER_CODE_TYPE_SPIRV_EXT,
                                        code.size,
                                        code.data,
                                        "main",
                                        1,
                                        &adder.set_layout,
                                        1,
                                        &(VkPushConstantRange){stage, 0, 4}};
    VkShaderEXT shader;
    OK(vkCreateShadersEXT(device, 1, &info, NULL, &shader));
    KEEP(vkDestroyShaderEXT, shader);

    Tensor between = counting(0), target = counting(0);
    VkCommandBuffer commands = begin();
    vkCmdBindShadersEXT(commands, 1, &stage, &shader);
    bind_set(commands, adder, pair_set(adder.set_layout, between, target));
    push_integer(commands, adder.layout, 7);
    apply(commands, make_subject(true, 0), counting(3), between);
    full_barrier(commands);
    vkCmdDispatch(commands, 1, 1, 1);
    finish(commands);
    CHECK_EACH(target.ints, 8, SCALED(3, i) + 7);
}
