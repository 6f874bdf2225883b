// Creating graph pipelines: modules, constants, caches, identifiers and properties.
#include "harness.h"

static const VkPipelineCreateFlags2 FAIL_ON_MISS = VK_PIPELINE_CREATE_2_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT;

static void check_scales(Subject subject) {
    Tensor target = counting(0);
    run(subject, counting(12), target);
    CHECK_RESULT(true, target, 12);
}

TEST(inline_graph_module) {
    GraphInfo *graph = scale_info("scale.spv");
    graph->shader.module = NULL;
    graph->shader.pNext = module_info("scale.spv");
    check_scales(graph_subject(graph));
}

TEST(module_destroyed_after_creation) {
    GraphInfo *graph = scale_info("scale.spv");
    OK(vkCreateShaderModule(device, module_info("scale.spv"), NULL, &graph->shader.module));
    VkPipeline pipeline;
    OK(try_graph(NULL, graph, &pipeline));
    vkDestroyShaderModule(device, graph->shader.module, NULL);
    check_scales(adopt_graph(graph, pipeline));
}

TEST(named_entry_point_runs) {
    GraphInfo *graph = graph_info("entry-points.spv", EIGHT_INTS, EIGHT_INTS);
    Tensor source = counting(-4), target = counting(0);
    graph->shader.pName = "absolute";
    run(graph_subject(graph), source, target);
    CHECK_EACH(target.ints, 8, abs(i - 4));
    graph->shader.pName = "negate";
    run(graph_subject(graph), source, target);
    CHECK_EACH(target.ints, 8, 4 - i);
}

// ARITHMETIC_RIGHT_SHIFT by 1, whose `round` is constant 0.
TEST(graph_specialization_constant) {
    GraphInfo *graph = graph_info("shift.spv", EIGHT_INTS, EIGHT_INTS);
    Tensor source = counting(3), target = counting(0);
    for (int32_t round = 0; round < 2; round++) {
        graph->shader.pSpecializationInfo = specialize(1, &round);
        run(graph_subject(graph), source, target);
        CHECK_EACH(target.ints, 8, (3 + i + round) >> 1);
    }
}

TEST(unsigned_bytes_are_signed_in_a_convolution) {
    const Shape bytes = {VK_FORMAT_R8_UINT, 4, {1, 1, 4, 1}}, sums = {VK_FORMAT_R32_SINT, 4, {1, 1, 4, 1}};
    Tensor source = make_tensor(bytes), target = make_tensor(sums);
    memcpy(source.bytes, (uint8_t[]){0x80, 0xff, 0x00, 0x7f}, 4);
    run(graph_subject(graph_info("identity-convolution.spv", bytes, sums)), source, target);
    const int expected[] = {-128, -1, 0, 127};
    CHECK_EACH(target.ints, 4, expected[i]);
}

// The graph adds constant 0.
TEST(strided_constant_with_sparsity_hint) {
    const Shape packed = {VK_FORMAT_R32_SINT, 2, {2, 4}};
    const int32_t data[] = {1, 0, 0, 2, -1, -1, 0, 3, 4, 0, -1, -1};
    GraphInfo *graph = graph_info("offset.spv", packed, packed);
    set_constant(graph, (Shape){VK_FORMAT_R32_SINT, 2, {2, 4}, {24, 4}}, data);
    const VkDataGraphPipelineConstantTensorSemiStructuredSparsityInfoARM hint = {
        ST(DATA_GRAPH_PIPELINE_CONSTANT_TENSOR_SEMI_STRUCTURED_SPARSITY_INFO_ARM), graph->constant.pNext, 1, 2, 4};
    graph->constant.pNext = &hint;
    Tensor source = make_tensor(packed), target = make_tensor(packed);
    for (int i = 0; i < 8; i++) source.ints[i] = 10 * i;
    run(graph_subject(graph), source, target);
    CHECK_EACH(target.ints, 8, 10 * i + data[i / 4 * 6 + i % 4]);
}

TEST(engine_and_vendor_options) {
    VkPhysicalDeviceDataGraphProcessingEngineARM engine = {
        VK_PHYSICAL_DEVICE_DATA_GRAPH_PROCESSING_ENGINE_TYPE_DEFAULT_ARM};
    const VkDataGraphProcessingEngineCreateInfoARM engines = {ST(DATA_GRAPH_PROCESSING_ENGINE_CREATE_INFO_ARM), NULL, 1,
                                                              &engine};
    const VkDataGraphPipelineCompilerControlCreateInfoARM control = {
        ST(DATA_GRAPH_PIPELINE_COMPILER_CONTROL_CREATE_INFO_ARM), &engines, "--meant-for-another-vendor"};
    GraphInfo *graph = scale_info("scale.spv");
    graph->shader.pNext = &control;
    check_scales(graph_subject(graph));
}

