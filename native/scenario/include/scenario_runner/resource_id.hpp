// The ids that a builder returns. Each counts the resources of one kind, and means nothing to another builder.
#pragma once

#include <cstddef>
#include <functional>
#include <variant>

namespace mlsdk::scenariorunner {

template <typename Tag> class ResourceId {
  public:
    using ValueType = std::size_t;

    constexpr explicit ResourceId(ValueType position) : position(position) {}
    constexpr ValueType value() const { return position; }
    constexpr bool operator==(const ResourceId &other) const { return position == other.position; }
    constexpr bool operator!=(const ResourceId &other) const { return position != other.position; }

  private:
    ValueType position;
};

using BufferId = ResourceId<struct BufferIdTag>;
using ImageId = ResourceId<struct ImageIdTag>;
using TensorId = ResourceId<struct TensorIdTag>;
using ShaderId = ResourceId<struct ShaderIdTag>;
using RawDataId = ResourceId<struct RawDataIdTag>;
using VgfId = ResourceId<struct VgfIdTag>;
using GraphConstantResourceId = ResourceId<struct GraphConstantResourceIdTag>;
using MemoryGroupId = ResourceId<struct MemoryGroupIdTag>;
using ImageBarrierId = ResourceId<struct ImageBarrierIdTag>;
using BufferBarrierId = ResourceId<struct BufferBarrierIdTag>;
using TensorBarrierId = ResourceId<struct TensorBarrierIdTag>;
using MemoryBarrierId = ResourceId<struct MemoryBarrierIdTag>;

// Whatever has memory on the device.
using MemoryResourceId = std::variant<BufferId, ImageId, TensorId>;

} // namespace mlsdk::scenariorunner

template <typename Tag> struct std::hash<mlsdk::scenariorunner::ResourceId<Tag>> {
    std::size_t operator()(const mlsdk::scenariorunner::ResourceId<Tag> &id) const noexcept { return id.value(); }
};
