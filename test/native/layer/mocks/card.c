// A layer beneath Scoria's that counts memory and pipelines, and makes the driver's largest allocation small.
// With MOCK_NVIDIA set, it also makes lavapipe pass for a discrete NVIDIA card with a small BAR: it has that card's
// memory types, and keeps a linear image's bytes from its aliases wherever that driver compresses them.
#include "passthrough.h"
#include "usage.h"
#include <stdlib.h>

#define ST(name) VK_STRUCTURE_TYPE_##name

enum { LARGEST_ALLOCATION = 4 << 20, MOST_OBJECTS = 4096, OPTIMAL_TYPES = 0x03, LINEAR_TYPES = 0x1f };
enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    MAPPED = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
};

static const VkPhysicalDeviceMemoryProperties NVIDIA_MEMORY = {
    5,
    {{0, 1}, {LOCAL, 0}, {MAPPED, 1}, {MAPPED | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 1}, {LOCAL | MAPPED, 2}},
    3,
    {{8ull << 30, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {16ull << 30, 0}, {246 << 20, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}}};

Usage usage;

// An allocation or an image.
typedef struct {
    void *_Atomic handle;
    VkDeviceSize size;
    VkMemoryPropertyFlags flags;
    bool compresses, is_linear;
    // Where a compressed image's texels really are.
    VkDeviceMemory hidden;
} Object;

static Object objects[MOST_OBJECTS];
static bool can_replay;

static bool is_nvidia(void) { return getenv("MOCK_NVIDIA"); }

static Object *add_object(void *handle) {
    for (Object *object = objects; object < objects + MOST_OBJECTS; object++)
        if (atomic_compare_exchange_strong(&object->handle, &(void *){NULL}, handle)) return object;
    abort();
}

static Object *object_of(void *handle) {
    for (Object *object = objects; object < objects + MOST_OBJECTS; object++)
        if (object->handle == handle) return object;
    abort();
}

static void *find(const void *chain, VkStructureType type) {
    const VkBaseInStructure *node = chain;
    while (node && node->sType != type) node = node->pNext;
    return (void *)node;
}

static void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties *out) {
    NEXT_OF_INSTANCE(GetPhysicalDeviceMemoryProperties)(physical, out);
    if (is_nvidia()) *out = NVIDIA_MEMORY;
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *out) {
    NEXT_OF_INSTANCE(GetPhysicalDeviceProperties2)(physical, out);
    VkPhysicalDeviceVulkan11Properties *limits = find(out, ST(PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES));
    VkPhysicalDeviceVulkan12Properties *driver = find(out, ST(PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES));
    if (limits) limits->maxMemoryAllocationSize = LARGEST_ALLOCATION;
    if (driver && is_nvidia()) driver->driverID = VK_DRIVER_ID_NVIDIA_PROPRIETARY;
}

// Turns capture and replay on or off in a chain of features, and returns whether that of addresses was on.
static bool set_replay(const void *chain, bool is_on) {
    VkPhysicalDeviceVulkan12Features *core = find(chain, ST(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES));
    VkPhysicalDeviceBufferDeviceAddressFeatures *own = find(chain, ST(PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES));
    VkPhysicalDeviceDescriptorBufferFeaturesEXT *sets = find(chain, ST(PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_FEATURES_EXT));
    const bool was_on =
        (core && core->bufferDeviceAddressCaptureReplay) || (own && own->bufferDeviceAddressCaptureReplay);
    if (core) core->bufferDeviceAddressCaptureReplay = is_on;
    if (own) own->bufferDeviceAddressCaptureReplay = is_on;
    if (sets) sets->descriptorBufferCaptureReplay = is_on;
    return was_on;
}

static void GetPhysicalDeviceFeatures2(VkPhysicalDevice physical, VkPhysicalDeviceFeatures2 *out) {
    NEXT_OF_INSTANCE(GetPhysicalDeviceFeatures2)(physical, out);
    if (is_nvidia()) set_replay(out, true);
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDevice *out) {
    can_replay = is_nvidia() && set_replay(info, false);
    return create_next_device(physical, info, allocator, out);
}

static atomic_llong *bytes_of(const Object *memory) {
    return memory->flags & LOCAL ? &usage.device_bytes : &usage.host_bytes;
}

static VkResult AllocateMemory(VkDevice owner, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *allocator,
                               VkDeviceMemory *out) {
    const VkMemoryAllocateFlagsInfo *wishes = find(info, ST(MEMORY_ALLOCATE_FLAGS_INFO));
    const bool is_replayable = wishes && wishes->flags & VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_CAPTURE_REPLAY_BIT;
    if (info->allocationSize > LARGEST_ALLOCATION) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (is_nvidia() && is_replayable && !can_replay) return VK_ERROR_FEATURE_NOT_PRESENT;
    VkMemoryAllocateInfo actual = *info;
    if (is_nvidia()) actual.memoryTypeIndex = 0;
    const VkResult result = NEXT(AllocateMemory)(owner, &actual, allocator, out);
    if (result != VK_SUCCESS) return result;
    Object *memory = add_object(*out);
    memory->size = info->allocationSize;
    memory->flags = is_nvidia() ? NVIDIA_MEMORY.memoryTypes[info->memoryTypeIndex].propertyFlags : LOCAL | MAPPED;
    memory->compresses = memory->flags == LOCAL && !is_replayable;
    *bytes_of(memory) += memory->size;
    if (usage.device_bytes + usage.host_bytes > usage.peak_bytes)
        usage.peak_bytes = usage.device_bytes + usage.host_bytes;
    return result;
}