static VkPipelineCache make_cache(Bytes data) {
    VkPipelineCache cache;
    OK(vkCreatePipelineCache(
        device, &(VkPipelineCacheCreateInfo){ST(PIPELINE_CACHE_CREATE_INFO), NULL, 0, data.size, data.data}, NULL,
        &cache));
    return KEEP(vkDestroyPipelineCache, cache);
}

static Bytes cache_data(VkPipelineCache cache) {
    Bytes bytes;
    OK(vkGetPipelineCacheData(device, cache, &bytes.size, NULL));
    OK(vkGetPipelineCacheData(device, cache, &bytes.size, bytes.data = scratch(bytes.size)));
    return bytes;
}

// Creates and checks the scale graph, and tells whether the cache had it.
static bool hits(VkPipelineCache cache) {
    VkPipelineCreationFeedback feedback = {0};
    const VkPipelineCreationFeedbackCreateInfo request = {ST(PIPELINE_CREATION_FEEDBACK_CREATE_INFO), NULL, &feedback};
    GraphInfo *graph = scale_info("scale.spv");
    graph->shader.pNext = &request;
    VkPipeline pipeline;
    OK(try_graph(cache, graph, &pipeline));
    check_scales(adopt_graph(graph, pipeline));
    CHECK(feedback.flags & VK_PIPELINE_CREATION_FEEDBACK_VALID_BIT && feedback.duration > 0);
    return feedback.flags & VK_PIPELINE_CREATION_FEEDBACK_APPLICATION_PIPELINE_CACHE_HIT_BIT;
}

static VkPipelineCache warm_cache(void) {
    VkPipelineCache cache = make_cache((Bytes){0});
    CHECK(!hits(cache));
    return cache;
}

TEST(cache_hits_after_saving_and_merging) {
    VkPipelineCache cache = warm_cache(), merged = make_cache((Bytes){0});
    CHECK(hits(cache));
    CHECK(!hits(NULL));
    CHECK(hits(make_cache(cache_data(cache))));
    OK(vkMergePipelineCaches(device, merged, 1, &cache));
    CHECK(hits(merged));
}

TEST(cache_data_has_the_standard_header_and_survives_damage) {
    VkPipelineCache cache = warm_cache();
    Bytes data = cache_data(cache);
    const VkPhysicalDeviceProperties driver = driver_properties();
    const VkPipelineCacheHeaderVersionOne *header = data.data;
    CHECK_EQUAL(header->headerSize, sizeof *header);
    CHECK_EQUAL(header->vendorID, driver.vendorID);
    CHECK_EACH(header->pipelineCacheUUID, VK_UUID_SIZE, driver.pipelineCacheUUID[i]);

    Bytes part = {scratch(data.size), data.size - 9};
    CHECK_EQUAL(vkGetPipelineCacheData(device, cache, &part.size, part.data), VK_INCOMPLETE);
    CHECK(part.size <= data.size - 9);
    hits(make_cache(part));
    for (size_t at = sizeof *header; at < data.size; at += 61) ((uint8_t *)data.data)[at] ^= 0x10;
    CHECK(!hits(make_cache(data)));
}

TEST(cached_plan_takes_new_constants) {
    VkPipelineCache cache = warm_cache();
    GraphInfo *graph = scale_info("scale.spv");
    set_constant(graph, EIGHT_INTS, (int32_t[8]){0});
    VkPipeline pipeline;
    OK(try_graph(cache, graph, &pipeline));
    Tensor target = counting(0);
    run(adopt_graph(graph, pipeline), counting(1), target);
    CHECK_EACH(target.ints, 8, 36);
}

TEST(fail_on_miss_and_early_return) {
    VkPipelineCache cache = warm_cache();
    GraphInfo *known = scale_info("scale.spv"), *unknown = graph_info("shift.spv", EIGHT_INTS, EIGHT_INTS);
    known->info.flags = unknown->info.flags = FAIL_ON_MISS;
    for (int is_early = 0; is_early < 2; is_early++) {
        if (is_early) unknown->info.flags |= VK_PIPELINE_CREATE_2_EARLY_RETURN_ON_FAILURE_BIT;
        const VkDataGraphPipelineCreateInfoARM infos[] = {known->info, unknown->info, known->info};
        VkPipeline pipelines[3];
        memset(pipelines, 0xff, sizeof pipelines);
        CHECK_EQUAL(vkCreateDataGraphPipelinesARM(device, NULL, cache, 3, infos, NULL, pipelines),
                    VK_PIPELINE_COMPILE_REQUIRED);
        CHECK(pipelines[0] && !pipelines[1] && (pipelines[2] == NULL) == is_early);
        for (int i = 0; i < 3; i++) KEEP(vkDestroyPipeline, pipelines[i]);
        check_scales(adopt_graph(known, pipelines[0]));
    }
}

