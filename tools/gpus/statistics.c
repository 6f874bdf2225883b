// Has the first device's driver compile kernels, and prints what it says of each as one line of JSON.
// Each line of the standard input is a required subgroup size, or 0, and then the path of a SPIR-V file.
// It is C so that it can also run under an emulator, where a driver exists only for another processor.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

enum { PUSHED_BYTES = 128, MOST_STATISTICS = 100, MOST_EXTENSIONS = 1000 };

static void require(VkResult result, const char *action) {
    if (result >= 0) return;
    fprintf(stderr, "statistics: %s failed with %d\n", action, result);
    exit(1);
}

static VkPhysicalDevice first_device(void) {
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    VkInstance instance;
    require(vkCreateInstance(&info, NULL, &instance), "creating an instance");
    VkPhysicalDevice physical;
    uint32_t count = 1;
    require(vkEnumeratePhysicalDevices(instance, &count, &physical), "listing devices");
    require(count > 0 ? VK_SUCCESS : VK_ERROR_INITIALIZATION_FAILED, "finding a device");
    return physical;
}

static int has_extension(VkPhysicalDevice physical, const char *name) {
    static VkExtensionProperties offered[MOST_EXTENSIONS];
    uint32_t count = MOST_EXTENSIONS;
    require(vkEnumerateDeviceExtensionProperties(physical, NULL, &count, offered), "listing extensions");
    while (count > 0 && strcmp(offered[count - 1].extensionName, name) != 0) count--;
    return count > 0;
}

// Every feature is on but the bounds checks, which would change the code.
static VkDevice open_device(VkPhysicalDevice physical) {
    const char *extensions[] = {VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME,
                                VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME};
    int has_matrices = has_extension(physical, extensions[1]);
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR reports = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
        .pNext = has_matrices ? &matrices : NULL};
    VkPhysicalDeviceVulkan13Features v13 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                                            .pNext = &reports};
    VkPhysicalDeviceVulkan12Features v12 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                            .pNext = &v13};
    VkPhysicalDeviceVulkan11Features v11 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
                                            .pNext = &v12};
    VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &v11};
    vkGetPhysicalDeviceFeatures2(physical, &all);
    all.features.robustBufferAccess = VK_FALSE;
    matrices.cooperativeMatrixRobustBufferAccess = VK_FALSE;

    VkDeviceQueueCreateInfo queue = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = (float[]){1}};
    VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               .pNext = &all,
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue,
                               .enabledExtensionCount = has_matrices ? 2 : 1,
                               .ppEnabledExtensionNames = extensions};
    VkDevice device;
    require(vkCreateDevice(physical, &info, NULL, &device), "creating a device");
    return device;
}

// The layer gives kernels a storage buffer for each of the graph's tensors, and their arguments as push constants.
static VkPipelineLayout make_layout(VkDevice device, uint32_t count) {
    VkDescriptorSetLayoutBinding *bindings = calloc(count, sizeof *bindings);
    for (uint32_t i = 0; i < count; i++) {
        bindings[i].binding = i;
        bindings[i].descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
        bindings[i].descriptorCount = 1;
        bindings[i].stageFlags = VK_SHADER_STAGE_COMPUTE_BIT;
    }
    VkDescriptorSetLayoutCreateInfo set_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = count, .pBindings = bindings};
    VkDescriptorSetLayout set;
    require(vkCreateDescriptorSetLayout(device, &set_info, NULL, &set), "creating a set layout");
    free(bindings);
    VkPushConstantRange pushed = {.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT, .size = PUSHED_BYTES};
    VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                       .setLayoutCount = 1,
                                       .pSetLayouts = &set,
                                       .pushConstantRangeCount = 1,
                                       .pPushConstantRanges = &pushed};
    VkPipelineLayout layout;
    require(vkCreatePipelineLayout(device, &info, NULL, &layout), "creating a pipeline layout");
    return layout;
}

static VkShaderModule read_module(VkDevice device, const char *path) {
    FILE *file = fopen(path, "rb");
    require(file && fseek(file, 0, SEEK_END) == 0 ? VK_SUCCESS : VK_ERROR_UNKNOWN, path);
    size_t size = (size_t)ftell(file);
    uint32_t *words = malloc(size);
    rewind(file);
    require(fread(words, 1, size, file) == size ? VK_SUCCESS : VK_ERROR_UNKNOWN, path);
    fclose(file);
    VkShaderModuleCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = words};
    VkShaderModule module;
    require(vkCreateShaderModule(device, &info, NULL, &module), path);
    free(words);
    return module;
}

static double number_of(const VkPipelineExecutableStatisticKHR *statistic) {
    switch (statistic->format) {
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR:
        return statistic->value.b32;
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR:
        return statistic->value.f64;
    default:
        return (double)statistic->value.i64;
    }
}

static void print_statistics(VkDevice device, VkPipeline pipeline) {
    PFN_vkGetPipelineExecutableStatisticsKHR ask =
        (PFN_vkGetPipelineExecutableStatisticsKHR)vkGetDeviceProcAddr(device, "vkGetPipelineExecutableStatisticsKHR");
    static VkPipelineExecutableStatisticKHR all[MOST_STATISTICS];
    uint32_t count = MOST_STATISTICS;
    for (uint32_t i = 0; i < count; i++) all[i].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR;
    VkPipelineExecutableInfoKHR which = {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, .pipeline = pipeline};
    require(ask(device, &which, &count, all), "asking for statistics");
    for (uint32_t i = 0; i < count; i++) printf(", \"%s\": %.10g", all[i].name, number_of(&all[i]));
}

static int chooses_subgroup_size(VkPhysicalDevice physical) {
    VkPhysicalDeviceVulkan13Properties v13 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &v13};
    vkGetPhysicalDeviceProperties2(physical, &all);
    return (v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
}

static void report(VkDevice device, VkPipelineLayout layout, uint32_t subgroup_size, const char *path) {
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo required = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = subgroup_size};
    VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                        .flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR,
                                        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                  .module = read_module(device, path),
                                                  .pName = "main"},
                                        .layout = layout};
    if (subgroup_size > 0) {
        info.stage.pNext = &required;
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
    VkPipeline pipeline = VK_NULL_HANDLE;
    VkResult result = vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline);
    printf("{\"result\": %d", result);
    if (result == VK_SUCCESS) print_statistics(device, pipeline);
    puts("}");
    fflush(stdout);
    vkDestroyPipeline(device, pipeline, NULL);
    vkDestroyShaderModule(device, info.stage.module, NULL);
}

// The argument is the number of bindings that the kernels may use.
int main(int count, char **arguments) {
    VkPhysicalDevice physical = first_device();
    VkDevice device = open_device(physical);
    int chooses = chooses_subgroup_size(physical);
    VkPipelineLayout layout = make_layout(device, count > 1 ? (uint32_t)atoi(arguments[1]) : 1);
    unsigned subgroup_size;
    char path[4096];
    while (scanf("%u %4095[^\n]", &subgroup_size, path) == 2) report(device, layout, chooses ? subgroup_size : 0, path);
    return 0;
}
