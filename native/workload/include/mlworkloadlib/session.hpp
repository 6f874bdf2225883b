#pragma once

#include "compiled_execution.hpp"
#include "prepared_execution.hpp"

namespace mlsdk::workloadlib {

/// A workload's pipelines on a context, with its graphs' working memory. Runs of one session must be ordered. Runs of
/// different sessions may overlap.
class Session final {
  public:
    Session(Context &context, const Workload &workload, SessionOptions options = {})
        : own_(std::in_place, context, workload, options) {}

    /// Shares pipelines that are already configured, and is ready at once. Scoria's addition.
    explicit Session(const CompiledExecution &compiled) { start(compiled); }

    Session(const Session &) = delete;
    Session &operator=(const Session &) = delete;

    /// Gives a placeholder its code, or replaces the code that it was given.
    void bindModule(PlaceholderModuleView placeholder, ModuleImplementation code) {
        unconfigured("modules must be bound before configure()").bindModule(placeholder, std::move(code));
    }

    /// Compiles. It submits nothing, so it may run on any thread while another renders. After a failure it can be
    /// called again.
    void configure() {
        CompiledExecution &compiled = unconfigured("the session is already configured");
        if (!compiled.handle_) compiled.configure();
        start(compiled);
    }

    BindingSet createBindingSet() { return BindingSet(scoria_workload_bindings_create(configured())); }

    /// Checks the bindings, and takes a snapshot of them.
    PreparedExecution prepare(const BindingSet &bindings) {
        return PreparedExecution(scoria_workload_execution_create(configured(), bindings.handle_.get()));
    }

  private:
    void start(const CompiledExecution &compiled) {
        if (!compiled.handle_) throw std::runtime_error("call configure() on the compiled execution first");
        handle_.reset(detail::checked(scoria_workload_session_create(compiled.handle_.get())));
    }

    CompiledExecution &unconfigured(const char *otherwise) {
        if (handle_) throw std::runtime_error(otherwise);
        return *own_;
    }

    const scoria_workload_session *configured() const {
        if (!handle_) throw std::runtime_error("call configure() on the session first");
        return handle_.get();
    }

    std::optional<CompiledExecution> own_;
    detail::Owned<const scoria_workload_session> handle_;
};

} // namespace mlsdk::workloadlib
