// Recording and submitting: secondaries, sessions, queues, synchronization, and the application's compute state.
#include "harness.h"

#define COMPUTE_STAGE VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT

// Validation must be able to object, or its silence in the other cases would prove nothing.
TEST(synchronization_checks_are_on) {
    skip_unless(validation != NO_VALIDATION, "validation");
    Buffer buffer = make_buffer(32, 0);
    VkCommandBuffer commands = begin();
    for (int i = 0; i < 2; i++) vkCmdFillBuffer(commands, buffer.handle, 0, 32, i);
    CHECK_EQUAL(complaints, 1);
    complaints = 0;
}

TEST_BOTH(secondary_buffer_used_simultaneously) {
    Tensor middle = counting(0), source = counting(1), targets[] = {counting(0), counting(0)};
    VkCommandBuffer secondary =
        begin_as(VK_COMMAND_BUFFER_LEVEL_SECONDARY, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
    apply(secondary, make_subject(is_graph, 0), source, middle);
    full_barrier(secondary);
    OK(vkEndCommandBuffer(secondary));
    VkCommandBuffer commands = begin();
    for (int i = 0; i < 2; i++) {
        vkCmdExecuteCommands(commands, 1, &secondary);
        copy_tensor(commands, middle, targets[i]);
        copy_tensor(commands, counting(40), source);
        full_barrier(commands);
    }
    finish(commands);
    CHECK_RESULT(is_graph, targets[0], 1);
    CHECK_RESULT(is_graph, targets[1], 40);
}

TEST(primary_buffer_pending_twice) {
    Tensor value = counting(0), next = counting(0);
    VkCommandBuffer commands = begin_as(VK_COMMAND_BUFFER_LEVEL_PRIMARY, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
    apply(commands, make_subject(true, 0), value, next);
    full_barrier(commands);
    copy_tensor(commands, next, value);
    full_barrier(commands);
    end(commands);
    OK(vkQueueSubmit(queues[0], 1, &(VkSubmitInfo){ST(SUBMIT_INFO), .commandBufferCount = 1, &commands}, NULL));
    submit(commands);
    int sum = 0;
    for (int i = 0; i < 8; i++) sum += SCALED(0, i);
    CHECK_EACH(value.ints, 8, SCALED(0, i) * (i + 2) + sum);
}

TEST(buffer_recorded_again) {
    Subject subject = make_subject(true, 0);
    Tensor dropped = counting(0), target = counting(0);
    VkCommandBuffer commands = begin();
    apply(commands, subject, counting(1), dropped);
    end(commands);
    OK(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){ST(COMMAND_BUFFER_BEGIN_INFO)}));
    apply(commands, subject, counting(2), target);
    finish(commands);
    CHECK_RESULT(true, target, 2);
    CHECK_EACH(dropped.ints, 8, i);
}

// Two convolutions, whose intermediate needs session memory.
static const Shape IMAGE = {VK_FORMAT_R8_SINT, 4, {1, 12, 12, 16}};

static Subject deep_subject(void) {
    GraphInfo *graph = graph_info("deep.spv", IMAGE, IMAGE);
    Bytes weights = asset("deep-weights.bin");
    set_constant(graph, (Shape){VK_FORMAT_R8_SINT, 4, {16, 3, 3, 16}}, weights.data);
    Subject subject = graph_subject(graph);
    // The application's copy need not outlive the creation.
    memset(weights.data, 0, weights.size);
    CHECK(subject.session.requirements.size >= 12 * 12 * 16);
    return subject;
}

static Tensor deep_input(int which) {
    Tensor tensor = make_tensor(IMAGE);
    Bytes bytes = asset(which ? "deep-input-1.bin" : "deep-input-0.bin");
    memcpy(tensor.bytes, bytes.data, bytes.size);
    return tensor;
}

static void check_deep_output(Tensor tensor, int which) {
    Bytes expected = asset(which ? "deep-output-1.bin" : "deep-output-0.bin");
    CHECK_EACH(tensor.bytes, expected.size, ((uint8_t *)expected.data)[i]);
}

TEST(session_memory_overwritten_between_runs) {
    Subject subject = deep_subject();
    Tensor target = make_tensor(IMAGE);
    VkCommandBuffer commands = begin();
    apply(commands, subject, deep_input(0), target);
    end(commands);
    for (int round = 0; round < 2; round++) {
        memset(subject.session.memory.bytes, POISON, subject.session.requirements.size);
        memset(target.bytes, 0, target.requirements.size);
        submit(commands);
        check_deep_output(target, 0);
    }
}

// Nothing orders the two, and the second queue may be first to need the weights. Lavapipe has one queue.
TEST(sessions_side_by_side_on_two_queues) {
    Subject subject = deep_subject();
    Tensor targets[2];
    for (int i = 1; i >= 0; i--) {
        subject.session = make_session(subject.pipeline);
        VkCommandBuffer commands = begin();
        apply(commands, subject, deep_input(i), targets[i] = make_tensor(IMAGE));
        end(commands);
        OK(vkQueueSubmit(queues[i], 1, &(VkSubmitInfo){ST(SUBMIT_INFO), .commandBufferCount = 1, &commands}, NULL));
    }
    OK(vkDeviceWaitIdle(device));
    for (int i = 0; i < 2; i++) check_deep_output(targets[i], i);
}

