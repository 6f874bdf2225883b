// Opens the loader, an instance with the layers in a chosen order, and a device.
#include "harness.h"
#include <dlfcn.h>

#define DEFINE_FUNCTION(name) PFN_vk##name vk##name;
DEFINE_FUNCTION(GetInstanceProcAddr)
INSTANCE_FUNCTIONS(DEFINE_FUNCTION)
DEVICE_FUNCTIONS(DEFINE_FUNCTION)
#define FROM_INSTANCE(name) vk##name = (PFN_vk##name)vkGetInstanceProcAddr(instance, "vk" #name);
#define FROM_DEVICE(name) vk##name = (PFN_vk##name)vkGetDeviceProcAddr(device, "vk" #name);

#define VALIDATION_LAYER "VK_LAYER_KHRONOS_validation"

Validation validation;
int complaints;
VkInstance instance;
VkPhysicalDevice physical;
VkDevice device;
uint32_t family, queue_count;
VkQueue queues[2];

static void *loader;
static VkDebugUtilsMessengerEXT messenger;

static VkBool32 complain(VkDebugUtilsMessageSeverityFlagBitsEXT severity, VkDebugUtilsMessageTypeFlagsEXT type,
                         const VkDebugUtilsMessengerCallbackDataEXT *message, void *unused) {
    // Validation 1.4.341 takes every SINT constant of a graph for a mismatch.
    if (message->pMessageIdName && strcmp(message->pMessageIdName, "VUID-RuntimeSpirv-pNext-09921") == 0) return false;
    printf("%s: %s\n", message->pMessageIdName, message->pMessage);
    complaints++;
    return false;
}

static void choose_queues(void) {
    VkQueueFamilyProperties families[16];
    uint32_t count = COUNT(families);
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    for (family = 0; !(families[family].queueFlags & VK_QUEUE_GRAPHICS_BIT);) CHECK(++family < count);
    queue_count = families[family].queueCount > 1 ? 2 : 1;
}

void open_instance(const char *upper, const char *lower, Validation where) {
    CHECK(loader = dlopen("libvulkan.so.1", RTLD_NOW));
    vkGetInstanceProcAddr = (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr");
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)vkGetInstanceProcAddr(NULL, "vkCreateInstance");

    const char *layers[4];
    uint32_t count = 0;
    if (where == VALIDATION_ABOVE) layers[count++] = VALIDATION_LAYER;
    if (upper) layers[count++] = upper;
    if (lower) layers[count++] = lower;
    if (where == VALIDATION_BENEATH) layers[count++] = VALIDATION_LAYER;
    if (getenv("MOCK_LAYER")) layers[count++] = getenv("MOCK_LAYER");

    const VkBool32 on = VK_TRUE;
    char name[4096];
    snprintf(name, sizeof name, "%s", getenv("LAYER_SETTING") ? getenv("LAYER_SETTING") : "");
    char *value = strchr(name, '=');
    if (value) *value++ = 0;
    const VkLayerSettingEXT given[] = {{VALIDATION_LAYER, "validate_sync", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &on},
                                       {GRAPH_LAYER, name, VK_LAYER_SETTING_TYPE_STRING_EXT, 1, &value}};
    const VkLayerSettingsCreateInfoEXT settings = {ST(LAYER_SETTINGS_CREATE_INFO_EXT), NULL, value ? 2 : 1, given};
    const bool has_settings = where || value;
    const char *extensions[] = {"VK_EXT_debug_utils", "VK_EXT_layer_settings"};
    // Devices count as 1.3 unless they offer more, and then the core names of 1.4 are tested too.
    const VkApplicationInfo application = {ST(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_4};
    const VkInstanceCreateInfo info = {ST(INSTANCE_CREATE_INFO),
                                       has_settings ? &settings : NULL,
                                       0,
                                       &application,
                                       count,
                                       layers,
                                       has_settings ? 2 : 1,
                                       extensions};
    OK(create(&info, NULL, &instance));
    INSTANCE_FUNCTIONS(FROM_INSTANCE)

    const VkDebugUtilsMessengerCreateInfoEXT listener = {
        ST(DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT),
        .messageSeverity =
            VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT, .pfnUserCallback = complain};
    OK(vkCreateDebugUtilsMessengerEXT(instance, &listener, NULL, &messenger));
    count = 1;
    CHECK(vkEnumeratePhysicalDevices(instance, &count, &physical) >= 0 && count == 1);
    choose_queues();
}

uint32_t extension_revision(const char *name) {
    static VkExtensionProperties all[1024];
    uint32_t count = COUNT(all);
    OK(vkEnumerateDeviceExtensionProperties(physical, NULL, &count, all));
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(all[i].extensionName, name) == 0) return all[i].specVersion;
    return 0;
}

VkPhysicalDeviceProperties driver_properties(void) {
    VkPhysicalDeviceProperties2 properties = {ST(PHYSICAL_DEVICE_PROPERTIES_2)};
    vkGetPhysicalDeviceProperties2(physical, &properties);
    return properties.properties;
}

