// Graphs and shaders that the layer must refuse or survive. Validation would object first, so these run without.
#include "harness.h"

// With a null pipeline, the creation log tells why the last creation failed.
static void print_refusal(const char *label, const GraphInfo *graph) {
    VkPipeline pipeline;
    CHECK(try_graph(NULL, graph, &pipeline) < 0);
    printf("refused %s: %s\n", label,
           (char *)pipeline_property(NULL, VK_DATA_GRAPH_PIPELINE_PROPERTY_CREATION_LOG_ARM).data);
}

static void describe_resource(const char *label, int index, Shape shape) {
    GraphInfo *graph = scale_info("scale.spv");
    graph->resources[index].pNext = describe(shape);
    print_refusal(label, graph);
}

CASE(print_refusals, ON_REQUEST) {
    describe_resource("format", 0, (Shape){VK_FORMAT_R32_SFLOAT, 1, {8}});
    describe_resource("rank", 0, (Shape){VK_FORMAT_R32_SINT, 2, {1, 8}});
    describe_resource("shape", 1, (Shape){VK_FORMAT_R32_SINT, 1, {9}});
    print_refusal("constant", graph_info("scale.spv", EIGHT_INTS, EIGHT_INTS));
    print_refusal("rule", graph_info("bad-broadcast.spv", EIGHT_INTS, EIGHT_INTS));
    print_refusal("unset", graph_info("unset-output.spv", EIGHT_INTS, EIGHT_INTS));
    print_refusal("inferred", graph_info("unshaped.spv", (Shape){VK_FORMAT_R8_SINT, 4, {1, 2, 3, 4}},
                                         (Shape){VK_FORMAT_R8_SINT, 4, {1, 3, 2, 4}}));

    GraphInfo *graph = scale_info("scale.spv");
    graph->info.resourceInfoCount = 1;
    print_refusal("resource", graph);
    graph->info.resourceInfoCount = 2;
    graph->shader.pName = "absent";
    print_refusal("entry", graph);

    // A refusal leaves the device as good as before.
    Tensor target = counting(0);
    run(make_subject(true, 0), counting(1), target);
    CHECK_RESULT(true, target, 1);
}

// Graphs from eight integers to eight are created and run; for shaders, making the module is what rewrites them.
static bool try_module(const VkShaderModuleCreateInfo *info, bool is_graph) {
    VkShaderModule module;
    if (vkCreateShaderModule(device, info, NULL, &module) != VK_SUCCESS) return false;
    KEEP(vkDestroyShaderModule, module);
    if (!is_graph) return true;
    GraphInfo *graph = scale_info("scale.spv");
    graph->shader.module = module;
    VkPipeline pipeline;
    if (try_graph(NULL, graph, &pipeline) != VK_SUCCESS) return false;
    run(adopt_graph(graph, pipeline), counting(0), counting(0));
    return true;
}

// The asset holds modules one after another, each after its size in words.
static void try_modules(const char *name, bool is_graph) {
    Bytes all = asset(name);
    uint32_t *words = memcpy(malloc(all.size), all.data, all.size);
    for (size_t at = 0; at < all.size / 4; at += 1 + words[at]) {
        const VkShaderModuleCreateInfo info = {ST(SHADER_MODULE_CREATE_INFO), .codeSize = 4 * words[at],
                                               words + at + 1};
        puts(try_module(&info, is_graph) ? "accepted" : "refused");
        destroy_kept();
    }
    free(words);
}

CASE(damaged_graphs, ON_REQUEST) { try_modules("damaged-graphs.bin", true); }
CASE(damaged_shaders, ON_REQUEST) { try_modules("damaged-shaders.bin", false); }