static void FreeMemory(VkDevice owner, VkDeviceMemory handle, const VkAllocationCallbacks *allocator) {
    if (!handle) return;
    Object *memory = object_of(handle);
    *bytes_of(memory) -= memory->size;
    memory->handle = NULL;
    NEXT(FreeMemory)(owner, handle, allocator);
}

static VkResult MapMemory(VkDevice owner, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size, VkFlags flags,
                          void **out) {
    if (!(object_of(memory)->flags & MAPPED)) return VK_ERROR_MEMORY_MAP_FAILED;
    return NEXT(MapMemory)(owner, memory, offset, size, flags, out);
}

static VkResult CreateComputePipelines(VkDevice owner, VkPipelineCache cache, uint32_t count,
                                       const VkComputePipelineCreateInfo *infos, const VkAllocationCallbacks *allocator,
                                       VkPipeline *out) {
    usage.pipelines += count;
    return NEXT(CreateComputePipelines)(owner, cache, count, infos, allocator, out);
}

static void DestroyPipeline(VkDevice owner, VkPipeline handle, const VkAllocationCallbacks *allocator) {
    usage.pipelines -= handle != VK_NULL_HANDLE;
    NEXT(DestroyPipeline)(owner, handle, allocator);
}

static VkResult CreateImage(VkDevice owner, const VkImageCreateInfo *info, const VkAllocationCallbacks *allocator,
                            VkImage *out) {
    const VkResult result = NEXT(CreateImage)(owner, info, allocator, out);
    if (result != VK_SUCCESS) return result;
    Object *image = add_object(*out);
    image->is_linear = info->tiling == VK_IMAGE_TILING_LINEAR;
    image->hidden = VK_NULL_HANDLE;
    return result;
}

static void DestroyImage(VkDevice owner, VkImage handle, const VkAllocationCallbacks *allocator) {
    if (!handle) return;
    Object *image = object_of(handle);
    const VkDeviceMemory hidden = image->hidden;
    image->handle = NULL;
    NEXT(DestroyImage)(owner, handle, allocator);
    NEXT(FreeMemory)(owner, hidden, NULL);
}

static VkResult BindImageMemory(VkDevice owner, VkImage image, VkDeviceMemory memory, VkDeviceSize offset) {
    if (object_of(memory)->compresses) {
        const VkMemoryAllocateInfo info = {ST(MEMORY_ALLOCATE_INFO), NULL, object_of(memory)->size};
        if (NEXT(AllocateMemory)(owner, &info, NULL, &memory) != VK_SUCCESS) abort();
        object_of(image)->hidden = memory;
    }
    return NEXT(BindImageMemory)(owner, image, memory, offset);
}

static VkResult BindImageMemory2(VkDevice owner, uint32_t count, const VkBindImageMemoryInfo *infos) {
    VkResult result = VK_SUCCESS;
    for (uint32_t i = 0; i < count && result == VK_SUCCESS; i++)
        result = BindImageMemory(owner, infos[i].image, infos[i].memory, infos[i].memoryOffset);
    return result;
}

static void GetImageMemoryRequirements(VkDevice owner, VkImage image, VkMemoryRequirements *out) {
    NEXT(GetImageMemoryRequirements)(owner, image, out);
    out->memoryTypeBits = object_of(image)->is_linear ? LINEAR_TYPES : OPTIMAL_TYPES;
}

static void GetImageMemoryRequirements2(VkDevice owner, const VkImageMemoryRequirementsInfo2 *info,
                                        VkMemoryRequirements2 *out) {
    GetImageMemoryRequirements(owner, info->image, &out->memoryRequirements);
}

static void GetBufferMemoryRequirements(VkDevice owner, VkBuffer buffer, VkMemoryRequirements *out) {
    NEXT(GetBufferMemoryRequirements)(owner, buffer, out);
    out->memoryTypeBits = LINEAR_TYPES;
}

static void GetBufferMemoryRequirements2(VkDevice owner, const VkBufferMemoryRequirementsInfo2 *info,
                                         VkMemoryRequirements2 *out) {
    GetBufferMemoryRequirements(owner, info->buffer, &out->memoryRequirements);
}

static uint64_t no_capture_address(VkDevice owner, const void *info) { return 0; }

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice owner, const char *name) {
    if (!next_device_command(owner, name)) return NULL;
    if (is_nvidia()) {
        if (strstr(name, "OpaqueCaptureAddress")) return (PFN_vkVoidFunction)no_capture_address;
        OFFER(CreateImage)
        OFFER(DestroyImage)
        OFFER(BindImageMemory)
        OFFER(BindImageMemory2)
        OFFER(GetImageMemoryRequirements)
        OFFER(GetImageMemoryRequirements2)
        OFFER(GetBufferMemoryRequirements)
        OFFER(GetBufferMemoryRequirements2)
    }
    OFFER(AllocateMemory)
    OFFER(FreeMemory)
    OFFER(MapMemory)
    OFFER(CreateComputePipelines)
    OFFER(DestroyPipeline)
    OFFER(GetDeviceProcAddr)
    return next_device_command(owner, name);
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance owner, const char *name) {
    OFFER(CreateInstance)
    OFFER(CreateDevice)
    OFFER(GetPhysicalDeviceMemoryProperties)
    OFFER(GetPhysicalDeviceProperties2)
    OFFER(GetPhysicalDeviceFeatures2)
    OFFER(GetInstanceProcAddr)
    return next_instance_command(owner, name);
}