void query_features(void *structure) {
    vkGetPhysicalDeviceFeatures2(physical, &(VkPhysicalDeviceFeatures2){ST(PHYSICAL_DEVICE_FEATURES_2), structure});
}

void query_properties(void *structure) {
    vkGetPhysicalDeviceProperties2(physical,
                                   &(VkPhysicalDeviceProperties2){ST(PHYSICAL_DEVICE_PROPERTIES_2), structure});
}

void load_device_functions(bool through_instance) {
    if (through_instance) {
        DEVICE_FUNCTIONS(FROM_INSTANCE)
    } else {
        DEVICE_FUNCTIONS(FROM_DEVICE)
    }
    for (uint32_t i = 0; i < COUNT(queues); i++) vkGetDeviceQueue(device, family, i % queue_count, &queues[i]);
}

VkResult try_device(const char *const *extensions, const void *chain, const VkPhysicalDeviceFeatures *features) {
    const VkDeviceQueueCreateInfo queue = {ST(DEVICE_QUEUE_CREATE_INFO), NULL, 0, family, queue_count, (float[]){1, 1}};
    VkDeviceCreateInfo info = {
        ST(DEVICE_CREATE_INFO), chain, 0, 1, &queue, .ppEnabledExtensionNames = extensions, features};
    while (extensions && extensions[info.enabledExtensionCount]) info.enabledExtensionCount++;
    VkResult result = vkCreateDevice(physical, &info, NULL, &device);
    if (result == VK_SUCCESS)
        load_device_functions(false);
    else
        device = NULL;
    return result;
}

// Extensions, each with a structure of features to enable.
static const struct {
    const char *name;
    VkStructureType features;
} WANTED[] = {
    {"VK_ARM_tensors", ST(PHYSICAL_DEVICE_TENSOR_FEATURES_ARM)},
    {"VK_ARM_data_graph", ST(PHYSICAL_DEVICE_DATA_GRAPH_FEATURES_ARM)},
    {"VK_KHR_maintenance5", ST(PHYSICAL_DEVICE_MAINTENANCE_5_FEATURES)},
    {"VK_KHR_maintenance6", ST(PHYSICAL_DEVICE_MAINTENANCE_6_FEATURES)},
    {"VK_EXT_shader_replicated_composites", ST(PHYSICAL_DEVICE_SHADER_REPLICATED_COMPOSITES_FEATURES_EXT)},
    {"VK_EXT_conditional_rendering", ST(PHYSICAL_DEVICE_CONDITIONAL_RENDERING_FEATURES_EXT)},
    {"VK_EXT_shader_object", ST(PHYSICAL_DEVICE_SHADER_OBJECT_FEATURES_EXT)},
    {"VK_EXT_descriptor_buffer", ST(PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_FEATURES_EXT)},
    {"VK_EXT_robustness2", ST(PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT)},
    {"VK_KHR_shader_bfloat16", ST(PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR)},
    {"VK_EXT_shader_float8", ST(PHYSICAL_DEVICE_SHADER_FLOAT8_FEATURES_EXT)},
    {"VK_KHR_deferred_host_operations"},
    {"VK_KHR_synchronization2"},
    {"VK_KHR_push_descriptor"},
    {"VK_KHR_external_memory_fd"},
};

static void add_features(VkPhysicalDeviceFeatures2 *chain, VkStructureType type) {
    VkBaseOutStructure *features = scratch(sizeof(VkPhysicalDeviceVulkan12Features));
    *features = (VkBaseOutStructure){type, chain->pNext};
    chain->pNext = features;
}

void open_full_device(void) {
    VkPhysicalDeviceFeatures2 chain = {ST(PHYSICAL_DEVICE_FEATURES_2)};
    add_features(&chain, ST(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES));
    add_features(&chain, ST(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES));
    add_features(&chain, ST(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES));
    const char *extensions[COUNT(WANTED) + 1] = {0};
    for (uint32_t i = 0, count = 0; i < COUNT(WANTED); i++) {
        if (!extension_revision(WANTED[i].name)) continue;
        extensions[count++] = WANTED[i].name;
        if (WANTED[i].features) add_features(&chain, WANTED[i].features);
    }
    if (extension_revision("VK_EXT_descriptor_buffer") && extension_revision("VK_ARM_tensors"))
        add_features(&chain, ST(PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_TENSOR_FEATURES_ARM));
    vkGetPhysicalDeviceFeatures2(physical, &chain);
    OK(try_device(extensions, &chain, NULL));
}

void close_vulkan(void) {
    if (!instance) return;
    destroy_kept();
    if (device) vkDestroyDevice(device, NULL);
    vkDestroyDebugUtilsMessengerEXT(instance, messenger, NULL);
    vkDestroyInstance(instance, NULL);
    dlclose(loader);
    device = NULL;
    instance = NULL;
}
