// Scoria's additions to release 0.11: a pipeline cache, and pipelines that sessions share.
#pragma once

#include "context.hpp"
#include "workload.hpp"

namespace mlsdk::workloadlib {

struct SessionOptions {
    /// The application creates, saves and destroys it. It is used only during `configure`.
    vk::PipelineCache pipelineCache{};
};

/// A workload's pipelines and packed weights on one device. Sessions that are made from it compile nothing, and keep
/// the pipelines after it has gone. The context and the workload must live until it is configured.
class CompiledExecution final {
  public:
    CompiledExecution(Context &context, const Workload &workload, SessionOptions options = {})
        : context_(context.handle_.get()), workload_(workload.handle_.get()), options_(options) {}

    CompiledExecution(const CompiledExecution &) = delete;
    CompiledExecution &operator=(const CompiledExecution &) = delete;

    /// Gives a placeholder its code, or replaces the code that it was given.
    void bindModule(PlaceholderModuleView placeholder, ModuleImplementation code) {
        const ModuleView target = placeholder.module();
        const std::string name(target.name());
        const bool isEmpty = code.codeKind == ModuleCodeKind::Spirv ? code.spirv.empty() : code.source.empty();
        if (handle_) throw std::runtime_error("the module " + name + " must be bound before configure()");
        if (target.workload_ != workload_) throw std::runtime_error("the module " + name + " is another workload's");
        if (code.codeKind == ModuleCodeKind::Missing || isEmpty)
            throw std::runtime_error("the code for the module " + name + " is empty");
        modules_[target.index()] = std::move(code);
    }

    /// Compiles. It submits nothing, so it may run on any thread while another renders.
    void configure() {
        if (handle_) throw std::runtime_error("configure() was already called");
        detail::CodeArena arena;
        std::vector<scoria_workload_module_code> given;
        for (const auto &[index, code] : modules_) given.push_back({index, arena.convert(code)});
        handle_.reset(detail::checked(
            scoria_workload_pipelines_create(context_, workload_, given.data(), given.size(), options_.pipelineCache)));
        modules_.clear();
    }

  private:
    friend class Session;

    const scoria_workload_context *context_;
    const scoria_workload *workload_;
    SessionOptions options_;
    std::map<uint32_t, ModuleImplementation> modules_;
    detail::Owned<const scoria_workload_pipelines> handle_;
};

} // namespace mlsdk::workloadlib
