// The engine's own command buffers and fences, with two frames in flight.
#pragma once

#include <mlworkloadlib/context.hpp>

class Frames {
  public:
    static constexpr uint32_t IN_FLIGHT = 2;

    explicit Frames(mlsdk::workloadlib::ContextView gpu)
        : device_(gpu.device), queue_(gpu.queue),
          pool_(device_, {vk::CommandPoolCreateFlagBits::eResetCommandBuffer, gpu.queueFamilyIndex}),
          commands_(device_.allocateCommandBuffers({*pool_, vk::CommandBufferLevel::ePrimary, IN_FLIGHT})) {
        for (uint32_t i = 0; i < IN_FLIGHT; ++i)
            fences_.emplace_back(device_, vk::FenceCreateInfo(vk::FenceCreateFlagBits::eSignaled));
    }

    ~Frames() { finish(); }

    /// Waits for the frame that last used the same command buffer, and then records and submits.
    template <typename Record> void render(Record record) {
        const vk::Fence fence = *fences_[count_ % IN_FLIGHT];
        const vk::raii::CommandBuffer &commands = commands_[count_ % IN_FLIGHT];
        (void)device_.waitForFences(fence, true, UINT64_MAX);
        device_.resetFences(fence);
        commands.begin({vk::CommandBufferUsageFlagBits::eOneTimeSubmit});
        record(commands, count_++);
        commands.end();
        queue_.submit(vk::SubmitInfo({}, {}, *commands), fence);
    }

    /// A lost device has nothing left to wait for, so the result does not matter.
    void finish() const noexcept { (void)device_.getDispatcher()->vkQueueWaitIdle(*queue_); }

  private:
    const vk::raii::Device &device_;
    const vk::raii::Queue &queue_;
    vk::raii::CommandPool pool_;
    std::vector<vk::raii::CommandBuffer> commands_;
    std::vector<vk::raii::Fence> fences_;
    uint32_t count_ = 0;
};