// A graph, then whatever `order` records, then a shader that reads the graph's result.
static void check_ordering(void (*order)(VkCommandBuffer, const VkDependencyInfo *)) {
    Subject graph = make_subject(true, 0), shader = make_subject(false, 0);
    Tensor middle = counting(0);
    VkMemoryRequirements requirements;
    VkImage image = unbound_image(VK_FORMAT_R8_UINT, (VkExtent3D){1, 1, 1}, VK_IMAGE_TILING_OPTIMAL, 0, &requirements);
    OK(vkBindImageMemory(device, image, allocate(requirements, NULL).handle, 0));
#define SCOPES                                                                                                         \
    GRAPH_STAGE, GRAPH_READ | GRAPH_WRITE, GRAPH_STAGE | COMPUTE_STAGE,                                                \
        GRAPH_READ | GRAPH_WRITE | VK_ACCESS_2_SHADER_READ_BIT
    const VkMemoryBarrier2 memory = {ST(MEMORY_BARRIER_2), NULL, SCOPES};
    const VkBufferMemoryBarrier2 buffer = {ST(BUFFER_MEMORY_BARRIER_2), NULL, SCOPES,
                                           .buffer = make_buffer(32, 0).handle, .size = 32};
    const VkImageMemoryBarrier2 picture = {ST(IMAGE_MEMORY_BARRIER_2),
                                           NULL,
                                           SCOPES,
                                           VK_IMAGE_LAYOUT_UNDEFINED,
                                           VK_IMAGE_LAYOUT_GENERAL,
                                           .image = image,
                                           {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    const VkTensorMemoryBarrierARM tensor = {
        ST(TENSOR_MEMORY_BARRIER_ARM), NULL, SCOPES, VK_QUEUE_FAMILY_IGNORED, VK_QUEUE_FAMILY_IGNORED, middle.handle};
    const VkTensorDependencyInfoARM tensors = {ST(TENSOR_DEPENDENCY_INFO_ARM), NULL, 1, &tensor};
    const VkDependencyInfo dependencies[] = {{ST(DEPENDENCY_INFO), NULL, 0, 1, &memory, 1, &buffer, 1, &picture},
                                             {ST(DEPENDENCY_INFO), &tensor},
                                             {ST(DEPENDENCY_INFO), &tensors}};
    for (uint32_t d = 0; d < COUNT(dependencies); d++) {
        Tensor target = counting(0);
        VkCommandBuffer commands = begin();
        apply(commands, graph, counting(d), middle);
        order(commands, &dependencies[d]);
        apply(commands, shader, middle, target);
        finish(commands);
        CHECK_EACH(target.ints, 8, SCALED((int)d, i) + ADDEND);
    }
}

TEST(graph_bits_in_barriers) {
    check_ordering(vkCmdPipelineBarrier2);
    check_ordering(vkCmdPipelineBarrier2KHR);
}

static VkEvent make_event(void) {
    VkEvent event;
    OK(vkCreateEvent(device, &(VkEventCreateInfo){ST(EVENT_CREATE_INFO)}, NULL, &event));
    return KEEP(vkDestroyEvent, event);
}

static void order_by_event(VkCommandBuffer commands, const VkDependencyInfo *dependency) {
    VkEvent event = make_event();
    vkCmdResetEvent2(commands, make_event(), GRAPH_STAGE);
    vkCmdSetEvent2(commands, event, dependency);
    vkCmdWaitEvents2(commands, 1, &event, dependency);
}

static void order_by_event_khr(VkCommandBuffer commands, const VkDependencyInfo *dependency) {
    VkEvent event = make_event();
    vkCmdResetEvent2KHR(commands, make_event(), GRAPH_STAGE);
    vkCmdSetEvent2KHR(commands, event, dependency);
    vkCmdWaitEvents2KHR(commands, 1, &event, dependency);
}

TEST(graph_bits_in_events) {
    check_ordering(order_by_event);
    check_ordering(order_by_event_khr);
}

TEST(graph_stage_in_timestamps) {
    VkCommandBuffer commands = begin();
    VkQueryPool pool = timestamp_pool(commands, 2);
    vkCmdWriteTimestamp2(commands, GRAPH_STAGE, pool, 0);
    apply(commands, deep_subject(), deep_input(0), make_tensor(IMAGE));
    vkCmdWriteTimestamp2KHR(commands, GRAPH_STAGE, pool, 1);
    finish(commands);
    uint64_t times[2];
    OK(vkGetQueryPoolResults(device, pool, 0, 2, sizeof times, times, 8, VK_QUERY_RESULT_64_BIT));
    CHECK(times[1] > times[0]);
}

TEST(graph_stage_in_submits) {
    VkSemaphore semaphore;
    OK(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){ST(SEMAPHORE_CREATE_INFO)}, NULL, &semaphore));
    const VkSemaphoreSubmitInfo at_graph = {ST(SEMAPHORE_SUBMIT_INFO), NULL, KEEP(vkDestroySemaphore, semaphore), 0,
                                            GRAPH_STAGE};
    const Shape bytes = {VK_FORMAT_R8_SINT, 4, {1, 7, 13, 4}};
    Subject subject = graph_subject(graph_info("invert.spv", bytes, bytes));
    Tensor chain[] = {make_tensor(bytes), make_tensor(bytes), make_tensor(bytes)};
    for (int i = 0; i < 364; i++) chain[0].bytes[i] = i % 200;
    for (int i = 0; i < 2; i++) {
        const VkCommandBufferSubmitInfo buffer = {ST(COMMAND_BUFFER_SUBMIT_INFO), NULL, begin()};
        apply(buffer.commandBuffer, subject, chain[i], chain[i + 1]);
        end(buffer.commandBuffer);
        const VkSubmitInfo2 info = {ST(SUBMIT_INFO_2), NULL, 0, i, &at_graph, 1, &buffer, 1 - i, &at_graph};
        OK((i ? vkQueueSubmit2KHR : vkQueueSubmit2)(queues[i], 1, &info, NULL));
    }
    OK(vkDeviceWaitIdle(device));
    CHECK_EACH(chain[2].bytes, 364, i % 200);
}

