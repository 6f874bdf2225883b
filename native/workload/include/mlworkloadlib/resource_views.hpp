// What a workload says of the resources that the application binds. A view must not outlive its workload.
#pragma once

#include "array_view.hpp"
#include "detail.hpp"

namespace mlsdk::workloadlib {

namespace detail {

/// One of a workload's public resources.
class ResourceHandle {
  public:
    ResourceHandle(const scoria_workload *workload, uint32_t index) : workload_(workload), index_(index) {}

  protected:
    scoria_workload_resource_info info() const {
        scoria_workload_resource_info found;
        checked(scoria_workload_get_resource(workload_, index_, &found));
        return found;
    }

    scoria_workload_requirements needs() const { return info().requirements; }

    const scoria_workload *workload_;
    uint32_t index_;
};

} // namespace detail

class TensorRequirementsView : detail::ResourceHandle {
  public:
    using ResourceHandle::ResourceHandle;

    vk::TensorUsageFlagsARM usage() const { return vk::TensorUsageFlagsARM(needs().tensor_usage); }
    /// A dynamic extent is -1.
    ArrayView<const int64_t> shape() const { return {needs().shape.data, needs().shape.size}; }
    /// In bytes. Empty means packed.
    ArrayView<const int64_t> stride() const {
        const auto strides = needs().strides;
        return {strides.size > 0 ? strides.data : nullptr, strides.size};
    }
};

class BufferRequirementsView : detail::ResourceHandle {
  public:
    using ResourceHandle::ResourceHandle;

    vk::BufferUsageFlags usage() const { return vk::BufferUsageFlags(needs().buffer_usage); }
};

class ImageRequirementsView : detail::ResourceHandle {
  public:
    using ResourceHandle::ResourceHandle;

    /// Throws where the extent is dynamic or invalid.
    vk::Extent3D extent() const {
        const scoria_workload_resource_info found = info();
        if (found.requirements.extent.width == 0) throw std::runtime_error(std::string(detail::view(found.problem)));
        return found.requirements.extent;
    }

    /// An image of an alias group may need transfer usage too.
    vk::ImageUsageFlags usage() const { return vk::ImageUsageFlags(needs().image_usage); }
    bool isSampled() const { return !isStorage(); }
    bool isStorage() const { return needs().descriptor_type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE; }
    /// Whether the library makes the sampler.
    bool hasRuntimeSampler() const { return needs().has_sampler; }
    bool requiresSamplerBinding() const {
        return needs().descriptor_type == VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER && !hasRuntimeSampler();
    }
    vk::ImageLayout requiredLayout() const { return vk::ImageLayout(needs().layout); }
    vk::ImageSubresourceRange requiredSubresourceRange() const { return needs().range; }
};

class ResourceRequirementsView : detail::ResourceHandle {
  public:
    using ResourceHandle::ResourceHandle;

    ResourceKind kind() const { return ResourceKind(needs().kind); }
    vk::DescriptorType descriptorType() const { return vk::DescriptorType(needs().descriptor_type); }
    vk::Format format() const { return vk::Format(needs().format); }
    bool participatesInAliasing() const { return info().is_aliased; }
    bool requiresBoundMemoryInfo() const { return needs().needs_memory; }
    /// Zero where it is not known.
    vk::DeviceSize elementCount() const { return needs().element_count; }
    /// From the first element to the end of the last. Zero where it is not known.
    vk::DeviceSize byteSize() const { return needs().byte_size; }

    /// Each of these throws for a resource of another kind.
    TensorRequirementsView asTensor() const { return as<TensorRequirementsView>(ResourceKind::Tensor, "tensor"); }
    BufferRequirementsView asBuffer() const {
        return as<BufferRequirementsView>(ResourceKind::StorageBuffer, "buffer");
    }
    ImageRequirementsView asImage() const { return as<ImageRequirementsView>(ResourceKind::Image, "image"); }

  private:
    template <typename View> View as(ResourceKind wanted, const char *noun) const {
        if (kind() != wanted) throw std::runtime_error(std::string(detail::view(info().name)) + " is no " + noun);
        return {workload_, index_};
    }
};

class ResourceView : detail::ResourceHandle {
  public:
    using ResourceHandle::ResourceHandle;

    uint32_t index() const { return index_; }
    /// One that the model does not name is called `input_N` or `output_N`.
    std::string_view name() const { return detail::view(info().name); }
    /// What the executables do with it, taken together.
    ResourceAccess access() const { return ResourceAccess(info().access); }
    ResourceRequirementsView requirements() const { return {workload_, index_}; }

  private:
    friend class BindingSet;
    friend class Context;
};

} // namespace mlsdk::workloadlib
