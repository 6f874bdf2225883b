// A layer that goes beneath Scoria's, fails the call that a test chooses, and counts the objects that are alive.
#include "../layer/mocks/passthrough.h"
#include "faults.h"

Faults faults;

static atomic_int alive;
static atomic_bool is_lost;

static bool fails(const char *call, bool uses_queue) {
    if (faults.error == VK_ERROR_DEVICE_LOST && !uses_queue) return false;
    if (is_lost) return true;
    if (faults.only && strcmp(faults.only, call) != 0) return false;
    if (atomic_fetch_sub(&faults.countdown, 1) != 1) return false;
    faults.victim = call;
    is_lost = faults.error == VK_ERROR_DEVICE_LOST;
    return true;
}

// clang-format off
#define OBJECTS(X) \
    X(AllocateMemory, FreeMemory, DeviceMemory) OBJECT(X, Buffer) OBJECT(X, ShaderModule) OBJECT(X, PipelineCache) \
    OBJECT(X, PipelineLayout) OBJECT(X, DescriptorSetLayout) OBJECT(X, DescriptorPool) OBJECT(X, CommandPool) \
    OBJECT(X, Semaphore) OBJECT(X, Event) OBJECT(X, QueryPool)
#define OBJECT(X, type) X(Create##type, Destroy##type, type)

// Each has its parameters, its arguments, and whether it fails once the device is lost.
#define CALLS(X) \
    X(BindBufferMemory, (VkDevice a, VkBuffer b, VkDeviceMemory c, VkDeviceSize d), (a, b, c, d), false) \
    X(MapMemory, (VkDevice a, VkDeviceMemory b, VkDeviceSize c, VkDeviceSize d, VkFlags e, void **f), (a, b, c, d, e, f), false) \
    X(GetPipelineCacheData, (VkDevice a, VkPipelineCache b, size_t *c, void *d), (a, b, c, d), false) \
    X(AllocateCommandBuffers, (VkDevice a, const VkCommandBufferAllocateInfo *b, VkCommandBuffer *c), (a, b, c), false) \
    X(BeginCommandBuffer, (VkCommandBuffer a, const VkCommandBufferBeginInfo *b), (a, b), false) \
    X(EndCommandBuffer, (VkCommandBuffer a), (a), false) \
    X(QueueSubmit, (VkQueue a, uint32_t b, const VkSubmitInfo *c, VkFence d), (a, b, c, d), true) \
    X(QueueSubmit2, (VkQueue a, uint32_t b, const VkSubmitInfo2 *c, VkFence d), (a, b, c, d), true) \
    X(GetSemaphoreCounterValue, (VkDevice a, VkSemaphore b, uint64_t *c), (a, b, c), true) \
    X(GetQueryPoolResults, (VkDevice a, VkQueryPool b, uint32_t c, uint32_t d, size_t e, void *f, VkDeviceSize g, VkFlags h), \
      (a, b, c, d, e, f, g, h), true)
// clang-format on

#define NAME(command, ...) #command,
const char *const failing_commands[] = {"CreateDevice", "CreateComputePipelines", OBJECTS(NAME) CALLS(NAME) NULL};

