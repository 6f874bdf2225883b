// Every way to give a tensor to a shader or a graph.
#include "harness.h"

static void run_bound(VkCommandBuffer commands, Subject subject) {
    dispatch(commands, subject);
    finish(commands);
}

static void run_set(Subject subject, VkDescriptorSet set) {
    VkCommandBuffer commands = begin();
    bind_set(commands, subject, set);
    run_bound(commands, subject);
}

TEST_BOTH(write_that_spans_bindings) {
    Subject subject = make_subject(is_graph, 0);
    Tensor target = counting(0);
    VkDescriptorSet set = allocate_set(NULL, subject.set_layout);
    vkUpdateDescriptorSets(device, 1, tensor_write(set, 0, 2, (VkTensorViewARM[]){counting(4).view, target.view}), 0,
                           NULL);
    run_set(subject, set);
    CHECK_RESULT(is_graph, target, 4);
}

TEST_BOTH(copied_descriptors) {
    Subject subject = make_subject(is_graph, 0);
    Tensor target = counting(0);
    VkDescriptorSet original = pair_set(subject.set_layout, counting(9), target);
    VkDescriptorSet copy = allocate_set(NULL, subject.set_layout);
    vkUpdateDescriptorSets(device, 0, NULL, 1,
                           &(VkCopyDescriptorSet){ST(COPY_DESCRIPTOR_SET), NULL, original, 0, 0, copy, 0, 0, 2});
    write_tensor(original, 0, 0, counting(50));
    run_set(subject, copy);
    CHECK_RESULT(is_graph, target, 9);
}

typedef struct {
    uint64_t unrelated;
    VkTensorViewARM view;
} TemplateItem;

static VkDescriptorUpdateTemplate make_template(Subject subject, VkDescriptorUpdateTemplateType type) {
    const VkDescriptorUpdateTemplateEntry both = {
        0, 0, 2, VK_DESCRIPTOR_TYPE_TENSOR_ARM, offsetof(TemplateItem, view), sizeof(TemplateItem)};
    const VkDescriptorUpdateTemplateCreateInfo info = {ST(DESCRIPTOR_UPDATE_TEMPLATE_CREATE_INFO),
                                                       NULL,
                                                       0,
                                                       1,
                                                       &both,
                                                       type,
                                                       subject.set_layout,
                                                       subject.point,
                                                       subject.layout};
    VkDescriptorUpdateTemplate template;
    OK(vkCreateDescriptorUpdateTemplate(device, &info, NULL, &template));
    return KEEP(vkDestroyDescriptorUpdateTemplate, template);
}

TEST_BOTH(update_template) {
    Subject subject = make_subject(is_graph, 0);
    Tensor target = counting(0);
    VkDescriptorSet set = allocate_set(NULL, subject.set_layout);
    const TemplateItem items[] = {{1, counting(-3).view}, {2, target.view}};
    vkUpdateDescriptorSetWithTemplate(device, set,
                                      make_template(subject, VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_DESCRIPTOR_SET), items);
    run_set(subject, set);
    CHECK_RESULT(is_graph, target, -3);
}

static Subject pushed_subject(bool is_graph) {
    skip_unless(vkCmdPushDescriptorSetKHR, "push descriptors");
    return make_subject(is_graph, VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT);
}

// The second push replaces only the target: the source must stay.
static void check_pushes(bool is_graph, PFN_vkCmdPushDescriptorSet push) {
    Subject subject = pushed_subject(is_graph);
    Tensor first = counting(0), second = counting(0);
    VkCommandBuffer commands = begin();
    push(commands, subject.point, subject.layout, 0, 1,
         tensor_write(NULL, 0, 2, (VkTensorViewARM[]){counting(6).view, first.view}));
    dispatch(commands, subject);
    full_barrier(commands);
    push(commands, subject.point, subject.layout, 0, 1, tensor_write(NULL, 1, 1, &second.view));
    run_bound(commands, subject);
    CHECK_RESULT(is_graph, first, 6);
    CHECK_RESULT(is_graph, second, 6);
}

TEST_BOTH(push_descriptors) { check_pushes(is_graph, vkCmdPushDescriptorSetKHR); }

TEST_BOTH(core_push_descriptors) {
    skip_unless(vkCmdPushDescriptorSet, "Vulkan 1.4");
    check_pushes(is_graph, vkCmdPushDescriptorSet);
}

TEST_BOTH(push_template) {
    Subject subject = pushed_subject(is_graph);
    Tensor target = counting(0);
    TemplateItem items[] = {{1, counting(7).view}, {2, target.view}};
    VkCommandBuffer commands = begin();
    vkCmdPushDescriptorSetWithTemplateKHR(commands,
                                          make_template(subject, VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS),
                                          subject.layout, 0, items);
    memset(items, 0, sizeof items);
    run_bound(commands, subject);
    CHECK_RESULT(is_graph, target, 7);
}

