// The least that runs a model: `.npy` files in, one run, and `.npy` files out.
#include <mlworkloadlib/session.hpp>
#include <vgf-utils/numpy.hpp>
#include <vgf/vulkan_helpers.generated.hpp>

#include <cstdio>
#include <cstring>

using namespace mlsdk::workloadlib;
namespace numpy = mlsdk::vgfutils::numpy;

struct Port {
    TensorAllocation tensor;
    /// It points to the tensor's mapped memory.
    numpy::DataPtr array;
};

static Port createPort(const Context &context, ResourceView resource) {
    const TensorRequirementsView needs = resource.requirements().asTensor();
    const auto format = mlsdk::vgflib::ToFormatType(resource.requirements().format());
    const numpy::DType type(numpy::numpyTypeEncoding(mlsdk::vgflib::componentNumericFormat(format)),
                            mlsdk::vgflib::blockSize(format));
    Port port{context.createTensor(resource), {nullptr, {needs.shape().begin(), needs.shape().end()}, type}};
    if (port.array.size() != resource.requirements().byteSize())
        throw std::runtime_error(std::string(resource.name()) + " is not packed");
    const vk::raii::Device &device = context.contextView().device;
    port.array.ptr = static_cast<const char *>(
        (*device).mapMemory(port.tensor.memory().memory, 0, vk::WholeSize, {}, *device.getDispatcher()));
    return port;
}

static void upload(const std::string &path, const numpy::DataPtr &target) {
    const MemoryMap file(path);
    const numpy::DataPtr array = numpy::parse(file);
    // Graphs do not tell signed integers from unsigned ones.
    const bool sameType = (array.dtype.kind == 'f') == (target.dtype.kind == 'f') && array.size() == target.size();
    if (array.shape != target.shape || !sameType)
        throw std::runtime_error(path + " does not have the input's shape and type");
    std::memcpy(const_cast<char *>(target.ptr), array.ptr, array.size());
}

static void infer(const std::vector<std::string> &paths) {
    const Workload workload = Workload::fromVGF(paths.front());
    if (paths.size() != 1 + workload.resourceCount())
        throw std::runtime_error("the model has " + std::to_string(workload.resourceCount()) + " inputs and outputs");
    Context context = Context::create({{}, nullptr, LAYER_FOLDER});
    Session session(context, workload);
    session.configure();

    BindingSet bindings = session.createBindingSet();
    std::vector<Port> inputs, outputs;
    for (const ResourceView resource : workload.resources()) {
        std::vector<Port> &side = resource.access() == ResourceAccess::Read ? inputs : outputs;
        const Port &port = side.emplace_back(createPort(context, resource));
        bindings.bindTensor(resource, {port.tensor.handle(), port.tensor.memory()});
    }
    auto path = paths.begin();
    for (const Port &input : inputs) upload(*++path, input.array);
    session.prepare(bindings).run();
    for (const Port &output : outputs) numpy::write(*++path, output.array);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        std::fputs("usage: infer MODEL.vgf INPUT.npy... OUTPUT.npy...\n", stderr);
        return 2;
    }
    try {
        infer({argv + 1, argv + argc});
    } catch (const std::exception &error) {
        std::fprintf(stderr, "infer: %s\n", error.what());
        return 1;
    }
}
