// Weights and kernels that pipelines share, as the mock card counts them. MOCK_LIBRARY is its path. The models
// "long" and "short" differ only in their input's length, and have more weights than one allocation can hold.
#include "../mocks/usage.h"
#include "harness.h"
#include <dlfcn.h>
#include <pthread.h>

// Room for tensors, sessions and the layer's records.
enum { SLACK = 1 << 20 };

static Usage *find_usage(void) {
    void *library = dlopen(getenv("MOCK_LIBRARY"), RTLD_NOW);
    CHECK(library);
    return dlsym(library, "usage");
}

static void *create(void *model) {
    VkPipeline pipeline;
    OK(vkCreateDataGraphPipelinesARM(device, NULL, NULL, 1, &((Model *)model)->graph->info, NULL, &pipeline));
    return pipeline;
}

static void check_held(const Usage *usage, long long weights) {
    CHECK(usage->host_bytes < SLACK);
    CHECK(weights - SLACK < usage->device_bytes && usage->device_bytes < weights + SLACK);
}

CASE(shapes_share_their_weights, ON_REQUEST) {
    Usage *usage = find_usage();
    Model models[] = {read_model("long"), read_model("short")};
    const long long weights = models[0].weights.size;
    usage->peak_bytes = 0;
    VkPipeline first = create(&models[0]);
    CHECK(gives_expected_output("long", models[0], first));
    check_held(usage, weights);
    // A batch of uploads is packed at a time. A discrete card takes them all through the host's memory first.
    CHECK(usage->peak_bytes < (getenv("MOCK_NVIDIA") ? 2 : 1) * weights + (8 << 20) + SLACK);

    usage->peak_bytes = 0;
    VkPipeline second = create(&models[1]);
    vkDestroyPipeline(device, first, NULL);
    CHECK(gives_expected_output("short", models[1], second));
    CHECK(usage->peak_bytes < weights + SLACK);
    vkDestroyPipeline(device, second, NULL);
    check_held(usage, 0);
    CHECK_EQUAL(usage->pipelines, 0);
}

CASE(weights_outlive_a_pipeline_that_never_ran, ON_REQUEST) {
    Model models[] = {read_model("long"), read_model("short")};
    VkPipeline first = create(&models[0]), second = KEEP(vkDestroyPipeline, create(&models[1]));
    vkDestroyPipeline(device, first, NULL);
    memset(models[0].weights.data, 0, models[0].weights.size);
    memset(models[1].weights.data, 0, models[1].weights.size);
    CHECK(gives_expected_output("short", models[1], second));
    check_held(find_usage(), models[1].weights.size);
}

CASE(one_changed_byte_repacks_one_tensor, ON_REQUEST) {
    Model model = read_model("long");
    VkPipeline original = KEEP(vkDestroyPipeline, create(&model));
    // This is the exponent of a weight in the middle of a layer.
    ((uint8_t *)model.weights.data)[(11 << 19) + 3] ^= 0x40;
    VkPipeline changed = KEEP(vkDestroyPipeline, create(&model));
    CHECK(!gives_expected_output("long", model, changed));
    CHECK(gives_expected_output("long", model, original));
    check_held(find_usage(), model.weights.size + (1 << 20));
}

CASE(threads_that_race_share_weights_and_kernels, ON_REQUEST) {
    Usage *usage = find_usage();
    Model model = read_model("long");
    VkPipeline alone = create(&model);
    const int kernels = usage->pipelines;
    vkDestroyPipeline(device, alone, NULL);

    pthread_t threads[4];
    void *pipelines[COUNT(threads)];
    for (uint32_t i = 0; i < COUNT(threads); i++) CHECK(pthread_create(&threads[i], NULL, create, &model) == 0);
    for (uint32_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], &pipelines[i]);
    // Each has one driver pipeline of its own, for its handle.
    CHECK_EQUAL(usage->pipelines, kernels + COUNT(threads) - 1);
    for (uint32_t i = COUNT(threads); i-- > 0;)
        CHECK(gives_expected_output("long", model, KEEP(vkDestroyPipeline, pipelines[i])));
    check_held(usage, model.weights.size);
}