#define DEFINE_OBJECT(create, destroy, type)                                                                           \
    static VkResult create(VkDevice owner, const void *info, const VkAllocationCallbacks *allocator, Vk##type *out) {  \
        const VkResult result = fails(#create, false) ? faults.error : NEXT(create)(owner, info, allocator, out);      \
        alive += result == VK_SUCCESS;                                                                                 \
        return result;                                                                                                 \
    }                                                                                                                  \
    static void destroy(VkDevice owner, Vk##type handle, const VkAllocationCallbacks *allocator) {                     \
        alive -= handle != VK_NULL_HANDLE;                                                                             \
        NEXT(destroy)(owner, handle, allocator);                                                                       \
    }
OBJECTS(DEFINE_OBJECT)

// An EndCommandBuffer that fails has still ended the recording.
#define DEFINE_CALL(name, parameters, arguments, uses_queue)                                                           \
    static VkResult name parameters {                                                                                  \
        if (!fails(#name, uses_queue)) return NEXT(name) arguments;                                                    \
        if (strcmp(#name, "EndCommandBuffer") == 0) NEXT(name) arguments;                                              \
        return faults.error;                                                                                           \
    }
CALLS(DEFINE_CALL)

static VkResult CreateComputePipelines(VkDevice owner, VkPipelineCache cache, uint32_t count,
                                       const VkComputePipelineCreateInfo *infos, const VkAllocationCallbacks *allocator,
                                       VkPipeline *out) {
    memset(out, 0, count * sizeof *out);
    if (fails("CreateComputePipelines", false)) return faults.error;
    alive += count;
    return NEXT(CreateComputePipelines)(owner, cache, count, infos, allocator, out);
}

static void DestroyPipeline(VkDevice owner, VkPipeline handle, const VkAllocationCallbacks *allocator) {
    alive -= handle != VK_NULL_HANDLE;
    NEXT(DestroyPipeline)(owner, handle, allocator);
}

// The work that was submitted before the loss still runs, and must end before what it uses is destroyed.
static VkResult WaitSemaphores(VkDevice owner, const VkSemaphoreWaitInfo *info, uint64_t timeout) {
    const VkResult result = NEXT(WaitSemaphores)(owner, info, timeout);
    return is_lost ? VK_ERROR_DEVICE_LOST : result;
}

static void DestroyDevice(VkDevice handle, const VkAllocationCallbacks *allocator) {
    faults.leaked = alive;
    NEXT(DestroyDevice)(handle, allocator);
}

// The first type becomes two: one that only the device reaches, and one that is only the host's. Allocations of the
// second go to the driver as the first.
static void GetPhysicalDeviceMemoryProperties(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties *out) {
    NEXT_OF_INSTANCE(GetPhysicalDeviceMemoryProperties)(physical, out);
    if (!faults.is_discrete) return;
    out->memoryTypeCount = 2;
    out->memoryTypes[1] = out->memoryTypes[0];
    out->memoryTypes[0].propertyFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    out->memoryTypes[1].propertyFlags &= ~VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
}

static VkResult allocate_split(VkDevice owner, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *allocator,
                               VkDeviceMemory *out) {
    VkMemoryAllocateInfo first = *info;
    first.memoryTypeIndex = 0;
    return AllocateMemory(owner, &first, allocator, out);
}

static void GetBufferMemoryRequirements(VkDevice owner, VkBuffer buffer, VkMemoryRequirements *out) {
    NEXT(GetBufferMemoryRequirements)(owner, buffer, out);
    out->memoryTypeBits = 3;
}

static void GetBufferMemoryRequirements2(VkDevice owner, const VkBufferMemoryRequirementsInfo2 *info,
                                         VkMemoryRequirements2 *out) {
    GetBufferMemoryRequirements(owner, info->buffer, &out->memoryRequirements);
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDevice *out) {
    alive = is_lost = 0;
    return fails("CreateDevice", false) ? faults.error : create_next_device(physical, info, allocator, out);
}

#define OFFER_OBJECT(create, destroy, type) OFFER(create) OFFER(destroy)

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice owner, const char *name) {
    if (faults.is_discrete) {
        if (strcmp(name, "vkAllocateMemory") == 0) return (PFN_vkVoidFunction)allocate_split;
        OFFER(GetBufferMemoryRequirements)
        OFFER(GetBufferMemoryRequirements2)
    }
    OBJECTS(OFFER_OBJECT)
    CALLS(OFFER)
    OFFER_OBJECT(CreateComputePipelines, DestroyPipeline, Pipeline)
    OFFER(WaitSemaphores)
    OFFER(DestroyDevice)
    OFFER(GetDeviceProcAddr)
    return next_device_command(owner, name);
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance owner, const char *name) {
    OFFER(CreateInstance)
    OFFER(CreateDevice)
    OFFER(GetPhysicalDeviceMemoryProperties)
    OFFER(GetInstanceProcAddr)
    return next_instance_command(owner, name);
}
