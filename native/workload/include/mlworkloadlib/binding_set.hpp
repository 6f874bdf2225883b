#pragma once

#include "workload.hpp"

namespace mlsdk::workloadlib {

/// The application's objects for a session's resources. They are borrowed, until the work that uses them has finished.
/// Binding a resource again replaces its object, but not in an execution that was already prepared.
class BindingSet {
  public:
    void bindTensor(ResourceView resource, TensorBindingInfo info) {
        bind(resource, ResourceKind::Tensor, detail::bound(detail::raw(info.tensor), info.memory));
    }

    void bindBuffer(ResourceView resource, BufferBindingInfo info) {
        bind(resource, ResourceKind::StorageBuffer, detail::bound(detail::raw(info.buffer), info.memory));
    }

    void bindImage(ResourceView resource, ImageBindingInfo info) {
        scoria_workload_bound bound = detail::bound(detail::raw(info.image), info.memory);
        bound.view = info.imageView;
        bound.sampler = info.sampler;
        bound.has_layout = info.layout.has_value();
        bound.layout = VkImageLayout(info.layout.value_or(vk::ImageLayout::eUndefined));
        bound.range = info.subresourceRange;
        bind(resource, ResourceKind::Image, bound);
    }

    /// Copies the bytes. The size must be that of the workload's largest block, and each shader takes the first bytes.
    void bindPushConstants(const void *data, std::size_t size) {
        detail::checked(scoria_workload_bindings_push(handle_.get(), data, size));
    }

  private:
    friend class Session;

    explicit BindingSet(scoria_workload_bindings *handle) : handle_(detail::checked(handle)) {}

    void bind(ResourceView resource, ResourceKind kind, const scoria_workload_bound &bound) {
        detail::checked(
            scoria_workload_bindings_bind(handle_.get(), resource.workload_, resource.index_, uint32_t(kind), &bound));
    }

    detail::Owned<scoria_workload_bindings> handle_;
};

} // namespace mlsdk::workloadlib
