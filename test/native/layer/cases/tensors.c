// Tensors as objects: memory, strides, copies, sharing and names.
#include "harness.h"

TEST(requirements_before_and_after_creation) {
    const Shape shape = {VK_FORMAT_R16_SFLOAT, 3, {3, 5, 7}, {200, 20, 2}};
    const VkDeviceTensorMemoryRequirementsARM info = {ST(DEVICE_TENSOR_MEMORY_REQUIREMENTS_ARM), NULL,
                                                      tensor_info(shape)};
    VkMemoryDedicatedRequirements dedicated = {ST(MEMORY_DEDICATED_REQUIREMENTS), NULL, 2, 2};
    VkMemoryRequirements2 before = {ST(MEMORY_REQUIREMENTS_2), &dedicated};
    vkGetDeviceTensorMemoryRequirementsARM(device, &info, &before);
    VkMemoryRequirements after = unbound_tensor(shape, 0, NULL).requirements;
    CHECK(after.size >= 600);
    CHECK(unbound_tensor((Shape){VK_FORMAT_R8_SINT, 2, {1, 4}, {4096, 1}}, 0, NULL).requirements.size >= 4096);
    CHECK_EQUAL(before.memoryRequirements.size, after.size);
    CHECK_EQUAL(before.memoryRequirements.alignment, after.alignment);
    CHECK_EQUAL(before.memoryRequirements.memoryTypeBits, after.memoryTypeBits);
    CHECK_EQUAL(dedicated.requiresDedicatedAllocation, VK_FALSE);
}

// [3,5,7] with rows of `pitch` elements and planes of `rows` rows.
static Shape padded(VkFormat format, int size, int rows, int pitch) {
    return (Shape){format, 3, {3, 5, 7}, {rows * pitch * size, pitch * size, size}};
}

TEST(copies_between_strides) {
    const VkFormat formats[] = {VK_FORMAT_R8_UINT, VK_FORMAT_R16_SFLOAT, VK_FORMAT_R32_SINT, VK_FORMAT_R64_UINT};
    for (int f = 0, size = 1; f < 4; f++, size *= 2) {
        Tensor source = make_tensor(padded(formats[f], size, 5, 7)),
               middle = make_tensor(padded(formats[f], size, 6, 9));
        Tensor optimal = make_tensor((Shape){formats[f], 3, {3, 5, 7}, .optimal = true});
        Tensor target = make_tensor(padded(formats[f], size, 5, 11)), twin = make_tensor(target.shape);
        for (int i = 0; i < 105 * size; i++) source.bytes[i] = i % 199;
        const Tensor chain[] = {source, middle, optimal, target, twin};
        VkCommandBuffer commands = begin();
        for (int i = 0; i < 4; i++) {
            copy_tensor(commands, chain[i], chain[i + 1]);
            memory_barrier(commands, VK_PIPELINE_STAGE_2_COPY_BIT, VK_ACCESS_2_TRANSFER_WRITE_BIT,
                           VK_PIPELINE_STAGE_2_COPY_BIT, VK_ACCESS_2_TRANSFER_READ_BIT);
        }
        // Even between equal strides, what lies between the rows belongs to someone else.
        memset(target.bytes, 0xEE, target.requirements.size);
        finish(commands);
        const int pitch = 11 * size, width = 7 * size;
        CHECK_EACH(twin.bytes, 15 * pitch, i % pitch < width ? (i / pitch * width + i % pitch) % 199 : POISON);
    }
}

TEST(graph_with_strided_input_and_output) {
    const Shape from = {VK_FORMAT_R8_SINT, 4, {1, 7, 13, 4}, {700, 100, 6, 1}},
                to = {VK_FORMAT_R8_SINT, 4, {1, 7, 13, 4}, {497, 71, 5, 1}};
    Tensor source = make_tensor(from), target = make_tensor(to);
    for (int i = 0; i < 700; i++) source.bytes[i] = i % 251;
    run(graph_subject(graph_info("invert.spv", from, to)), source, target);
    CHECK_EACH(target.bytes, 497,
               i % 71 < 65 && i % 71 % 5 < 4 ? 255 - (i / 71 * 100 + i % 71 / 5 * 6 + i % 71 % 5) % 251 : POISON);
}

