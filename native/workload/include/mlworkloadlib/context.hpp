#pragma once

#include "resource_views.hpp"

#include <vulkan/vulkan_raii.hpp>

#include <functional>

namespace mlsdk::workloadlib {

class Session;

/// An application's Vulkan objects, which must outlive all that is made on them.
struct ContextView {
    ContextView(const vk::raii::Instance &itsInstance, const vk::raii::PhysicalDevice &itsPhysicalDevice,
                const vk::raii::Device &itsDevice, uint32_t family, const vk::raii::Queue &itsQueue)
        : instance(itsInstance), physicalDevice(itsPhysicalDevice), device(itsDevice), queue(itsQueue),
          queueFamilyIndex(family) {}

    std::reference_wrapper<const vk::raii::Instance> instance;
    std::reference_wrapper<const vk::raii::PhysicalDevice> physicalDevice;
    std::reference_wrapper<const vk::raii::Device> device;
    std::reference_wrapper<const vk::raii::Queue> queue;
    uint32_t queueFamilyIndex;
};

/// What `Context::create` enables besides the features that the device supports at no cost.
struct RuntimeContextDeviceRequirements {
    std::vector<const char *> requiredDeviceExtensions{};
    /// A chain of feature structures. Give core features in the `PhysicalDeviceVulkan1xFeatures` forms.
    void *deviceFeaturePNext = nullptr;
    /// The folder of the layers' manifests, in case the loader does not know them. Scoria's addition.
    std::filesystem::path layerFolder{};
};

/// Scoria's addition. Host-visible memory is coherent and starts zeroed, but a discrete GPU reaches it slowly.
enum class MemoryPlace { HostVisible, DeviceLocal };

/// Owns a resource's object and its memory. Besides what the workload needs, the object allows transfers.
class RuntimeAllocation {
  public:
    RuntimeAllocation(RuntimeAllocation &&) noexcept = default;
    RuntimeAllocation &operator=(RuntimeAllocation &&) noexcept = default;

    BoundMemoryInfo memory() const { return {bound().memory, bound().memory_offset, bound().memory_size}; }

  protected:
    RuntimeAllocation() = default;
    ~RuntimeAllocation() = default;

    /// All null once it has been moved from.
    scoria_workload_bound bound() const { return handle_ ? bound_ : scoria_workload_bound{}; }

  private:
    friend class Context;

    detail::Owned<scoria_workload_allocation> handle_;
    scoria_workload_bound bound_{};
};

class TensorAllocation final : public RuntimeAllocation {
  public:
    vk::TensorARM handle() const { return detail::handleOf<vk::TensorARM>(bound().handle); }

  private:
    friend class Context;
    TensorAllocation() {}
};

class BufferAllocation final : public RuntimeAllocation {
  public:
    vk::Buffer handle() const { return detail::handleOf<vk::Buffer>(bound().handle); }

  private:
    friend class Context;
    BufferAllocation() {}
};

class ImageAllocation final : public RuntimeAllocation {
  public:
    vk::Image handle() const { return detail::handleOf<vk::Image>(bound().handle); }
    /// Its layout is `eUndefined`, and it has no sampler.
    ImageBindingInfo binding() const {
        return {handle(), memory(), bound().view, {}, vk::ImageLayout::eUndefined, bound().range};
    }

  private:
    friend class Context;
    ImageAllocation() {}
};

/// The device and the queue that workloads run on. It must outlive its sessions and allocations. Threads may share it.
class Context {
  public:
    /// Opens the best device. It enables the layers only if that device lacks the extensions without them.
    static Context create(const RuntimeContextDeviceRequirements &requirements = {}) {
        auto own = std::make_unique<OwnDevice>();
        const auto &names = requirements.requiredDeviceExtensions;
        const std::string folder = detail::utf8(requirements.layerFolder);
        const scoria_workload_device_wishes wishes{names.data(), names.size(), requirements.deviceFeaturePNext,
                                                   detail::text(folder)};
        scoria_workload_device made;
        detail::checked(
            scoria_workload_create_device(own->loader.getDispatcher()->vkGetInstanceProcAddr, &wishes, &made));
        own->instance = vk::raii::Instance(own->loader, made.instance);
        own->physicalDevice = vk::raii::PhysicalDevice(own->instance, made.physical_device);
        own->device = vk::raii::Device(own->physicalDevice, made.device);
        own->queue = vk::raii::Queue(own->device, made.queue_family, 0);
        const ContextView view(own->instance, own->physicalDevice, own->device, made.queue_family, own->queue);
        return Context(view, std::move(own));
    }

    /// The device needs Vulkan 1.3 with `synchronization2`, and the extensions and features of what is run on it.
    static Context wrap(ContextView view) { return Context(view, nullptr); }

    Context(const Context &) = delete;
    Context &operator=(const Context &) = delete;

    ContextView contextView() const { return view_; }

    TensorAllocation createTensor(ResourceView resource, MemoryPlace place = MemoryPlace::HostVisible) const {
        return allocate<TensorAllocation>(resource, ResourceKind::Tensor, place);
    }
    BufferAllocation createBuffer(ResourceView resource, MemoryPlace place = MemoryPlace::HostVisible) const {
        return allocate<BufferAllocation>(resource, ResourceKind::StorageBuffer, place);
    }
    /// It is optimally tiled, in device memory.
    ImageAllocation createImage(ResourceView resource) const {
        return allocate<ImageAllocation>(resource, ResourceKind::Image, MemoryPlace::DeviceLocal);
    }

  private:
    friend class CompiledExecution;

    struct OwnDevice {
        vk::raii::Context loader;
        vk::raii::Instance instance{nullptr};
        vk::raii::PhysicalDevice physicalDevice{nullptr};
        vk::raii::Device device{nullptr};
        vk::raii::Queue queue{nullptr};
    };

    Context(ContextView view, std::unique_ptr<OwnDevice> own) : own_(std::move(own)), view_(view) {
        const vk::raii::Instance &instance = view.instance;
        const scoria_workload_device device{*instance, *view.physicalDevice.get(), *view.device.get(),
                                            view.queueFamilyIndex};
        const auto find = *instance ? instance.getDispatcher()->vkGetInstanceProcAddr : nullptr;
        handle_.reset(detail::checked(scoria_workload_context_create(find, &device, *view.queue.get())));
    }

    template <typename Allocation>
    Allocation allocate(ResourceView resource, ResourceKind kind, MemoryPlace place) const {
        Allocation made;
        made.handle_.reset(detail::checked(
            scoria_workload_allocation_create(handle_.get(), resource.workload_, resource.index_, uint32_t(kind),
                                              place == MemoryPlace::HostVisible, &made.bound_)));
        return made;
    }

    std::unique_ptr<OwnDevice> own_;
    ContextView view_;
    detail::Owned<const scoria_workload_context> handle_;
};

} // namespace mlsdk::workloadlib
