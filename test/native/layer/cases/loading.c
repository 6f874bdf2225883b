// What the layers report, the orders that they load in, and what they cost an application that does not use them.
#include "harness.h"

TEST(extensions_and_features) {
    CHECK(extension_revision("VK_ARM_tensors") >= 2);
    const char *names[] = {"VK_ARM_data_graph", "VK_ARM_data_graph_instruction_set_tosa", "VK_KHR_maintenance5",
                           "VK_KHR_deferred_host_operations", "VK_EXT_shader_replicated_composites"};
    for (uint32_t i = 0; i < COUNT(names); i++) CHECK(extension_revision(names[i]));
    VkExtensionProperties one;
    uint32_t count = 1;
    CHECK_EQUAL(vkEnumerateDeviceExtensionProperties(physical, NULL, &count, &one), VK_INCOMPLETE);

    VkPhysicalDeviceVulkan13Features core = {ST(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES)};
    VkPhysicalDeviceDataGraphFeaturesARM graphs = {ST(PHYSICAL_DEVICE_DATA_GRAPH_FEATURES_ARM), &core};
    VkPhysicalDeviceTensorFeaturesARM tensors = {ST(PHYSICAL_DEVICE_TENSOR_FEATURES_ARM), &graphs};
    query_features(&tensors);
    CHECK(tensors.pNext == &graphs && graphs.pNext == &core && core.pipelineCreationCacheControl);
    CHECK(tensors.tensors && tensors.tensorNonPacked && tensors.shaderTensorAccess);
    CHECK(graphs.dataGraph && graphs.dataGraphShaderModule && graphs.dataGraphSpecializationConstants);

    VkPhysicalDeviceTensorPropertiesARM limits = {ST(PHYSICAL_DEVICE_TENSOR_PROPERTIES_ARM)};
    query_properties(&limits);
    CHECK_EQUAL(limits.maxTensorDimensionCount, 6);
    CHECK(limits.maxTensorSize >= 1 << 27 && limits.maxTensorShaderAccessArrayLength >= 255);
    CHECK(limits.maxPerStageDescriptorSetStorageTensors >= 16);

    VkPhysicalDeviceToolProperties tools[8];
    for (uint32_t i = 0; i < COUNT(tools); i++)
        tools[i] = (VkPhysicalDeviceToolProperties){ST(PHYSICAL_DEVICE_TOOL_PROPERTIES)};
    count = COUNT(tools);
    OK(vkGetPhysicalDeviceToolProperties(physical, &count, tools));
    while (strncmp(tools[count - 1].layer, "VK_LAYER_ML", 11) != 0) CHECK(--count > 0);
}

static VkFormatFeatureFlags2 tensor_features(VkFormat format) {
    VkTensorFormatPropertiesARM tensor = {ST(TENSOR_FORMAT_PROPERTIES_ARM)};
    vkGetPhysicalDeviceFormatProperties2(physical, format, &(VkFormatProperties2){ST(FORMAT_PROPERTIES_2), &tensor});
    return tensor.linearTilingTensorFeatures & tensor.optimalTilingTensorFeatures;
}

TEST(tensor_formats) {
    const VkFormatFeatureFlags2 moved = VK_FORMAT_FEATURE_2_TRANSFER_SRC_BIT | VK_FORMAT_FEATURE_2_TRANSFER_DST_BIT |
                                        VK_FORMAT_FEATURE_2_TENSOR_DATA_GRAPH_BIT_ARM;
    const VkFormatFeatureFlags2 all = moved | VK_FORMAT_FEATURE_2_TENSOR_SHADER_BIT_ARM;
    const VkFormat formats[] = {VK_FORMAT_R8_BOOL_ARM, VK_FORMAT_R8_UINT,    VK_FORMAT_R8_SINT,  VK_FORMAT_R16_UINT,
                                VK_FORMAT_R16_SINT,    VK_FORMAT_R16_SFLOAT, VK_FORMAT_R32_UINT, VK_FORMAT_R32_SINT,
                                VK_FORMAT_R32_SFLOAT,  VK_FORMAT_R64_UINT,   VK_FORMAT_R64_SINT};
    for (uint32_t i = 0; i < COUNT(formats); i++) CHECK_EQUAL(tensor_features(formats[i]) & all, all);
    CHECK_EQUAL(tensor_features(VK_FORMAT_BC1_RGB_UNORM_BLOCK), 0);
    // Validation may be older than these formats.
    for (VkFormat format = FORMAT_BFLOAT16; format <= FORMAT_FLOAT8E5M2 && validation != VALIDATION_ABOVE; format++)
        CHECK_EQUAL(tensor_features(format) & moved, moved);
}

