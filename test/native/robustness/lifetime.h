// One application's whole use of the layer: it creates every kind of object, runs a graph, a strided copy and a tensor
// shader, checks the result, and destroys everything. It shares nothing but the device, so threads can each have one.
#pragma once
#include "harness.h"

typedef struct {
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout graph_layout, shader_layout;
    VkPipelineCache cache;
    VkPipeline graph, shader;
    VkDataGraphPipelineSessionARM session;
    // Padded input, packed input, the graph's result, the shader's result.
    VkTensorARM tensors[4];
    VkTensorViewARM views[4];
    VkDeviceMemory memory[5];
    int32_t *input, *output;
    VkDescriptorPool descriptor_pool;
    VkDescriptorSet sets[2];
    VkCommandPool command_pool;
    VkCommandBuffer commands;
    VkFence fence;
} Lifetime;

// Decides what a failed call means. It returns if the call is to be made again.
extern void (*on_failure)(const char *call, VkResult result);

void create_lifetime(Lifetime *it);
// Submits and waits. Only the loss of the device is returned; other failures go to `on_failure`.
VkResult run_lifetime(Lifetime *it, int32_t seed);
void destroy_lifetime(Lifetime *it);
// All three, with a run that must succeed.
void live(int32_t seed);
// A device with only what the lifetimes need. The layers come from VK_INSTANCE_LAYERS.
void open_small_device(void);
