// Applications' tensor shaders.
#include "harness.h"

enum { ROWS = 3, COLUMNS = 77 };

static void dispatch_shader(VkPipeline pipeline, VkPipelineLayout layout, VkDescriptorSet set, uint32_t push_count,
                            const int32_t *pushed, uint32_t x, uint32_t y) {
    VkCommandBuffer commands = begin();
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
    if (push_count) vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, 4 * push_count, pushed);
    vkCmdDispatch(commands, x, y, 1);
    finish(commands);
}

// No byte has its top bits set, so that no float is a NaN, which a driver may alter.
static uint8_t pattern(VkFormat format, int row, int byte) {
    const int mixed = row * 29 + byte * 7 + byte / 5;
    return format == VK_FORMAT_R8_BOOL_ARM ? mixed % 3 == 0 : 8 + mixed % 100;
}

// `one` is the shader's out-of-bounds value. Rows start at every alignment, and the grid passes both edges.
static void check_elements(const char *shader, VkFormat format, int size, uint64_t one) {
    const int source_pitch = 96 * size, target_pitch = 78 * size;
    Tensor source = make_tensor((Shape){format, 2, {ROWS, COLUMNS}, {source_pitch, size}});
    Tensor target = make_tensor((Shape){format, 2, {ROWS, COLUMNS}, {target_pitch, size}});
    for (int y = 0; y < ROWS; y++)
        for (int byte = 0; byte < COLUMNS * size; byte++)
            source.bytes[y * source_pitch + byte] = pattern(format, y, byte);

    VkDescriptorSetLayout tensors = tensor_layout(2, 0);
    VkPipelineLayout layout = pipeline_layout(1, &tensors, 8);
    VkComputePipelineCreateInfo *info = compute_info(shader, layout);
    info->stage.pSpecializationInfo = specialize(1, (int32_t[]){5});
    VkPipeline pipeline = compute_pipeline(info);
    VkDescriptorSet set = pair_set(tensors, source, target);

    const int32_t variations[][2] = {{1, 0}, {1, 2}, {3, 0}, {4, 0}, {4, -1}, {4, 4}, {5, -3}, {32, 0}, {32, -1}};
    for (uint32_t v = 0; v < COUNT(variations); v++) {
        const int count = variations[v][0], shift = variations[v][1];
        memset(target.bytes, POISON, target.requirements.size);
        dispatch_shader(pipeline, layout, set, 2, variations[v], COLUMNS / count + 2, ROWS + 1);
        for (int at = 0; at < (int)target.requirements.size; at++) {
            const int y = at / target_pitch, x = at % target_pitch / size, byte = at % size;
            const bool is_inside = y >= 1 && x >= shift && x - shift < COLUMNS;
            const int moved = is_inside ? pattern(format, y - 1, (x - shift) * size + byte) : one >> 8 * byte & 0xff;
            const int expected = y < ROWS && x < COLUMNS ? moved : POISON;
            if (target.bytes[at] != expected)
                fail(__FILE__, __LINE__, "%d at a time, shifted by %d: byte %d of (%d, %d) is %d, not %d", count, shift,
                     byte, y, x, target.bytes[at], expected);
        }
    }
}

TEST(elements_bool) { check_elements("elements-bool.spv", VK_FORMAT_R8_BOOL_ARM, 1, 1); }
TEST(elements_int8) { check_elements("elements-int8_t.spv", VK_FORMAT_R8_SINT, 1, 1); }
TEST(elements_uint16) { check_elements("elements-uint16_t.spv", VK_FORMAT_R16_UINT, 2, 1); }
TEST(elements_float16) { check_elements("elements-float16_t.spv", VK_FORMAT_R16_SFLOAT, 2, 0x3c00); }
TEST(elements_float32) { check_elements("elements-float.spv", VK_FORMAT_R32_SFLOAT, 4, 0x3f800000); }
TEST(elements_int64) { check_elements("elements-int64_t.spv", VK_FORMAT_R64_SINT, 8, 1); }

TEST(elements_float64) {
    VkPhysicalDeviceFeatures2 features = {ST(PHYSICAL_DEVICE_FEATURES_2)};
    vkGetPhysicalDeviceFeatures2(physical, &features);
    skip_unless(features.features.shaderFloat64, "fp64");
    check_elements("elements-double.spv", VK_FORMAT_R64_SFLOAT, 8, 0x3ff0000000000000);
}

CASE(elements_bfloat16, ON_REQUEST) {
    skip_unless(extension_revision("VK_KHR_shader_bfloat16"), "a driver with bf16");
    check_elements("elements-bfloat16_t.spv", FORMAT_BFLOAT16, 2, 0x3f80);
}

CASE(elements_float8, ON_REQUEST) {
    skip_unless(extension_revision("VK_EXT_shader_float8"), "a driver with fp8");
    check_elements("elements-floate4m3_t.spv", FORMAT_FLOAT8E4M3, 1, 0x38);
    check_elements("elements-floate5m2_t.spv", FORMAT_FLOAT8E5M2, 1, 0x3c);
}

