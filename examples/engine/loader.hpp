// Vulkan's commands, found at run time, so that the example builds without the SDK.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef _WIN32
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#else
#include <dlfcn.h>
#endif

// clang-format off
#define COMMANDS(X) \
    X(vkDestroyInstance) X(vkEnumeratePhysicalDevices) X(vkGetPhysicalDeviceProperties) \
    X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkGetPhysicalDeviceMemoryProperties) X(vkGetPhysicalDeviceFeatures2) \
    X(vkEnumerateDeviceExtensionProperties) X(vkCreateDevice) X(vkDestroyDevice) X(vkGetDeviceQueue) \
    X(vkQueueSubmit) X(vkQueueWaitIdle) X(vkAllocateMemory) X(vkFreeMemory) X(vkMapMemory) \
    X(vkCreateCommandPool) X(vkDestroyCommandPool) X(vkAllocateCommandBuffers) X(vkBeginCommandBuffer) \
    X(vkEndCommandBuffer) X(vkCmdPipelineBarrier2) X(vkCmdBindPipeline) X(vkCmdBindDescriptorSets) \
    X(vkCreateDescriptorSetLayout) X(vkDestroyDescriptorSetLayout) X(vkCreateDescriptorPool) \
    X(vkDestroyDescriptorPool) X(vkAllocateDescriptorSets) X(vkUpdateDescriptorSets) X(vkCreatePipelineLayout) \
    X(vkDestroyPipelineLayout) X(vkCreateShaderModule) X(vkDestroyShaderModule) X(vkDestroyPipeline) \
    X(vkCreateTensorARM) X(vkDestroyTensorARM) X(vkGetTensorMemoryRequirementsARM) X(vkBindTensorMemoryARM) \
    X(vkCreateTensorViewARM) X(vkDestroyTensorViewARM) X(vkCreateDataGraphPipelinesARM) \
    X(vkCreateDataGraphPipelineSessionARM) X(vkDestroyDataGraphPipelineSessionARM) \
    X(vkGetDataGraphPipelineSessionBindPointRequirementsARM) X(vkGetDataGraphPipelineSessionMemoryRequirementsARM) \
    X(vkBindDataGraphPipelineSessionMemoryARM) X(vkCmdDispatchDataGraphARM)
// clang-format on

#define DECLARE(name) inline PFN_##name name;
COMMANDS(DECLARE)
#undef DECLARE

#define CHECK(command, ...) check(#command, command(__VA_ARGS__))

inline void check(const char *command, VkResult result) {
    if (result < 0) throw std::runtime_error(std::string(command) + " failed with VkResult " + std::to_string(result));
}

// Opens the system's loader, and tells it where the layers are unless the user has.
inline PFN_vkGetInstanceProcAddr openLoader(const char *layerPath) {
#ifdef _WIN32
    if (!std::getenv("VK_ADD_LAYER_PATH")) SetEnvironmentVariableA("VK_ADD_LAYER_PATH", layerPath);
    const HMODULE library = LoadLibraryA("vulkan-1.dll");
    const auto entry = library ? reinterpret_cast<void *>(GetProcAddress(library, "vkGetInstanceProcAddr")) : nullptr;
#else
    setenv("VK_ADD_LAYER_PATH", layerPath, 0);
    void *library = dlopen("libvulkan.so.1", RTLD_NOW);
    if (!library) library = dlopen("libvulkan.1.dylib", RTLD_NOW);
    void *entry = library ? dlsym(library, "vkGetInstanceProcAddr") : nullptr;
#endif
    if (!entry) throw std::runtime_error("there is no Vulkan loader on this machine");
    return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
}

inline void loadCommands(PFN_vkGetInstanceProcAddr find, VkInstance instance) {
#define LOAD(name)                                                                                                     \
    name = reinterpret_cast<PFN_##name>(find(instance, #name));                                                        \
    if (!name) throw std::runtime_error("Vulkan lacks " #name);
    COMMANDS(LOAD)
#undef LOAD
}

// Vulkan's two calls for a list: one for its length, one for its elements.
template <typename T, typename Call> std::vector<T> enumerate(Call call, const T &blank = {}) {
    uint32_t count = 0;
    call(&count, nullptr);
    std::vector<T> list(count, blank);
    if (count > 0) call(&count, list.data());
    list.resize(count);
    return list;
}