TEST_BOTH(tensors_within_one_allocation) {
    Tensor source = unbound_tensor(EIGHT_INTS, 0, NULL), target = unbound_tensor(EIGHT_INTS, 0, NULL);
    VkMemoryRequirements all = source.requirements;
    const VkDeviceSize step = (all.size + all.alignment - 1) / all.alignment * all.alignment;
    all.size = 4 * step;
    Memory memory = allocate(all, NULL);
    bind_tensor(&target, memory, step);
    bind_tensor(&source, memory, 2 * step);
    for (int i = 0; i < 8; i++) source.ints[i] = 21 + i;
    run(make_subject(is_graph, 0), source, target);
    CHECK_RESULT(is_graph, target, 21);
    CHECK_EACH(memory.bytes, step, POISON);
}

TEST(view_with_another_format) {
    Tensor source =
        unbound_tensor((Shape){VK_FORMAT_R32_SFLOAT, 1, {8}}, VK_TENSOR_CREATE_MUTABLE_FORMAT_BIT_ARM, NULL);
    bind_tensor(&source, allocate(source.requirements, NULL), 0);
    source.view = make_view(source.handle, VK_FORMAT_R32_SINT);
    for (int i = 0; i < 8; i++) source.ints[i] = 3 + i;
    Tensor target = counting(0);
    run(make_subject(false, 0), source, target);
    CHECK_RESULT(false, target, 3);
}

TEST(dedicated_allocation) {
    Tensor target = unbound_tensor(EIGHT_INTS, 0, NULL);
    const VkMemoryDedicatedAllocateInfoTensorARM dedicated = {ST(MEMORY_DEDICATED_ALLOCATE_INFO_TENSOR_ARM), NULL,
                                                              target.handle};
    bind_tensor(&target, allocate(target.requirements, &dedicated), 0);
    run(make_subject(true, 0), counting(8), target);
    CHECK_RESULT(true, target, 8);
}

TEST(external_memory) {
    skip_unless(vkGetMemoryFdKHR, "VK_KHR_external_memory_fd");
    const VkExternalMemoryHandleTypeFlagBits type = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    const VkPhysicalDeviceExternalTensorInfoARM question = {ST(PHYSICAL_DEVICE_EXTERNAL_TENSOR_INFO_ARM), NULL, 0,
                                                            describe(EIGHT_INTS), type};
    VkExternalTensorPropertiesARM answer = {ST(EXTERNAL_TENSOR_PROPERTIES_ARM)};
    vkGetPhysicalDeviceExternalTensorPropertiesARM(physical, &question, &answer);
    CHECK(answer.externalMemoryProperties.externalMemoryFeatures & VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT);
    CHECK(answer.externalMemoryProperties.externalMemoryFeatures & VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT);

    const VkExternalMemoryTensorCreateInfoARM external = {ST(EXTERNAL_MEMORY_TENSOR_CREATE_INFO_ARM), NULL, type};
    Tensor exported = unbound_tensor(EIGHT_INTS, 0, &external), imported = unbound_tensor(EIGHT_INTS, 0, &external);
    const VkExportMemoryAllocateInfo export = {ST(EXPORT_MEMORY_ALLOCATE_INFO), NULL, type};
    bind_tensor(&exported, allocate(exported.requirements, &export), 0);
    VkImportMemoryFdInfoKHR import = {ST(IMPORT_MEMORY_FD_INFO_KHR), NULL, type};
    OK(vkGetMemoryFdKHR(device, &(VkMemoryGetFdInfoKHR){ST(MEMORY_GET_FD_INFO_KHR), NULL, exported.memory.handle, type},
                        &import.fd));
    bind_tensor(&imported, allocate(imported.requirements, &import), 0);

    Tensor target = counting(0);
    run(make_subject(true, 0), counting(15), exported);
    run(make_subject(false, 0), imported, target);
    CHECK_EACH(target.ints, 8, SCALED(15, i) + ADDEND);
}

