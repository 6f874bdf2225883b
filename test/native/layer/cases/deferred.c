// Creating graph pipelines through deferred operations.
#include "harness.h"
#include <pthread.h>

static VkDeferredOperationKHR make_operation(void) {
    VkDeferredOperationKHR operation;
    OK(vkCreateDeferredOperationKHR(device, NULL, &operation));
    return KEEP(vkDestroyDeferredOperationKHR, operation);
}

static void *join(void *operation) {
    const VkResult result = vkDeferredOperationJoinKHR(device, operation);
    CHECK(result == VK_SUCCESS || result == VK_THREAD_DONE_KHR);
    return NULL;
}

TEST(deferred_creation_is_done_by_the_threads_that_join) {
    VkDeferredOperationKHR operation = make_operation();
    GraphInfo *graph = scale_info("scale.spv");
    const VkDataGraphPipelineCreateInfoARM infos[] = {graph->info, graph->info, graph->info};
    VkPipeline pipelines[COUNT(infos)];
    CHECK_EQUAL(vkCreateDataGraphPipelinesARM(device, operation, NULL, COUNT(infos), infos, NULL, pipelines),
                VK_OPERATION_DEFERRED_KHR);
    CHECK_EACH(pipelines, COUNT(infos), NULL);
    CHECK_EQUAL(vkGetDeferredOperationResultKHR(device, operation), VK_NOT_READY);
    CHECK_EQUAL(vkGetDeferredOperationMaxConcurrencyKHR(device, operation), COUNT(infos));

    pthread_t threads[4];
    for (uint32_t i = 0; i < COUNT(threads); i++) CHECK(pthread_create(&threads[i], NULL, join, operation) == 0);
    for (uint32_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], NULL);
    OK(vkGetDeferredOperationResultKHR(device, operation));
    OK(vkDeferredOperationJoinKHR(device, operation));
    CHECK_EQUAL(vkGetDeferredOperationMaxConcurrencyKHR(device, operation), 0);
    for (uint32_t which = 0; which < COUNT(infos); which++) {
        CHECK(pipelines[which] != pipelines[(which + 1) % COUNT(infos)]);
        Tensor target = counting(0);
        run(adopt_graph(graph, KEEP(vkDestroyPipeline, pipelines[which])), counting(12), target);
        CHECK_RESULT(true, target, 12);
    }
}

TEST(deferred_failure_is_the_result_until_the_operation_is_used_again) {
    VkDeferredOperationKHR operation = make_operation();
    const GraphInfo *graphs[] = {graph_info("bad-broadcast.spv", EIGHT_INTS, EIGHT_INTS), scale_info("scale.spv")};
    for (int is_sound = 0; is_sound < 2; is_sound++) {
        VkPipeline pipeline;
        CHECK_EQUAL(vkCreateDataGraphPipelinesARM(device, operation, NULL, 1, &graphs[is_sound]->info, NULL, &pipeline),
                    VK_OPERATION_DEFERRED_KHR);
        OK(vkDeferredOperationJoinKHR(device, operation));
        CHECK_EQUAL(vkGetDeferredOperationResultKHR(device, operation),
                    is_sound ? VK_SUCCESS : VK_ERROR_VALIDATION_FAILED);
        CHECK_EQUAL(KEEP(vkDestroyPipeline, pipeline) != NULL, is_sound);
    }
}
