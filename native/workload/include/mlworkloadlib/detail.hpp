// Turns the C++ types into the C API's, and its failures into exceptions. Applications use none of this.
#pragma once

#include "binding_types.hpp"
#include "c_api.h"
#include "workload_types.hpp"

#include <list>
#include <memory>
#include <stdexcept>
#include <string_view>

namespace mlsdk::workloadlib::detail {

/// Passes on a result of the C API that is not null or false.
template <typename T> T checked(T result) {
    if (result) return result;
    const char *message = scoria_workload_take_error();
    throw std::runtime_error(message ? message : "the workload library failed");
}

inline uint32_t checkedIndex(uint32_t index, uint32_t count, const char *what) {
    if (index < count) return index;
    throw std::out_of_range("there is no " + std::string(what) + " " + std::to_string(index) + ": there are " +
                            std::to_string(count));
}

struct Release {
    void operator()(const scoria_workload *it) const { scoria_workload_release(it); }
    void operator()(const scoria_workload_context *it) const { scoria_workload_context_release(it); }
    void operator()(scoria_workload_allocation *it) const { scoria_workload_allocation_release(it); }
    void operator()(const scoria_workload_pipelines *it) const { scoria_workload_pipelines_release(it); }
    void operator()(const scoria_workload_session *it) const { scoria_workload_session_release(it); }
    void operator()(scoria_workload_bindings *it) const { scoria_workload_bindings_release(it); }
    void operator()(scoria_workload_execution *it) const { scoria_workload_execution_release(it); }
};

template <typename T> using Owned = std::unique_ptr<T, Release>;

inline scoria_workload_text text(std::string_view view) { return {view.data(), view.size()}; }
inline std::string_view view(scoria_workload_text text) { return {text.data, text.size}; }

inline std::string utf8(const std::filesystem::path &path) {
    const auto encoded = path.u8string();
    return {encoded.begin(), encoded.end()};
}

/// Vulkan's handles are pointers on the 64-bit platforms that the library serves.
template <typename Handle> uint64_t raw(Handle handle) {
    return reinterpret_cast<uint64_t>(static_cast<typename Handle::CType>(handle));
}

template <typename Handle> Handle handleOf(uint64_t raw) { return reinterpret_cast<typename Handle::CType>(raw); }

inline scoria_workload_bound bound(uint64_t handle, const BoundMemoryInfo &memory) {
    return {handle, memory.memory, memory.offset, memory.size, {}, {}, false, {}, {}};
}

inline scoria_workload_requirements requirements(const ResourceRequirements &given) {
    const ImageRequirements &image = given.image;
    const SamplerRequirements sampler = image.runtimeSampler.value_or(SamplerRequirements{});
    return {uint32_t(given.kind),
            VkDescriptorType(given.descriptorType),
            VkFormat(given.format),
            given.elementCount,
            given.requiresBoundMemoryInfo,
            uint64_t(given.tensor.usage),
            {given.tensor.shape.data(), given.tensor.shape.size()},
            {given.tensor.stride.data(), given.tensor.stride.size()},
            VkBufferUsageFlags(given.buffer.usage),
            given.buffer.byteSize,
            VkImageUsageFlags(image.usage),
            image.extent,
            VkImageLayout(image.requiredLayout),
            image.range,
            image.runtimeSampler.has_value(),
            {VkFilter(sampler.magFilter), VkFilter(sampler.minFilter), VkSamplerMipmapMode(sampler.mipmapMode),
             VkSamplerAddressMode(sampler.addressModeU), VkSamplerAddressMode(sampler.addressModeV),
             VkSamplerAddressMode(sampler.addressModeW), VK_BORDER_COLOR_FLOAT_TRANSPARENT_BLACK}};
}

/// Holds what the C form of some modules points to, besides the modules themselves.
class CodeArena {
  public:
    scoria_workload_code convert(const ModuleImplementation &code) {
        std::vector<scoria_workload_text> &folders = lists_.emplace_back();
        for (const auto &folder : code.includeDirs) folders.push_back(text(paths_.emplace_back(utf8(folder))));
        return {uint32_t(code.codeKind),
                {code.spirv.data(), code.spirv.size()},
                text(code.source),
                text(code.buildOptions),
                {folders.data(), folders.size()}};
    }

  private:
    std::list<std::string> paths_;
    std::list<std::vector<scoria_workload_text>> lists_;
};

/// Adds to `description` what shaders and graphs have in common, and loads it.
template <typename Given>
const scoria_workload *load(scoria_workload_description description, const Given &given,
                            const SpecializationInfo &specialization) {
    CodeArena arena;
    std::vector<scoria_workload_described_resource> resources;
    for (const auto &each : given.resources)
        resources.push_back(
            {text(each.name), each.set, each.binding, uint32_t(each.access), requirements(each.resource)});
    const auto *entries = reinterpret_cast<const VkSpecializationMapEntry *>(specialization.mapEntries.data());
    description.code = arena.convert(given.module);
    description.entry_point = text(given.entryPoint);
    description.resources = {resources.data(), resources.size()};
    description.settings.specialization_entries = {entries, specialization.mapEntries.size()};
    description.settings.specialization_data = {specialization.data.data(), specialization.data.size()};
    return scoria_workload_from_description(&description);
}

} // namespace mlsdk::workloadlib::detail