// Unreal asks through the plain query, with room for the graphics family alone.
TEST(graphics_family_runs_graphs) {
    VkQueueFamilyProperties plain[16];
    uint32_t count = family + 1;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, plain);
    CHECK(count == family + 1 && plain[family].queueFlags & VK_QUEUE_DATA_GRAPH_BIT_ARM);
    VkQueueFamilyProperties2 second[16];
    for (uint32_t i = 0; i < count; i++) second[i] = (VkQueueFamilyProperties2){ST(QUEUE_FAMILY_PROPERTIES_2)};
    vkGetPhysicalDeviceQueueFamilyProperties2(physical, &count, second);
    CHECK_EQUAL(second[family].queueFamilyProperties.queueFlags, plain[family].queueFlags);

    const VkPhysicalDeviceQueueFamilyDataGraphProcessingEngineInfoARM engine = {
        ST(PHYSICAL_DEVICE_QUEUE_FAMILY_DATA_GRAPH_PROCESSING_ENGINE_INFO_ARM), NULL, family};
    VkQueueFamilyDataGraphProcessingEnginePropertiesARM foreign = {
        ST(QUEUE_FAMILY_DATA_GRAPH_PROCESSING_ENGINE_PROPERTIES_ARM), NULL, ~0u, ~0u};
    vkGetPhysicalDeviceQueueFamilyDataGraphProcessingEnginePropertiesARM(physical, &engine, &foreign);
    CHECK(!foreign.foreignMemoryHandleTypes && !foreign.foreignSemaphoreHandleTypes);
}

// VK_ARM_data_graph_instruction_set_tosa, which is newer than some headers.
typedef struct {
    char name[128];
    VkFlags quality;
} TosaName;

typedef struct {
    VkStructureType type;
    void *next;
    uint32_t profile_count;
    const TosaName *profiles;
    uint32_t extension_count;
    const TosaName *extensions;
    uint32_t level;
} TosaProperties;

enum { TOSA_PROPERTIES = 1000508000, TOSA_CONFORMANT = 2, TOSA_LEVEL_8K = 1 };

static bool is_conformant(const TosaName *names, uint32_t count, const char *name) {
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(names[i].name, name) == 0) return names[i].quality & TOSA_CONFORMANT;
    return false;
}

TEST(tosa_profiles_and_extensions) {
    VkQueueFamilyDataGraphPropertiesARM operations[8];
    for (uint32_t i = 0; i < COUNT(operations); i++)
        operations[i] = (VkQueueFamilyDataGraphPropertiesARM){ST(QUEUE_FAMILY_DATA_GRAPH_PROPERTIES_ARM)};
    uint32_t count = 1;
    CHECK_EQUAL(vkGetPhysicalDeviceQueueFamilyDataGraphPropertiesARM(physical, family, &count, operations),
                VK_INCOMPLETE);
    CHECK_EQUAL(strcmp(operations[0].operation.name, "TOSA.001000.1"), 0);

    VkResult (*query)(VkPhysicalDevice, uint32_t, const void *, TosaProperties *) =
        (void *)vkGetInstanceProcAddr(instance, "vkGetPhysicalDeviceQueueFamilyDataGraphEngineOperationPropertiesARM");
    TosaProperties tosa = {(VkStructureType)TOSA_PROPERTIES};
    CHECK(query);
    OK(query(physical, family, operations, &tosa));
    CHECK_EQUAL(tosa.level, TOSA_LEVEL_8K);
    CHECK(is_conformant(tosa.profiles, tosa.profile_count, "PRO-INT"));
    CHECK(is_conformant(tosa.profiles, tosa.profile_count, "PRO-FP"));
    const char *extensions[] = {"EXT-INT16",   "EXT-INT4", "EXT-BF16",        "EXT-FP8E4M3",
                                "EXT-FP8E5M2", "EXT-FFT",  "EXT-DOUBLEROUND", "EXT-INEXACTROUND"};
    for (uint32_t i = 0; i < COUNT(extensions); i++)
        CHECK(is_conformant(tosa.extensions, tosa.extension_count, extensions[i]));
}

static void check_subject(bool is_graph) {
    Tensor target = counting(0);
    run(make_subject(is_graph, 0), counting(1), target);
    CHECK_RESULT(is_graph, target, 1);
}

