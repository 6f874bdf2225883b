// Whole models with their constants: see `modelFiles` in models.ts.
#include "harness.h"

Bytes model_file(const char *model, const char *part) {
    char name[256];
    snprintf(name, sizeof name, "%s-%s.bin", model, part);
    return asset(name);
}

static Shape read_shape(const int64_t **numbers) {
    Shape shape = {(VkFormat)(*numbers)[0], (*numbers)[1]};
    memcpy(shape.extents, *numbers + 2, shape.rank * sizeof(int64_t));
    *numbers += 2 + shape.rank;
    return shape;
}

Model read_model(const char *name) {
    const int64_t *numbers = model_file(name, "description").data;
    Model model = {read_shape(&numbers)};
    model.output = read_shape(&numbers);
    char module[256];
    snprintf(module, sizeof module, "%s.spv", name);
    model.graph = graph_info(module, model.input, model.output);
    model.graph->shader.pName = "graph_partition_0";
    model.weights = model_file(name, "weights");
    const uint32_t count = model.graph->shader.constantCount = *numbers++;
    VkDataGraphPipelineConstantARM *constants = scratch(count * sizeof *constants);
    for (uint32_t i = 0; i < count; i++) {
        const int64_t id = *numbers++, offset = *numbers++;
        constants[i] =
            (VkDataGraphPipelineConstantARM){ST(DATA_GRAPH_PIPELINE_CONSTANT_ARM), describe(read_shape(&numbers)), id,
                                             (uint8_t *)model.weights.data + offset};
    }
    model.graph->shader.pConstants = constants;
    return model;
}

bool gives_expected_output(const char *name, Model model, VkPipeline pipeline) {
    const Bytes input = model_file(name, "input"), expected = model_file(name, "output");
    Tensor source = make_tensor(model.input), target = make_tensor(model.output);
    memcpy(source.bytes, input.data, input.size);
    run(adopt_graph(model.graph, pipeline), source, target);
    return memcmp(target.bytes, expected.data, expected.size) == 0;
}
