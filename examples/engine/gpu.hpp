// What an engine already has: an instance, a device, a queue, memory and command buffers.
// To run graphs it adds two layers, the extensions and their features.
#pragma once

#include "loader.hpp"

#include <algorithm>
#include <functional>
#include <string_view>

template <typename List> uint32_t countOf(const List &list) { return static_cast<uint32_t>(std::size(list)); }

inline bool offers(const std::vector<VkExtensionProperties> &extensions, std::string_view name) {
    return std::ranges::any_of(extensions, [&](const auto &extension) { return name == extension.extensionName; });
}

// Runs its actions in reverse when it goes.
class Cleanup {
  public:
    Cleanup() = default;
    Cleanup(const Cleanup &) = delete;
    Cleanup &operator=(const Cleanup &) = delete;
    ~Cleanup() {
        for (; !actions_.empty(); actions_.pop_back()) actions_.back()();
    }
    void add(std::function<void()> action) { actions_.push_back(std::move(action)); }

  private:
    std::vector<std::function<void()>> actions_;
};

class Gpu {
  public:
    explicit Gpu(const char *layerPath) {
        createInstance(openLoader(layerPath));
        chooseDevice();
        createDevice();
    }

    VkDevice device() const { return device_; }
    const char *name() const { return properties_.deviceName; }

    // Calls a vkCreate... command. The object lasts as long as the device.
    template <typename Info, typename Handle, typename Destroy>
    Handle create(VkResult(VKAPI_PTR *make)(VkDevice, const Info *, const VkAllocationCallbacks *, Handle *),
                  Destroy destroy, const std::type_identity_t<Info> &info) {
        Handle handle;
        check("creating an object", make(device_, &info, nullptr, &handle));
        return own(handle, destroy);
    }

    template <typename Handle, typename Destroy> Handle own(Handle handle, Destroy destroy) {
        cleanup_.add([=, this] { destroy(device_, handle, nullptr); });
        return handle;
    }

    // Device-local memory, if any of it has the `required` properties.
    VkDeviceMemory allocate(const VkMemoryRequirements &needs, VkMemoryPropertyFlags required) {
        VkPhysicalDeviceMemoryProperties memory;
        vkGetPhysicalDeviceMemoryProperties(physical_, &memory);
        for (const VkMemoryPropertyFlags flags : {required | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, required}) {
            for (uint32_t type = 0; type < memory.memoryTypeCount; type++) {
                if (!(needs.memoryTypeBits >> type & 1) || ~memory.memoryTypes[type].propertyFlags & flags) continue;
                return create(vkAllocateMemory, vkFreeMemory,
                              {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, type});
            }
        }
        throw std::runtime_error("the device has no suitable memory");
    }

