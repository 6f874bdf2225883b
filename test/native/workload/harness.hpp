// What the cases share: checks, files, an application's own device, and moving bytes in and out of resources.
#pragma once

#include <mlworkloadlib/session.hpp>

#include <cstdio>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>

using namespace mlsdk::workloadlib;
using Bytes = std::vector<char>;
using Ints = std::vector<int32_t>;

inline std::map<std::string, void (*)()> cases;
inline std::filesystem::path assets;
/// The words that follow the case's name, after colons.
inline std::vector<std::string> arguments;

#define CASE(name)                                                                                                     \
    static void name();                                                                                                \
    static const bool name##_added = cases.emplace(#name, name).second;                                                \
    static void name()

struct Failure {
    std::string what;
};

#define FAIL(what)                                                                                                     \
    throw Failure { __FILE__ ":" + std::to_string(__LINE__) + ": " + (what) }
#define CHECK(...)                                                                                                     \
    if (!(__VA_ARGS__)) FAIL(#__VA_ARGS__)

/// Arm's library, which the cases also build against, words its messages differently.
inline bool says([[maybe_unused]] const std::exception &error, [[maybe_unused]] const char *part) {
#ifdef SCORIA_WORKLOAD_LIBRARY
    return std::strstr(error.what(), part);
#else
    return true;
#endif
}

#define THROWS(Error, part, ...)                                                                                       \
    try {                                                                                                              \
        (void)(__VA_ARGS__);                                                                                           \
        FAIL("nothing was thrown");                                                                                    \
    } catch (const Error &error) {                                                                                     \
        if (!says(error, part)) FAIL(error.what());                                                                    \
    }
#define REFUSES(part, ...) THROWS(std::runtime_error, part, __VA_ARGS__)

inline Bytes readFile(const std::filesystem::path &path) {
    Bytes bytes(std::filesystem::file_size(assets / path));
    std::ifstream(assets / path, std::ios::binary).read(bytes.data(), bytes.size());
    return bytes;
}

template <typename To, typename From> std::vector<To> as(const std::vector<From> &items) {
    std::vector<To> result(items.size() * sizeof(From) / sizeof(To));
    std::memcpy(result.data(), items.data(), result.size() * sizeof(To));
    return result;
}

template <typename T> std::vector<T> listOf(ArrayView<const T> view) { return {view.begin(), view.end()}; }

inline ModuleImplementation spirv(const std::string &name) {
    return {ModuleCodeKind::Spirv, as<uint32_t>(readFile(name + ".spv")), {}, {}, {}};
}

/// A device as an engine would make it, with few features. The environment supplies the layers.
struct Application {
    explicit Application(bool hasGraphs = true) {
        const vk::ApplicationInfo about("cases", 1, nullptr, 0, VK_API_VERSION_1_3);
        instance = vk::raii::Instance(loader, vk::InstanceCreateInfo({}, &about));
        physical = instance.enumeratePhysicalDevices().front();
        vk::PhysicalDeviceShaderReplicatedCompositesFeaturesEXT replicated(true);
        vk::PhysicalDeviceDataGraphFeaturesARM graphs(true, false, true, false, true, &replicated);
        vk::PhysicalDeviceTensorFeaturesARM tensors(true, true, false, false, false, true, &graphs);
        vk::PhysicalDeviceVulkan12Features narrow;
        narrow.shaderInt8 = narrow.vulkanMemoryModel = true;
        vk::PhysicalDeviceFeatures basic;
        basic.shaderInt16 = basic.shaderInt64 = true;
        vk::PhysicalDeviceVulkan13Features core;
        core.pNext = &narrow;
        core.synchronization2 = core.maintenance4 = true;
        std::vector<const char *> extensions;
        if (hasGraphs) {
            narrow.pNext = &tensors;
            extensions = {"VK_ARM_tensors", "VK_ARM_data_graph", "VK_KHR_maintenance5",
                          "VK_KHR_deferred_host_operations", "VK_EXT_shader_replicated_composites"};
        }
        const float priority = 1;
        const vk::DeviceQueueCreateInfo queues({}, 0, 1, &priority);
        device = vk::raii::Device(physical, vk::DeviceCreateInfo({}, queues, {}, extensions, &basic, &core));
        queue = device.getQueue(0, 0);
    }

    Context wrap() const { return Context::wrap({instance, physical, device, 0, queue}); }

    vk::raii::Context loader;
    vk::raii::Instance instance{nullptr};
    vk::raii::PhysicalDevice physical{nullptr};
    vk::raii::Device device{nullptr};
    vk::raii::Queue queue{nullptr};
};

/// Records with `record`, submits and waits.
template <typename Record> void submit(const Context &context, Record record) {
    const ContextView gpu = context.contextView();
    const vk::raii::CommandPool pool(gpu.device, {{}, gpu.queueFamilyIndex});
    const vk::raii::CommandBuffers buffers(gpu.device, {*pool, vk::CommandBufferLevel::ePrimary, 1});
    buffers[0].begin({});
    record(buffers[0]);
    const vk::MemoryBarrier2 written(vk::PipelineStageFlagBits2::eAllCommands, vk::AccessFlagBits2::eMemoryWrite,
                                     vk::PipelineStageFlagBits2::eHost, vk::AccessFlagBits2::eHostRead);
    buffers[0].pipelineBarrier2(vk::DependencyInfo({}, written));
    buffers[0].end();
    gpu.queue.get().submit(vk::SubmitInfo({}, {}, *buffers[0]));
    gpu.queue.get().waitIdle();
}

template <typename Use> void withMapped(const Context &context, BoundMemoryInfo memory, Use use) {
    const vk::raii::Device &device = context.contextView().device;
    use(static_cast<char *>(
        (*device).mapMemory(memory.memory, memory.offset, memory.size, {}, *device.getDispatcher())));
    (*device).unmapMemory(memory.memory, *device.getDispatcher());
}

template <typename T> void upload(const Context &context, BoundMemoryInfo memory, const std::vector<T> &items) {
    CHECK(items.size() * sizeof(T) <= memory.size);
    withMapped(context, memory, [&](char *bytes) { std::memcpy(bytes, items.data(), items.size() * sizeof(T)); });
}

template <typename T> std::vector<T> download(const Context &context, BoundMemoryInfo memory, std::size_t count) {
    std::vector<T> items(count);
    withMapped(context, memory, [&](char *bytes) { std::memcpy(items.data(), bytes, count * sizeof(T)); });
    return items;
}

inline ResourceRequirements bufferOf(vk::DeviceSize bytes) {
    ResourceRequirements needs;
    needs.kind = ResourceKind::StorageBuffer;
    needs.buffer.byteSize = bytes;
    return needs;
}

inline ResourceRequirements tensorOf(std::vector<int64_t> shape, vk::Format format = vk::Format::eR32Sint) {
    ResourceRequirements needs;
    needs.descriptorType = vk::DescriptorType::eTensorARM;
    needs.format = format;
    needs.tensor = {vk::TensorUsageFlagBitsARM::eDataGraph, std::move(shape), {}};
    return needs;
}

inline ResourceRequirements imageOf(vk::DescriptorType type, vk::Extent3D extent = {2, 2, 1}) {
    ResourceRequirements needs;
    needs.descriptorType = type;
    needs.format = vk::Format::eR8G8B8A8Snorm;
    needs.image.extent = extent;
    return needs;
}

/// `scale.comp`: target = source * factor + addend, over four integers.
inline ComputeShaderDescription scaling() {
    ComputeShaderDescription description;
    description.module = spirv("scale");
    description.dispatch = {4, 1, 1};
    description.pushConstantSize = 4;
    description.resources = {{"source", 0, 0, ResourceAccess::Read, bufferOf(16)},
                             {"target", 2, 1, ResourceAccess::Write, bufferOf(16)}};
    return description;
}

/// `add.spv`: sum = x + constant 0, over any number of integers.
inline DataGraphDescription adding(const Ints &addends, int64_t length) {
    DataGraphDescription description;
    description.module = spirv(length < 0 ? "add-unshaped" : "add");
    description.resources = {{"x", 0, 0, ResourceAccess::Read, tensorOf({length, 4})},
                             {"sum", 0, 1, ResourceAccess::Write, tensorOf({length, 4})}};
    description.constants = {{"addends", tensorOf({1, 4}), addends.data(), addends.size() * 4, {}}};
    return description;
}

/// An allocation for each of a workload's resources, with host access to its bytes.
class Ports {
  public:
    Ports(Context &context, const Workload &workload) : context_(context), workload_(workload) {
        for (const ResourceView each : workload.resources()) {
            const ResourceKind kind = each.requirements().kind();
            if (kind == ResourceKind::Tensor) tensors_.emplace(each.index(), context.createTensor(each));
            if (kind == ResourceKind::StorageBuffer) buffers_.emplace(each.index(), context.createBuffer(each));
            if (kind != ResourceKind::Image) continue;
            images_.emplace(each.index(), context.createImage(each));
            auto staging = scaling();
            staging.resources[0].resource = bufferOf(each.requirements().byteSize());
            buffers_.emplace(each.index(), context.createBuffer(Workload::fromComputeShader(staging).resource(0)));
        }
    }

    /// An image is expected in the layout that `write` leaves, and in none if it is only written.
    BindingSet bind(Session &session, vk::Sampler sampler = {}) const {
        BindingSet bindings = session.createBindingSet();
        for (const auto &[index, it] : tensors_)
            bindings.bindTensor(workload_.resource(index), {it.handle(), it.memory()});
        for (const auto &[index, it] : buffers_)
            if (!images_.count(index)) bindings.bindBuffer(workload_.resource(index), {it.handle(), it.memory()});
        for (const auto &[index, it] : images_) {
            const ResourceView resource = workload_.resource(index);
            ImageBindingInfo info = it.binding();
            if (resource.access() != ResourceAccess::Write) info.layout = vk::ImageLayout::eTransferDstOptimal;
            if (resource.requirements().asImage().requiresSamplerBinding()) info.sampler = sampler;
            bindings.bindImage(resource, info);
        }
        return bindings;
    }

    template <typename T> void write(uint32_t index, const std::vector<T> &items) const {
        upload(context_, memory(index), items);
        if (images_.count(index)) copy(index, vk::ImageLayout::eUndefined, vk::ImageLayout::eTransferDstOptimal);
    }

    template <typename T> std::vector<T> read(uint32_t index) const {
        const ResourceRequirementsView needs = workload_.resource(index).requirements();
        if (images_.count(index)) copy(index, needs.asImage().requiredLayout(), vk::ImageLayout::eTransferSrcOptimal);
        return download<T>(context_, memory(index), needs.byteSize() / sizeof(T));
    }

  private:
    BoundMemoryInfo memory(uint32_t index) const {
        return tensors_.count(index) ? tensors_.at(index).memory() : buffers_.at(index).memory();
    }

    void copy(uint32_t index, vk::ImageLayout from, vk::ImageLayout to) const {
        const ImageRequirementsView needs = workload_.resource(index).requirements().asImage();
        const vk::Image image = images_.at(index).handle();
        const vk::BufferImageCopy region(0, 0, 0, {vk::ImageAspectFlagBits::eColor, 0, 0, 1}, {}, needs.extent());
        const auto all = vk::PipelineStageFlagBits2::eAllCommands;
        const auto any = vk::AccessFlagBits2::eMemoryRead | vk::AccessFlagBits2::eMemoryWrite;
        const vk::ImageMemoryBarrier2 change(all, any, all, any, from, to, vk::QueueFamilyIgnored,
                                             vk::QueueFamilyIgnored, image, needs.requiredSubresourceRange());
        submit(context_, [&](const vk::raii::CommandBuffer &commands) {
            commands.pipelineBarrier2(vk::DependencyInfo({}, {}, {}, change));
            const vk::Buffer staging = buffers_.at(index).handle();
            if (to == vk::ImageLayout::eTransferDstOptimal)
                commands.copyBufferToImage(staging, image, to, region);
            else
                commands.copyImageToBuffer(image, to, staging, region);
        });
    }

    Context &context_;
    const Workload &workload_;
    std::map<uint32_t, TensorAllocation> tensors_;
    std::map<uint32_t, BufferAllocation> buffers_;
    std::map<uint32_t, ImageAllocation> images_;
};