// These name shader stages instead of a bind point, and graphs have no stage.
TEST(second_forms_of_binding_and_pushing) {
    skip_unless(vkCmdBindDescriptorSets2KHR, "VK_KHR_maintenance6");
    const VkShaderStageFlags stage = VK_SHADER_STAGE_COMPUTE_BIT;
    Subject bound = make_subject(false, 0), pushed = pushed_subject(false);
    Tensor source = counting(2), targets[] = {counting(0), counting(0), counting(0)};
    VkCommandBuffer commands = begin();
    VkDescriptorSet set = pair_set(bound.set_layout, source, targets[0]);
    vkCmdBindDescriptorSets2KHR(
        commands, &(VkBindDescriptorSetsInfo){ST(BIND_DESCRIPTOR_SETS_INFO), NULL, stage, bound.layout, 0, 1, &set});
    dispatch(commands, bound);
    const VkWriteDescriptorSet *write = tensor_write(NULL, 0, 2, (VkTensorViewARM[]){source.view, targets[1].view});
    vkCmdPushDescriptorSet2KHR(
        commands, &(VkPushDescriptorSetInfo){ST(PUSH_DESCRIPTOR_SET_INFO), NULL, stage, pushed.layout, 0, 1, write});
    dispatch(commands, pushed);
    const TemplateItem items[] = {{1, source.view}, {2, targets[2].view}};
    VkDescriptorUpdateTemplate template = make_template(pushed, VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS);
    vkCmdPushDescriptorSetWithTemplate2KHR(
        commands, &(VkPushDescriptorSetWithTemplateInfo){ST(PUSH_DESCRIPTOR_SET_WITH_TEMPLATE_INFO), NULL, template,
                                                         pushed.layout, 0, items});
    run_bound(commands, pushed);
    for (int t = 0; t < 3; t++) CHECK_RESULT(false, targets[t], 2);
}

TEST_BOTH(update_after_bind) {
    VkPhysicalDeviceDataGraphFeaturesARM graphs = {ST(PHYSICAL_DEVICE_DATA_GRAPH_FEATURES_ARM)};
    VkPhysicalDeviceTensorFeaturesARM tensors = {ST(PHYSICAL_DEVICE_TENSOR_FEATURES_ARM), &graphs};
    VkPhysicalDeviceVulkan12Features driver = {ST(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), &tensors};
    query_features(&driver);
    skip_unless(driver.descriptorBindingStorageBufferUpdateAfterBind, "update-after-bind");
    CHECK(tensors.descriptorBindingStorageTensorUpdateAfterBind && graphs.dataGraphUpdateAfterBind);

    Subject subject = make_subject(is_graph, VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT);
    VkDescriptorSet set =
        allocate_set(descriptor_pool(1, 2, VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT), subject.set_layout);
    VkCommandBuffer commands = begin();
    bind_set(commands, subject, set);
    dispatch(commands, subject);
    end(commands);
    for (int first = 10; first < 30; first += 10) {
        Tensor target = counting(0);
        write_tensor(set, 0, 0, counting(first));
        write_tensor(set, 1, 0, target);
        submit(commands);
        CHECK_RESULT(is_graph, target, first);
    }
}

// The pool holds exactly one set, so each round needs all that the last one gave back.
TEST_BOTH(pool_reset_and_free) {
    Subject subject = make_subject(is_graph, 0);
    VkDescriptorPool pool = descriptor_pool(1, 2, VK_DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT);
    for (int round = 0; round < 4; round++) {
        Tensor target = counting(0);
        VkDescriptorSet set = allocate_set(pool, subject.set_layout);
        write_tensor(set, 0, 0, counting(round));
        write_tensor(set, 1, 0, target);
        run_set(subject, set);
        CHECK_RESULT(is_graph, target, round);
        OK(round % 2 ? vkFreeDescriptorSets(device, pool, 1, &set) : vkResetDescriptorPool(device, pool, 0));
    }
}

// The input is at set 3, binding 9 and the output at set 1, binding 4. Sets 0 and 2 are never bound.
TEST(sparse_sets_and_unordered_bindings) {
    const VkDescriptorSetLayoutBinding bindings[] = {{9, VK_DESCRIPTOR_TYPE_TENSOR_ARM, 1, VK_SHADER_STAGE_ALL},
                                                     {4, VK_DESCRIPTOR_TYPE_TENSOR_ARM, 1, VK_SHADER_STAGE_ALL}};
    VkDescriptorSetLayout used = set_layout(2, bindings, 0), empty = tensor_layout(0, 0);
    GraphInfo *graph = scale_info("sparse.spv");
    graph->info.layout = pipeline_layout(4, (VkDescriptorSetLayout[]){empty, used, empty, used}, 0);
    Tensor tensors[] = {counting(0), counting(11)};
    VkCommandBuffer commands = begin();
    for (int i = 0; i < 2; i++) {
        graph->resources[i].descriptorSet = 1 + 2 * i;
        graph->resources[i].binding = 4 + 5 * i;
        VkDescriptorSet set = allocate_set(NULL, used);
        write_tensor(set, 4 + 5 * i, 0, tensors[i]);
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_DATA_GRAPH_ARM, graph->info.layout, 1 + 2 * i, 1, &set,
                                0, NULL);
    }
    run_bound(commands, graph_subject(graph));
    CHECK_RESULT(true, tensors[0], 11);
}