    // Records one command buffer, submits it and waits for it.
    void runFrame(const std::function<void(VkCommandBuffer)> &record) {
        const VkCommandPool pool = create(vkCreateCommandPool, vkDestroyCommandPool,
                                          {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, family_});
        const VkCommandBufferAllocateInfo allocation{
            .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1};
        VkCommandBuffer commands;
        CHECK(vkAllocateCommandBuffers, device_, &allocation, &commands);
        const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        CHECK(vkBeginCommandBuffer, commands, &begin);
        record(commands);
        CHECK(vkEndCommandBuffer, commands);
        const VkSubmitInfo submit{
            .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
        CHECK(vkQueueSubmit, queue_, 1, &submit, VK_NULL_HANDLE);
        CHECK(vkQueueWaitIdle, queue_);
    }

  private:
    void createInstance(PFN_vkGetInstanceProcAddr find) {
        const auto vkCreateInstance = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
        const auto listExtensions = reinterpret_cast<PFN_vkEnumerateInstanceExtensionProperties>(
            find(nullptr, "vkEnumerateInstanceExtensionProperties"));
        const char *layers[] = {"VK_LAYER_ML_Graph_Emulation", "VK_LAYER_ML_Tensor_Emulation"};
        const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                            .apiVersion = VK_API_VERSION_1_3};
        VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application,
                                  .enabledLayerCount = countOf(layers),
                                  .ppEnabledLayerNames = layers};
        // The loader hides drivers such as MoltenVK unless they are asked for.
        const char *portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
        if (offers(enumerate<VkExtensionProperties>([&](auto... list) { listExtensions(nullptr, list...); }),
                   portability)) {
            info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
            info.enabledExtensionCount = 1;
            info.ppEnabledExtensionNames = &portability;
        }
        CHECK(vkCreateInstance, &info, nullptr, &instance_);
        loadCommands(find, instance_);
        cleanup_.add([this] { vkDestroyInstance(instance_, nullptr); });
    }

    // A device with a queue for graphs, and a discrete one where there is a choice.
    void chooseDevice() {
        const auto list = [&](auto... list) { CHECK(vkEnumeratePhysicalDevices, instance_, list...); };
        for (const VkPhysicalDevice candidate : enumerate<VkPhysicalDevice>(list)) {
            if (physical_ && properties_.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) break;
            const auto families = enumerate<VkQueueFamilyProperties>(
                [&](auto... list) { vkGetPhysicalDeviceQueueFamilyProperties(candidate, list...); });
            const auto family = std::ranges::find_if(
                families, [](const auto &family) { return family.queueFlags & VK_QUEUE_DATA_GRAPH_BIT_ARM; });
            VkPhysicalDeviceProperties properties;
            vkGetPhysicalDeviceProperties(candidate, &properties);
            if (family == families.end() || (physical_ && properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU))
                continue;
            physical_ = candidate;
            properties_ = properties;
            family_ = static_cast<uint32_t>(family - families.begin());
        }
        if (!physical_) throw std::runtime_error("no Vulkan device has a queue for graphs");
    }

    void createDevice() {
        std::vector extensions{VK_ARM_TENSORS_EXTENSION_NAME, VK_ARM_DATA_GRAPH_EXTENSION_NAME,
                               VK_KHR_MAINTENANCE_5_EXTENSION_NAME, VK_KHR_DEFERRED_HOST_OPERATIONS_EXTENSION_NAME};
        const auto offered = enumerate<VkExtensionProperties>(
            [&](auto... list) { vkEnumerateDeviceExtensionProperties(physical_, nullptr, list...); });
        if (offers(offered, "VK_KHR_portability_subset")) extensions.push_back("VK_KHR_portability_subset");

        // Whatever the device has is enabled: graphs may use any of the narrow and wide types.
        VkPhysicalDeviceDataGraphFeaturesARM graphs{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DATA_GRAPH_FEATURES_ARM};
        VkPhysicalDeviceTensorFeaturesARM tensors{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TENSOR_FEATURES_ARM, &graphs};
        VkPhysicalDeviceVulkan13Features core13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, &tensors};
        VkPhysicalDeviceVulkan12Features core12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &core13};
        VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &core12};
        vkGetPhysicalDeviceFeatures2(physical_, &features);
        features.features.robustBufferAccess = VK_FALSE;

        const float priority = 1;
        const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                            .queueFamilyIndex = family_,
                                            .queueCount = 1,
                                            .pQueuePriorities = &priority};
        const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                      .pNext = &features,
                                      .queueCreateInfoCount = 1,
                                      .pQueueCreateInfos = &queue,
                                      .enabledExtensionCount = countOf(extensions),
                                      .ppEnabledExtensionNames = extensions.data()};
        CHECK(vkCreateDevice, physical_, &info, nullptr, &device_);
        cleanup_.add([this] { vkDestroyDevice(device_, nullptr); });
        vkGetDeviceQueue(device_, family_, 0, &queue_);
    }

    VkInstance instance_ = VK_NULL_HANDLE;
    VkPhysicalDevice physical_ = VK_NULL_HANDLE;
    VkPhysicalDeviceProperties properties_{};
    uint32_t family_ = 0;
    VkDevice device_ = VK_NULL_HANDLE;
    VkQueue queue_ = VK_NULL_HANDLE;
    Cleanup cleanup_;
};
