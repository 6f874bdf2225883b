// Describes compute shaders to the workload library, and prepares any workload to be recorded.
#pragma once

#include <mlworkloadlib/session.hpp>

#include <fstream>
#include <variant>

using namespace mlsdk::workloadlib;

inline ResourceRequirements buffer(vk::DeviceSize bytes) {
    ResourceRequirements needs{ResourceKind::StorageBuffer};
    needs.buffer.byteSize = bytes;
    return needs;
}

/// Shaders and the model share it, so it needs both usages.
inline ResourceRequirements pictureTensor(vk::Extent2D size) {
    ResourceRequirements needs{ResourceKind::Tensor};
    needs.format = vk::Format::eR32Sfloat;
    needs.tensor.usage = vk::TensorUsageFlagBitsARM::eShader | vk::TensorUsageFlagBitsARM::eDataGraph;
    needs.tensor.shape = {1, size.height, size.width, 3};
    return needs;
}

inline ResourceRequirements storageImage(vk::Extent2D size) {
    ResourceRequirements needs{ResourceKind::Image, vk::DescriptorType::eStorageImage, vk::Format::eR8G8B8A8Unorm};
    needs.image.usage = vk::ImageUsageFlagBits::eStorage | vk::ImageUsageFlagBits::eSampled;
    needs.image.extent = vk::Extent3D(size, 1);
    return needs;
}

inline ResourceRequirements sampledImage(vk::Extent2D size) {
    ResourceRequirements needs = storageImage(size);
    needs.descriptorType = vk::DescriptorType::eCombinedImageSampler;
    needs.image.runtimeSampler = SamplerRequirements{};
    return needs;
}

/// A shader of 8x8 workgroups that covers `size`, reads binding 0 and writes binding 1.
inline Workload shader(const std::string &name, vk::Extent2D size, ResourceRequirements from, ResourceRequirements to) {
    const std::filesystem::path path = std::filesystem::path(ASSETS) / (name + ".spv");
    ComputeShaderDescription description;
    description.module.codeKind = ModuleCodeKind::Spirv;
    std::vector<uint32_t> &words = description.module.spirv;
    words.resize(std::filesystem::file_size(path) / 4);
    std::ifstream(path, std::ios::binary).read(reinterpret_cast<char *>(words.data()), 4 * words.size());
    description.dispatch = {(size.width + 7) / 8, (size.height + 7) / 8, 1};
    description.resources = {{"from", 0, 0, ResourceAccess::Read, from}, {"to", 0, 1, ResourceAccess::Write, to}};
    return Workload::fromComputeShader(description);
}

using Object = std::variant<TensorBindingInfo, BufferBindingInfo, ImageBindingInfo>;

/// Compiles a workload of one input and one output, and binds them. The result keeps what it needs of the session.
inline PreparedExecution prepare(Context &context, SessionOptions options, const Workload &workload, Object from,
                                 Object to) {
    Session session(context, workload, options);
    session.configure();
    BindingSet bindings = session.createBindingSet();
    for (const ResourceView resource : workload.resources()) {
        const Object &object = resource.access() == ResourceAccess::Read ? from : to;
        if (const auto *tensor = std::get_if<TensorBindingInfo>(&object)) bindings.bindTensor(resource, *tensor);
        if (const auto *bytes = std::get_if<BufferBindingInfo>(&object)) bindings.bindBuffer(resource, *bytes);
        if (const auto *image = std::get_if<ImageBindingInfo>(&object)) bindings.bindImage(resource, *image);
    }
    return session.prepare(bindings);
}