CASE(opaque_capture_data, ON_REQUEST) {
    VkPhysicalDeviceDescriptorBufferFeaturesEXT features = {ST(PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_FEATURES_EXT)};
    if (vkGetDescriptorEXT) query_features(&features);
    skip_unless(features.descriptorBufferCaptureReplay, "capture and replay of descriptor buffers");
    VkPhysicalDeviceDescriptorBufferTensorPropertiesARM sizes = {
        ST(PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_TENSOR_PROPERTIES_ARM)};
    query_properties(&sizes);
    const VkMemoryAllocateFlagsInfo replayable = {ST(MEMORY_ALLOCATE_FLAGS_INFO), NULL,
                                                  VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT |
                                                      VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_CAPTURE_REPLAY_BIT};
    Tensor tensor = unbound_tensor(EIGHT_INTS, VK_TENSOR_CREATE_DESCRIPTOR_BUFFER_CAPTURE_REPLAY_BIT_ARM, NULL);
    bind_tensor(&tensor, allocate(tensor.requirements, &replayable), 0);
    uint8_t *data = scratch(sizes.tensorCaptureReplayDescriptorDataSize);
    OK(vkGetTensorOpaqueCaptureDescriptorDataARM(
        device,
        &(VkTensorCaptureDescriptorDataInfoARM){ST(TENSOR_CAPTURE_DESCRIPTOR_DATA_INFO_ARM), NULL, tensor.handle},
        data));

    // A view made again from its captured data has the same descriptor.
    const VkOpaqueCaptureDescriptorDataCreateInfoEXT replay = {
        ST(OPAQUE_CAPTURE_DESCRIPTOR_DATA_CREATE_INFO_EXT), NULL,
        data = scratch(sizes.tensorViewCaptureReplayDescriptorDataSize)};
    uint8_t *descriptors[2];
    for (int round = 0; round < 2; round++) {
        const VkTensorViewCreateInfoARM info = {ST(TENSOR_VIEW_CREATE_INFO_ARM), round ? &replay : NULL,
                                                VK_TENSOR_VIEW_CREATE_DESCRIPTOR_BUFFER_CAPTURE_REPLAY_BIT_ARM,
                                                tensor.handle, VK_FORMAT_R32_SINT};
        VkDescriptorGetTensorInfoARM view = {ST(DESCRIPTOR_GET_TENSOR_INFO_ARM)};
        OK(vkCreateTensorViewARM(device, &info, NULL, &view.tensorView));
        OK(vkGetTensorViewOpaqueCaptureDescriptorDataARM(
            device,
            &(VkTensorViewCaptureDescriptorDataInfoARM){ST(TENSOR_VIEW_CAPTURE_DESCRIPTOR_DATA_INFO_ARM), NULL,
                                                        view.tensorView},
            data));
        descriptors[round] = scratch(sizes.tensorDescriptorSize);
        vkGetDescriptorEXT(device,
                           &(VkDescriptorGetInfoEXT){ST(DESCRIPTOR_GET_INFO_EXT), &view, VK_DESCRIPTOR_TYPE_TENSOR_ARM},
                           sizes.tensorDescriptorSize, descriptors[round]);
        vkDestroyTensorViewARM(device, view.tensorView, NULL);
    }
    CHECK_EACH(descriptors[1], sizes.tensorDescriptorSize, descriptors[0][i]);
}

TEST(debug_names) {
    GraphInfo *graph = scale_info("scale.spv");
    Subject subject = graph_subject(graph);
    Tensor target = counting(0);
    const struct {
        VkObjectType type;
        void *handle;
    } objects[] = {{VK_OBJECT_TYPE_TENSOR_ARM, target.handle},
                   {VK_OBJECT_TYPE_TENSOR_VIEW_ARM, target.view},
                   {VK_OBJECT_TYPE_SHADER_MODULE, graph->shader.module},
                   {VK_OBJECT_TYPE_PIPELINE, subject.pipeline},
                   {VK_OBJECT_TYPE_DATA_GRAPH_PIPELINE_SESSION_ARM, subject.session.handle}};
    for (uint32_t i = 0; i < 2 * COUNT(objects); i++) {
        const VkDebugUtilsObjectNameInfoEXT name = {ST(DEBUG_UTILS_OBJECT_NAME_INFO_EXT), NULL, objects[i / 2].type,
                                                    (uint64_t)objects[i / 2].handle, i % 2 ? "named" : NULL};
        OK(vkSetDebugUtilsObjectNameEXT(device, &name));
    }
    run(subject, counting(1), target);
    CHECK_RESULT(true, target, 1);
}