// Records a graph and a strided copy, both of which the layer runs as compute work, and then dispatches.
static void dispatch_after_interruption(VkCommandBuffer commands) {
    Tensor scaled = counting(0);
    apply(commands, make_subject(true, 0), counting(5), scaled);
    vkCmdDispatch(commands, 1, 1, 1);
    full_barrier(commands);
    copy_tensor(commands, make_tensor((Shape){VK_FORMAT_R32_SINT, 2, {2, 4}}),
                make_tensor((Shape){VK_FORMAT_R32_SINT, 2, {2, 4}, {24, 4}}));
    vkCmdDispatch(commands, 1, 1, 1);
    finish(commands);
    CHECK_RESULT(true, scaled, 5);
}

TEST(compute_state_survives_with_dynamic_offsets) {
    const VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
    Subject subject = buffer_subject("plain.spv", type);
    Buffer values = make_buffer(512, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    memset(values.bytes, 0, 512);
    VkDescriptorSet set = buffer_set(subject, type, values);
    VkCommandBuffer commands = begin();
    vkCmdBindPipeline(commands, subject.point, subject.pipeline);
    vkCmdBindDescriptorSets(commands, subject.point, subject.layout, 0, 1, &set, 1, &(uint32_t){256});
    push_integer(commands, subject.layout, 21);
    dispatch_after_interruption(commands);
    CHECK_EACH(values.ints, 128, i / 8 == 8 ? 42 : 0);
}

TEST(compute_state_survives_with_push_descriptors) {
    skip_unless(vkCmdPushDescriptorSetKHR, "push descriptors");
    Subject subject = make_subject(false, VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT);
    Tensor values = counting(0);
    VkCommandBuffer commands = begin();
    vkCmdBindPipeline(commands, subject.point, subject.pipeline);
    for (int i = 0; i < 2; i++)
        vkCmdPushDescriptorSetKHR(commands, subject.point, subject.layout, 0, 1,
                                  tensor_write(NULL, i, 1, &values.view));
    push_integer(commands, subject.layout, 21);
    dispatch_after_interruption(commands);
    CHECK_EACH(values.ints, 8, 42 + i);
}

TEST(graph_state_survives_compute_work) {
    Subject graph = make_subject(true, 0);
    Tensor scaled = counting(0), added = counting(0);
    VkCommandBuffer commands = begin();
    bind_set(commands, graph, pair_set(graph.set_layout, counting(6), scaled));
    vkCmdBindPipeline(commands, graph.point, graph.pipeline);
    apply(commands, make_subject(false, 0), counting(7), added);
    vkCmdDispatchDataGraphARM(commands, graph.session.handle,
                              &(VkDataGraphPipelineDispatchInfoARM){ST(DATA_GRAPH_PIPELINE_DISPATCH_INFO_ARM)});
    finish(commands);
    CHECK_RESULT(true, scaled, 6);
    CHECK_RESULT(false, added, 7);
}

TEST(each_dispatch_sees_its_own_push_constants) {
    Subject shader = make_subject(false, 0), graph = make_subject(true, 0);
    Tensor targets[3];
    VkCommandBuffer commands = begin();
    vkCmdBindPipeline(commands, shader.point, shader.pipeline);
    for (int t = 0; t < 3; t++) {
        bind_set(commands, shader, pair_set(shader.set_layout, counting(0), targets[t] = counting(0)));
        push_integer(commands, shader.layout, 100 * t + 100);
        apply(commands, graph, counting(0), counting(0));
        vkCmdDispatch(commands, 1, 1, 1);
        full_barrier(commands);
    }
    finish(commands);
    for (int t = 0; t < 3; t++) CHECK_EACH(targets[t].ints, 8, 100 * t + 100 + i);
}