CASE(tensor_layer_above_graph_layer, ALONE) {
    open_instance(TENSOR_LAYER, GRAPH_LAYER, validation);
    open_full_device();
    check_subject(false);
    check_subject(true);
}

CASE(tensor_layer_alone, ALONE) {
    open_instance(TENSOR_LAYER, NULL, validation);
    CHECK(!extension_revision("VK_ARM_data_graph"));
    open_full_device();
    check_subject(false);
}

// layer.test.ts checks the message.
CASE(graph_layer_alone, ALONE) {
    open_instance(GRAPH_LAYER, NULL, NO_VALIDATION);
    CHECK(try_device((const char *[]){"VK_ARM_data_graph", "VK_ARM_tensors", NULL}, NULL, NULL) < 0);
}

CASE(ordinary_application_gets_no_features, ALONE) {
    open_instance(GRAPH_LAYER, TENSOR_LAYER, validation);
    const VkPhysicalDeviceVulkan13Features features = {ST(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES),
                                                       .synchronization2 = true, .maintenance4 = true};
    OK(try_device(NULL, &features, NULL));
    CHECK(!vkCreateTensorARM && !vkCmdDispatchDataGraphARM);
    Subject subject = buffer_subject("plain.spv", VK_DESCRIPTOR_TYPE_STORAGE_BUFFER);
    Buffer values = make_buffer(32, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    memset(values.bytes, 0, 32);
    VkCommandBuffer commands = begin();
    bind_set(commands, subject, buffer_set(subject, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, values));
    dispatch(commands, subject);
    finish(commands);
    CHECK_EACH(values.ints, 8, ADDEND);

    // Validation beneath the layers sees what they have enabled: it must find device addresses off.
    if (validation != VALIDATION_BENEATH) return;
    CHECK_EQUAL(complaints, 0);
    make_buffer(32, VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT);
    CHECK(complaints > 0);
    complaints = 0;
}

static const VkShaderModuleCreateInfo *large_module;

static void create_large_module(void) {
    VkShaderModule module;
    OK(vkCreateShaderModule(device, large_module, NULL, &module));
    vkDestroyShaderModule(device, module, NULL);
}

// Of the ML extensions, the device enables all or none.
static double large_module_time(bool has_layers, bool uses_them) {
    open_instance(has_layers ? GRAPH_LAYER : NULL, has_layers ? TENSOR_LAYER : NULL, NO_VALIDATION);
    if (uses_them)
        open_full_device();
    else
        OK(try_device(NULL, NULL, NULL));
    large_module = module_info("large.spv");
    CHECK(large_module->codeSize >= 40000);
    double time = quickest_microseconds(create_large_module);
    close_vulkan();
    return time;
}

CASE(ordinary_shaders_cost_no_more, ALONE) {
    const double bare = large_module_time(false, false), unused = large_module_time(true, false),
                 used = large_module_time(true, true);
    printf("a 40 KB module takes %.1f us, %.1f with the layers, and %.1f with their extensions\n", bare, unused, used);
    CHECK(unused - bare < 20 && used - bare < 20);
}

static const VkTensorCreateInfoARM *small_tensor;
static VkDeviceMemory small_memory;

static void create_tensor_and_view(void) {
    VkTensorARM tensor;
    VkTensorViewARM view;
    OK(vkCreateTensorARM(device, small_tensor, NULL, &tensor));
    OK(vkBindTensorMemoryARM(
        device, 1, &(VkBindTensorMemoryInfoARM){ST(BIND_TENSOR_MEMORY_INFO_ARM), NULL, tensor, small_memory}));
    OK(vkCreateTensorViewARM(
        device, &(VkTensorViewCreateInfoARM){ST(TENSOR_VIEW_CREATE_INFO_ARM), .tensor = tensor, VK_FORMAT_R32_SINT},
        NULL, &view));
    vkDestroyTensorViewARM(device, view, NULL);
    vkDestroyTensorARM(device, tensor, NULL);
}

CASE(tensors_and_views_cost_microseconds, ALONE) {
    open_instance(GRAPH_LAYER, TENSOR_LAYER, NO_VALIDATION);
    open_full_device();
    small_tensor = tensor_info(EIGHT_INTS);
    small_memory = counting(0).memory.handle;
    const double time = quickest_microseconds(create_tensor_and_view);
    printf("a tensor and its view take %.1f us\n", time);
    CHECK(time < 20);
}