// A graph is no shader stage, so its bindings need name none.
TEST(graph_bindings_without_stages) {
    const VkDescriptorSetLayoutBinding bindings[] = {
        {0, VK_DESCRIPTOR_TYPE_TENSOR_ARM, 1, 0}, {1, VK_DESCRIPTOR_TYPE_TENSOR_ARM, 1, VK_SHADER_STAGE_FRAGMENT_BIT}};
    GraphInfo *graph = scale_info("scale.spv");
    graph->set_layout = set_layout(2, bindings, 0);
    graph->info.layout = pipeline_layout(1, &graph->set_layout, 0);
    Tensor target = counting(0);
    run(graph_subject(graph), counting(1), target);
    CHECK_RESULT(true, target, 1);
}

// Outputs 0 and 1 are the difference and the sum of inputs 0 and 1.
TEST(graph_with_arrays_of_tensors) {
    const VkDescriptorSetLayoutBinding bindings[] = {{0, VK_DESCRIPTOR_TYPE_TENSOR_ARM, 2, VK_SHADER_STAGE_ALL},
                                                     {1, VK_DESCRIPTOR_TYPE_TENSOR_ARM, 2, VK_SHADER_STAGE_ALL}};
    GraphInfo *graph = graph_info("arrays.spv", EIGHT_INTS, EIGHT_INTS);
    graph->set_layout = set_layout(2, bindings, 0);
    graph->info.layout = pipeline_layout(1, &graph->set_layout, 0);
    graph->info.resourceInfoCount = 4;
    VkDescriptorSet set = allocate_set(NULL, graph->set_layout);
    Tensor tensors[] = {counting(100), counting(30), counting(0), counting(0)};
    for (int i = 0; i < 4; i++) {
        graph->resources[i].binding = i / 2;
        graph->resources[i].arrayElement = i % 2;
        write_tensor(set, i / 2, i % 2, tensors[i]);
    }
    run_set(graph_subject(graph), set);
    CHECK_EACH(tensors[2].ints, 8, 70);
    CHECK_EACH(tensors[3].ints, 8, 130 + 2 * i);
}

TEST_BOTH(descriptor_buffer) {
    skip_unless(vkGetDescriptorEXT, "descriptor buffers");
    VkPhysicalDeviceDataGraphFeaturesARM graphs = {ST(PHYSICAL_DEVICE_DATA_GRAPH_FEATURES_ARM)};
    VkPhysicalDeviceDescriptorBufferTensorFeaturesARM tensors = {
        ST(PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_TENSOR_FEATURES_ARM), &graphs};
    query_features(&tensors);
    CHECK(tensors.descriptorBufferTensorDescriptors && graphs.dataGraphDescriptorBuffer);
    VkPhysicalDeviceDescriptorBufferTensorPropertiesARM sizes = {
        ST(PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_TENSOR_PROPERTIES_ARM)};
    query_properties(&sizes);

    Subject subject = make_subject(is_graph, VK_DESCRIPTOR_SET_LAYOUT_CREATE_DESCRIPTOR_BUFFER_BIT_EXT);
    const VkBufferUsageFlags usage =
        VK_BUFFER_USAGE_RESOURCE_DESCRIPTOR_BUFFER_BIT_EXT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    VkDeviceSize start = 256, size, offset;
    vkGetDescriptorSetLayoutSizeEXT(device, subject.set_layout, &size);
    Buffer buffer = make_buffer(start + size, usage);
    Tensor pair[] = {counting(13), counting(0)};
    for (int i = 0; i < 2; i++) {
        const VkDescriptorGetTensorInfoARM tensor = {ST(DESCRIPTOR_GET_TENSOR_INFO_ARM), NULL, pair[i].view};
        const VkDescriptorGetInfoEXT info = {ST(DESCRIPTOR_GET_INFO_EXT), &tensor, VK_DESCRIPTOR_TYPE_TENSOR_ARM};
        vkGetDescriptorSetLayoutBindingOffsetEXT(device, subject.set_layout, i, &offset);
        vkGetDescriptorEXT(device, &info, sizes.tensorDescriptorSize, buffer.bytes + start + offset);
    }
    const VkBufferDeviceAddressInfo which = {ST(BUFFER_DEVICE_ADDRESS_INFO), NULL, buffer.handle};
    const VkDescriptorBufferBindingInfoEXT binding = {ST(DESCRIPTOR_BUFFER_BINDING_INFO_EXT), NULL,
                                                      vkGetBufferDeviceAddress(device, &which), usage};
    VkCommandBuffer commands = begin();
    vkCmdBindDescriptorBuffersEXT(commands, 1, &binding);
    vkCmdSetDescriptorBufferOffsetsEXT(commands, subject.point, subject.layout, 0, 1, &(uint32_t){0}, &start);
    run_bound(commands, subject);
    CHECK_RESULT(is_graph, pair[1], 13);
}
