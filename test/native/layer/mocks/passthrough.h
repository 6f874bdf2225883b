// What a mock layer needs to pass calls on. It serves one instance and one device at a time. The file that includes
// this defines CreateDevice, GetDeviceProcAddr and GetInstanceProcAddr.
#pragma once
#define VK_NO_PROTOTYPES
#include <stdbool.h>
#include <string.h>
#include <vulkan/vk_layer.h>

static PFN_vkGetInstanceProcAddr next_instance_command;
static PFN_vkGetDeviceProcAddr next_device_command;
static VkInstance instance;
static VkDevice device;

#define NEXT(name) ((PFN_vk##name)next_device_command(device, "vk" #name))
#define NEXT_OF_INSTANCE(name) ((PFN_vk##name)next_instance_command(instance, "vk" #name))

#define OFFER(command, ...)                                                                                            \
    if (strcmp(name, "vk" #command) == 0 || strcmp(name, "vk" #command "KHR") == 0) return (PFN_vkVoidFunction)command;

static void *loader_link(const void *chain, VkStructureType type) {
    const VkLayerDeviceCreateInfo *node = chain;
    while (node->sType != type || node->function != VK_LAYER_LINK_INFO) node = node->pNext;
    return (void *)node;
}

static VkResult CreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                               VkInstance *out) {
    VkLayerInstanceCreateInfo *link = loader_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    next_instance_command = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    instance = VK_NULL_HANDLE;
    const VkResult result = NEXT_OF_INSTANCE(CreateInstance)(info, allocator, out);
    instance = *out;
    return result;
}

static VkResult create_next_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkDevice *out) {
    VkLayerDeviceCreateInfo *link = loader_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    next_device_command = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    const VkResult result = NEXT_OF_INSTANCE(CreateDevice)(physical, info, allocator, out);
    device = *out;
    return result;
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice owner, const char *name);
static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance owner, const char *name);

VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface) {
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = GetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
