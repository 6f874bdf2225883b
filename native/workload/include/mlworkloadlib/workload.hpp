#pragma once

#include "executable_views.hpp"

#include <iterator>

namespace mlsdk::workloadlib {

class BindingSet;
class PreparedExecution;
class Session;

/// What is to run, and on which resources. It needs no device and never changes, so threads may share it.
/// A bad index throws `std::out_of_range`, and every other failure of the library `std::runtime_error`.
class Workload final {
    /// The views that `at` gives for the indices below `count`.
    template <typename View> class Range {
        using At = View (Workload::*)(uint32_t) const;

      public:
        class Iterator {
          public:
            using iterator_category = std::input_iterator_tag;
            using value_type = View;
            using difference_type = std::ptrdiff_t;
            using pointer = void;
            using reference = View;

            Iterator() = default;
            Iterator(const Workload *owner, At at, uint32_t index) : owner_(owner), at_(at), index_(index) {}

            View operator*() const { return (owner_->*at_)(index_); }
            Iterator &operator++() { return ++index_, *this; }
            Iterator operator++(int) { return {owner_, at_, index_++}; }
            bool operator==(const Iterator &other) const { return owner_ == other.owner_ && index_ == other.index_; }
            bool operator!=(const Iterator &other) const { return !(*this == other); }

          private:
            const Workload *owner_ = nullptr;
            At at_ = nullptr;
            uint32_t index_ = 0;
        };

        Range(const Workload *owner, At at, uint32_t count) : begin_(owner, at, 0), end_(owner, at, count) {}

        Iterator begin() const { return begin_; }
        Iterator end() const { return end_; }

      private:
        Iterator begin_, end_;
    };

  public:
    using ResourceRange = Range<ResourceView>;
    using ExecutableRange = Range<ExecutableView>;
    using PlaceholderModuleRange = Range<PlaceholderModuleView>;

    /// Reads VGF 0.3.0 to 0.5.0. The file stays open, and its weights are read when a session is configured.
    static Workload fromVGF(const std::filesystem::path &path) {
        return Workload(scoria_workload_from_file(detail::text(detail::utf8(path))));
    }

    /// The bytes are borrowed for as long as the workload lives, and may have any alignment.
    static Workload fromVGF(const void *data, std::size_t size) {
        return Workload(scoria_workload_from_memory(data, size));
    }

    static Workload fromComputeShader(ComputeShaderDescription shader) {
        scoria_workload_description description{};
        description.groups[0] = shader.dispatch.x;
        description.groups[1] = shader.dispatch.y;
        description.groups[2] = shader.dispatch.z;
        description.push_constant_bytes = shader.pushConstantSize;
        return Workload(detail::load(description, shader, shader.specializationInfo));
    }

    static Workload fromDataGraph(DataGraphDescription graph) {
        std::vector<scoria_workload_described_constant> constants;
        for (const DataGraphConstant &each : graph.constants) {
            const int64_t axis = each.sparse2To4 ? each.sparse2To4->dimension : 0;
            constants.push_back(
                {detail::requirements(each.resource), {each.data, each.size}, each.sparse2To4.has_value(), axis});
        }
        scoria_workload_description description{};
        description.is_graph = true;
        description.constants = {constants.data(), constants.size()};
        description.settings.identifier = detail::text(graph.pipeline.identifier);
        description.settings.flags = uint64_t(graph.pipeline.flags);
        return Workload(detail::load(description, graph, graph.pipeline.specializationInfo));
    }

    /// The same model with these input shapes, and with all that follows from them. It may outlive this workload, and
    /// borrows what this one does. Scoria's addition.
    Workload withInputShapes(const InputShapes &shapes) const {
        std::vector<scoria_workload_input_shape> list;
        for (const auto &[name, shape] : shapes) list.push_back({detail::text(name), {shape.data(), shape.size()}});
        return Workload(scoria_workload_with_input_shapes(handle_.get(), list.data(), list.size()));
    }

    Workload(const Workload &) = delete;
    Workload &operator=(const Workload &) = delete;

    /// The resources that the application binds, in the order of the model's table or of the description.
    uint32_t resourceCount() const { return counts().resources; }
    ResourceView resource(uint32_t index) const {
        return {handle_.get(), detail::checkedIndex(index, resourceCount(), "resource")};
    }
    ResourceRange resources() const { return {this, &Workload::resource, resourceCount()}; }

    /// The resource of this name. Scoria's addition.
    ResourceView resourceNamed(std::string_view name) const {
        std::string names;
        for (const ResourceView each : resources()) {
            if (each.name() == name) return each;
            names.append(names.empty() ? "" : ", ").append(each.name());
        }
        throw std::out_of_range("there is no resource " + std::string(name) + ": there are " + names);
    }

    /// The shaders and graphs, in the order in which they run.
    uint32_t executableCount() const { return counts().executables; }
    ExecutableView executable(uint32_t index) const {
        return {handle_.get(), detail::checkedIndex(index, executableCount(), "executable")};
    }
    ExecutableRange executables() const { return {this, &Workload::executable, executableCount()}; }

    /// The modules whose code the application supplies.
    uint32_t placeholderModuleCount() const { return uint32_t(placeholders_.size()); }
    PlaceholderModuleView placeholderModule(uint32_t index) const {
        return {index, placeholders_[detail::checkedIndex(index, placeholderModuleCount(), "placeholder")]};
    }
    PlaceholderModuleRange placeholderModules() const {
        return {this, &Workload::placeholderModule, placeholderModuleCount()};
    }

  private:
    friend class CompiledExecution;

    explicit Workload(const scoria_workload *handle) : handle_(detail::checked(handle)) {
        for (uint32_t index = 0; index < counts().modules; ++index)
            if (const ModuleView each(handle, index); each.requiresImplementation()) placeholders_.push_back(each);
    }

    scoria_workload_counts counts() const { return scoria_workload_get_counts(handle_.get()); }

    detail::Owned<const scoria_workload> handle_;
    std::vector<ModuleView> placeholders_;
};

} // namespace mlsdk::workloadlib
