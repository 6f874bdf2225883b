#pragma once

#include "binding_set.hpp"

namespace mlsdk::workloadlib {

/// A snapshot of bindings, with the intermediates and the descriptors. It must outlive the work that it records.
class PreparedExecution {
  public:
    /// Submits to the context's queue, and waits. No other thread of the application's may use that queue meanwhile.
    void run() { detail::checked(scoria_workload_execution_run(handle_.get())); }

    /// Records into a command buffer of the context's queue family, outside a render pass, and allocates nothing.
    /// The application puts its own barriers before and after, also between two runs of one session.
    void record(vk::CommandBuffer commands) {
        detail::checked(scoria_workload_execution_record(handle_.get(), commands));
    }

  private:
    friend class Session;

    explicit PreparedExecution(scoria_workload_execution *handle) : handle_(detail::checked(handle)) {}

    detail::Owned<scoria_workload_execution> handle_;
};

} // namespace mlsdk::workloadlib