TEST(tensors_and_arrays_pass_through_functions) {
    VkPhysicalDeviceTensorFeaturesARM features = {ST(PHYSICAL_DEVICE_TENSOR_FEATURES_ARM)};
    query_features(&features);
    skip_unless(features.shaderStorageTensorArrayNonUniformIndexing, "non-uniform indexing");
    VkDescriptorSetLayoutBinding bindings[4];
    for (uint32_t i = 0; i < 4; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_TENSOR_ARM, i < 2 ? 1 : 3,
                                                     VK_SHADER_STAGE_COMPUTE_BIT};
    VkDescriptorSetLayout tensors = set_layout(4, bindings, 0);
    VkPipelineLayout layout = pipeline_layout(1, &tensors, 4);
    Tensor target = counting(0);
    VkDescriptorSet set = pair_set(tensors, counting(1), target);
    for (int i = 0; i < 3; i++) {
        write_tensor(set, 2, i, counting(100 * i));
        write_tensor(set, 3, i, counting(10000 * i));
    }
    dispatch_shader(compute_pipeline(compute_info("functions.spv", layout)), layout, set, 1, (int32_t[]){2}, 1, 1);
    CHECK_EACH(target.ints, 8, 8 + (200 + i) + 2 * (10000 * (i % 3) + i) + 3 * (300 + 3 * i) + 5 * (30000 + 3 * i));
}

TEST(rank_six_and_size_queries) {
    const int extents[6] = {2, 3, 1, 4, 2, 5}, count = 240;
    Tensor source = make_tensor((Shape){VK_FORMAT_R32_SINT, 6, {2, 3, 1, 4, 2, 5}});
    Tensor target = make_tensor((Shape){VK_FORMAT_R32_SINT, 6, {5, 2, 4, 1, 3, 2}});
    Tensor sizes = make_tensor((Shape){VK_FORMAT_R32_UINT, 1, {6}});
    for (int i = 0; i < count; i++) source.ints[i] = i;
    VkDescriptorSetLayout tensors = tensor_layout(3, 0);
    VkPipelineLayout layout = pipeline_layout(1, &tensors, 0);
    VkDescriptorSet set = pair_set(tensors, source, target);
    write_tensor(set, 2, 0, sizes);
    dispatch_shader(compute_pipeline(compute_info("ranks.spv", layout)), layout, set, 0, NULL, count, 1);
    CHECK_EACH(sizes.ints, 6, extents[i]);
    for (int i = 0; i < count; i++) {
        int reversed = 0;
        for (int axis = 5, rest = i; axis >= 0; rest /= extents[axis--])
            reversed = reversed * extents[axis] + rest % extents[axis];
        CHECK_EQUAL(target.ints[reversed], i);
    }
}

TEST(specialized_rank_and_wide_coordinates) {
    Tensor source = make_tensor((Shape){VK_FORMAT_R32_SINT, 3, {2, 3, 5}}), target = counting(0);
    for (int i = 0; i < 30; i++) source.ints[i] = i;
    VkDescriptorSetLayout tensors = tensor_layout(2, 0);
    VkPipelineLayout layout = pipeline_layout(1, &tensors, 0);
    VkComputePipelineCreateInfo *info = compute_info("specialized.spv", layout);
    info->stage.pSpecializationInfo = specialize(2, (int32_t[]){3, 1});
    dispatch_shader(compute_pipeline(info), layout, pair_set(tensors, source, target), 0, NULL, 1, 1);
    const int expected[] = {99, 20, 21, 22, 3, 0};
    CHECK_EACH(target.ints, 6, expected[i]);
}

TEST(inline_tensor_shader) {
    Subject subject = make_subject(false, 0);
    VkComputePipelineCreateInfo *info = compute_info("add.spv", subject.layout);
    info->stage.module = NULL;
    info->stage.pNext = module_info("add.spv");
    subject.pipeline = compute_pipeline(info);
    Tensor target = counting(0);
    run(subject, counting(5), target);
    CHECK_RESULT(false, target, 5);
}

TEST(null_descriptor_reads_as_zero) {
    VkPhysicalDeviceRobustness2FeaturesEXT features = {ST(PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT)};
    if (extension_revision("VK_EXT_robustness2")) query_features(&features);
    skip_unless(features.nullDescriptor, "null descriptors");
    Subject subject = make_subject(false, 0);
    Tensor target = counting(0);
    run(subject, (Tensor){0}, target);
    run(subject, target, (Tensor){0});
    CHECK_EACH(target.ints, 8, ADDEND);
}

TEST(replicated_composites) {
    Buffer values = make_buffer(32, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    Subject subject = buffer_subject("replicated.spv", VK_DESCRIPTOR_TYPE_STORAGE_BUFFER);
    VkCommandBuffer commands = begin();
    bind_set(commands, subject, buffer_set(subject, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, values));
    dispatch(commands, subject);
    finish(commands);
    CHECK_EACH(values.ints, 8, i < 4 ? 7 : ADDEND);
}
