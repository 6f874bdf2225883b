// What a workload says of its shaders and graphs. A view must not outlive its workload.
#pragma once

#include "resource_views.hpp"

namespace mlsdk::workloadlib {

class ModuleView {
  public:
    ModuleView(const scoria_workload *workload, uint32_t index) : workload_(workload), index_(index) {}

    uint32_t index() const { return index_; }
    std::string_view name() const { return detail::view(info().name); }
    std::string_view entryPoint() const { return detail::view(info().entry_point); }
    ModuleCodeKind codeKind() const { return ModuleCodeKind(info().code_kind); }
    /// Whether it has no code. `bindModule` supplies that, unless a pipeline identifier stands in for it.
    bool requiresImplementation() const { return info().is_placeholder; }

  private:
    friend class CompiledExecution;

    scoria_workload_module_info info() const {
        scoria_workload_module_info found;
        detail::checked(scoria_workload_get_module(workload_, index_, &found));
        return found;
    }

    const scoria_workload *workload_;
    uint32_t index_;
};

class PlaceholderModuleView {
  public:
    PlaceholderModuleView(uint32_t index, ModuleView view) : index_(index), module_(view) {}

    /// Its position among the placeholders.
    uint32_t index() const { return index_; }
    ModuleView module() const { return module_; }

  private:
    uint32_t index_;
    ModuleView module_;
};

class DataGraphPipelineMetadataView {
  public:
    explicit DataGraphPipelineMetadataView(const scoria_workload_settings &settings) : settings_(settings) {}

    std::string_view identifier() const { return detail::view(settings_.identifier); }
    vk::PipelineCreateFlags2 flags() const { return vk::PipelineCreateFlags2(settings_.flags); }
    ArrayView<const vk::SpecializationMapEntry> specializationMapEntries() const {
        const auto &entries = settings_.specialization_entries;
        return {reinterpret_cast<const vk::SpecializationMapEntry *>(entries.data), entries.size};
    }
    ArrayView<const uint8_t> specializationData() const {
        return {settings_.specialization_data.data, settings_.specialization_data.size};
    }

  private:
    scoria_workload_settings settings_;
};

/// Where an executable binds one of the workload's public resources.
struct InterfaceDescriptorBindingInfo {
    uint32_t set = 0, binding = 0, resourceIndex = 0;
    ResourceAccess access = ResourceAccess::ReadWrite;
    ResourceKind kind = ResourceKind::Unknown;
    vk::DescriptorType descriptorType{};
};

class ExecutableView {
  public:
    ExecutableView(const scoria_workload *workload, uint32_t index) : workload_(workload), index_(index) {}

    uint32_t index() const { return index_; }
    std::string_view name() const { return detail::view(info().name); }
    ExecutableKind type() const { return info().is_graph ? ExecutableKind::Graph : ExecutableKind::Compute; }
    ModuleView module() const { return {workload_, info().module_index}; }
    DataGraphPipelineMetadataView dataGraphPipelineMetadata() const {
        return DataGraphPipelineMetadataView(info().settings);
    }

    /// Intermediates are not counted.
    uint32_t interfaceDescriptorBindingCount() const { return uint32_t(publicBindings().size()); }

    InterfaceDescriptorBindingInfo interfaceDescriptorBinding(uint32_t index) const {
        const auto bindings = publicBindings();
        const auto &found = bindings[detail::checkedIndex(index, uint32_t(bindings.size()), "binding")];
        const ResourceRequirementsView needs(workload_, found.resource);
        return {found.set,    found.binding,         found.resource, ResourceAccess(found.access),
                needs.kind(), needs.descriptorType()};
    }

  private:
    scoria_workload_executable_info info() const {
        scoria_workload_executable_info found;
        detail::checked(scoria_workload_get_executable(workload_, index_, &found));
        return found;
    }

    std::vector<scoria_workload_binding_info> publicBindings() const {
        const auto all = info().bindings;
        const uint32_t publicCount = scoria_workload_get_counts(workload_).resources;
        std::vector<scoria_workload_binding_info> bindings;
        for (const auto &each : ArrayView(all.data, all.size))
            if (each.resource < publicCount) bindings.push_back(each);
        return bindings;
    }

    const scoria_workload *workload_;
    uint32_t index_;
};

} // namespace mlsdk::workloadlib
