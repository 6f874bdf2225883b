// What a game engine does with a model: it maps the VGF, decodes it, and records its graphs into a command buffer of
// its own. Only the VGF library is linked; the Vulkan loader brings in the layers.
#include "network.hpp"

#include <cstdio>

static void upload(const std::string &path, Resource &tensor) {
    const MemoryMap file(path);
    const numpy::DataPtr array = numpy::parse(file);
    const bool sameShape = array.shape == tensor.shape || (array.shape.empty() && tensor.shape.size() == 1);
    // Graphs do not tell signed integers from unsigned ones.
    const bool sameType = (array.dtype.kind == 'f') == (tensor.type.kind == 'f') && array.size() == tensor.bytes;
    if (!sameShape || !sameType) throw std::runtime_error(path + " does not have the input's shape and type");
    std::memcpy(tensor.memory, array.ptr, tensor.bytes);
}

static void run(const std::vector<std::string> &paths) {
    const VgfFile file(paths.front());
    Gpu gpu(LAYER_PATH);
    const Network network(gpu, file);

    if (paths.size() != 1 + network.inputs.size() + network.outputs.size()) {
        throw std::runtime_error("the model needs " + std::to_string(network.inputs.size()) + " input and " +
                                 std::to_string(network.outputs.size()) + " output files");
    }
    auto path = paths.begin();
    for (Resource *input : network.inputs) upload(*++path, *input);

    gpu.runFrame([&](VkCommandBuffer commands) {
        // The frame's own passes would go before and after.
        network.record(commands);
    });

    for (const Resource *output : network.outputs)
        numpy::write(*++path, {static_cast<const char *>(output->memory), output->shape, output->type});
    std::printf("ran on %s\n", gpu.name());
}

int main(int argc, char **argv) {
    if (argc < 3) {
        std::fputs("usage: engine MODEL.vgf INPUT.npy... OUTPUT.npy...\n", stderr);
        return 2;
    }
    try {
        run({argv + 1, argv + argc});
    } catch (const std::exception &error) {
        std::fprintf(stderr, "engine: %s\n", error.what());
        return 1;
    }
}