TEST(pipeline_from_identifier) {
    VkPipelineCache cache = make_cache((Bytes){0});
    GraphInfo *graph = scale_info("scale.spv");
    VkPipeline pipeline;
    OK(try_graph(cache, graph, &pipeline));
    Bytes identifier = pipeline_property(pipeline, VK_DATA_GRAPH_PIPELINE_PROPERTY_IDENTIFIER_ARM);
    const VkDataGraphPipelineIdentifierCreateInfoARM named = {ST(DATA_GRAPH_PIPELINE_IDENTIFIER_CREATE_INFO_ARM), NULL,
                                                              identifier.size, identifier.data};
    graph->info = (VkDataGraphPipelineCreateInfoARM){graph->info.sType, &named, FAIL_ON_MISS, graph->info.layout};
    OK(try_graph(make_cache(cache_data(cache)), graph, &pipeline));
    check_scales(adopt_graph(graph, pipeline));
    CHECK_EQUAL(try_graph(make_cache((Bytes){0}), graph, &pipeline), VK_PIPELINE_COMPILE_REQUIRED);
    *(uint8_t *)identifier.data ^= 1;
    CHECK_EQUAL(try_graph(cache, graph, &pipeline), VK_PIPELINE_COMPILE_REQUIRED);
}

TEST(properties_with_short_buffers) {
    VkDataGraphPipelineInfoARM info = {ST(DATA_GRAPH_PIPELINE_INFO_ARM)};
    OK(try_graph(make_cache((Bytes){0}), scale_info("scale.spv"), &info.dataGraphPipeline));
    VkDataGraphPipelinePropertyARM properties[16];
    uint32_t count = COUNT(properties), one = 1;
    CHECK_EQUAL(vkGetDataGraphPipelineAvailablePropertiesARM(device, &info, &one, properties), VK_INCOMPLETE);
    OK(vkGetDataGraphPipelineAvailablePropertiesARM(device, &info, &count, properties));
    CHECK(one == 1 && count >= 2);
    for (uint32_t i = 0; i < count; i++) {
        Bytes whole = pipeline_property(info.dataGraphPipeline, properties[i]);
        char start[4] = "???";
        VkDataGraphPipelinePropertyQueryResultARM query = {
            ST(DATA_GRAPH_PIPELINE_PROPERTY_QUERY_RESULT_ARM), NULL, properties[i], false, 2, start};
        CHECK_EQUAL(vkGetDataGraphPipelinePropertiesARM(device, &info, 1, &query), VK_INCOMPLETE);
        CHECK_EQUAL(query.isText, properties[i] != VK_DATA_GRAPH_PIPELINE_PROPERTY_IDENTIFIER_ARM);
        CHECK(query.dataSize == 2 && start[0] == *(char *)whole.data && start[2] == '?');
        if (query.isText) CHECK_EQUAL(start[1], 0);
    }
}

// The cases from here on print what layer.test.ts judges.

CASE(print_creation_log, ON_REQUEST) {
    Subject subject = make_subject(true, 0);
    check_scales(subject);
    puts(pipeline_property(subject.pipeline, VK_DATA_GRAPH_PIPELINE_PROPERTY_CREATION_LOG_ARM).data);
}

CASE(print_profile, ON_REQUEST) {
    Subject subject = make_subject(true, 0);
    for (int i = 0; i < 2; i++) check_scales(subject);
    puts(pipeline_property(subject.pipeline, 0x7ffffffe).data);
}

CASE(print_model_log, ON_REQUEST) {
    const Model model = read_model(getenv("MODEL"));
    VkPipeline pipeline;
    const double start = microseconds();
    OK(try_graph(NULL, model.graph, &pipeline));
    printf("created in %.1f ms\n", (microseconds() - start) / 1e3);
    CHECK(gives_expected_output(getenv("MODEL"), model, pipeline));
    puts(pipeline_property(pipeline, VK_DATA_GRAPH_PIPELINE_PROPERTY_CREATION_LOG_ARM).data);
}

CASE(print_tuning_name, ON_REQUEST) {
    printf("table %04x-%04x.json\n", driver_properties().vendorID, driver_properties().deviceID);
}
