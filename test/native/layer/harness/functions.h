// The Vulkan commands that the tests call, as pointers under their usual names.
#pragma once
#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

// clang-format off
#define INSTANCE_FUNCTIONS(X) \
    X(DestroyInstance) X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties) X(CreateDevice) \
    X(GetDeviceProcAddr) X(CreateDebugUtilsMessengerEXT) X(DestroyDebugUtilsMessengerEXT) \
    X(SetDebugUtilsObjectNameEXT) X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceProperties2) \
    X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceFormatProperties2) X(GetPhysicalDeviceToolProperties) \
    X(GetPhysicalDeviceImageFormatProperties) X(GetPhysicalDeviceQueueFamilyProperties) \
    X(GetPhysicalDeviceQueueFamilyProperties2) X(GetPhysicalDeviceExternalTensorPropertiesARM) \
    X(GetPhysicalDeviceQueueFamilyDataGraphPropertiesARM) \
    X(GetPhysicalDeviceQueueFamilyDataGraphProcessingEnginePropertiesARM)

#define DEVICE_FUNCTIONS(X) \
    X(DestroyDevice) X(GetDeviceQueue) X(DeviceWaitIdle) X(QueueSubmit) X(QueueSubmit2) X(QueueSubmit2KHR) \
    X(AllocateMemory) X(FreeMemory) X(MapMemory) X(GetMemoryFdKHR) \
    X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(BindBufferMemory) X(GetBufferDeviceAddress) \
    X(CreateImage) X(DestroyImage) X(GetImageMemoryRequirements) X(BindImageMemory) X(BindImageMemory2) \
    X(GetImageSubresourceLayout) X(CreateImageView) X(DestroyImageView) \
    X(CreateTensorARM) X(DestroyTensorARM) X(CreateTensorViewARM) X(DestroyTensorViewARM) X(BindTensorMemoryARM) \
    X(GetTensorMemoryRequirementsARM) X(GetDeviceTensorMemoryRequirementsARM) X(CmdCopyTensorARM) \
    X(GetTensorOpaqueCaptureDescriptorDataARM) X(GetTensorViewOpaqueCaptureDescriptorDataARM) \
    X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout) X(GetDescriptorSetLayoutSupport) \
    X(CreateDescriptorPool) X(DestroyDescriptorPool) X(ResetDescriptorPool) X(AllocateDescriptorSets) \
    X(FreeDescriptorSets) X(UpdateDescriptorSets) X(CreateDescriptorUpdateTemplate) \
    X(DestroyDescriptorUpdateTemplate) X(UpdateDescriptorSetWithTemplate) X(CmdBindDescriptorSets) \
    X(CmdBindDescriptorSets2KHR) X(CmdPushDescriptorSet) X(CmdPushDescriptorSetKHR) X(CmdPushDescriptorSet2KHR) \
    X(CmdPushDescriptorSetWithTemplateKHR) X(CmdPushDescriptorSetWithTemplate2KHR) X(GetDescriptorEXT) \
    X(GetDescriptorSetLayoutSizeEXT) X(GetDescriptorSetLayoutBindingOffsetEXT) X(CmdBindDescriptorBuffersEXT) \
    X(CmdSetDescriptorBufferOffsetsEXT) X(CreatePipelineLayout) X(DestroyPipelineLayout) X(CreateShaderModule) \
    X(DestroyShaderModule) X(CreateComputePipelines) X(CreateGraphicsPipelines) X(DestroyPipeline) \
    X(CreatePipelineCache) X(DestroyPipelineCache) X(GetPipelineCacheData) X(MergePipelineCaches) \
    X(CreateDeferredOperationKHR) X(DestroyDeferredOperationKHR) X(DeferredOperationJoinKHR) \
    X(GetDeferredOperationResultKHR) X(CreateDataGraphPipelinesARM) X(GetDataGraphPipelinePropertiesARM) \
    X(GetDataGraphPipelineAvailablePropertiesARM) X(CreateDataGraphPipelineSessionARM) \
    X(DestroyDataGraphPipelineSessionARM) X(GetDataGraphPipelineSessionBindPointRequirementsARM) \
    X(GetDataGraphPipelineSessionMemoryRequirementsARM) X(BindDataGraphPipelineSessionMemoryARM) \
    X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) X(BeginCommandBuffer) X(EndCommandBuffer) \
    X(CmdExecuteCommands) X(CmdBindPipeline) X(CmdPushConstants) X(CmdDispatch) X(CmdDispatchDataGraphARM) \
    X(CmdPipelineBarrier2) X(CmdPipelineBarrier2KHR) X(CmdFillBuffer) X(CmdCopyBufferToImage) \
    X(CmdCopyImageToBuffer) X(CmdBeginRendering) X(CmdEndRendering) X(CmdDraw) X(CreateEvent) X(DestroyEvent) \
    X(GetEventStatus) X(CmdSetEvent2) X(CmdSetEvent2KHR) X(CmdWaitEvents2) X(CmdWaitEvents2KHR) X(CmdResetEvent2) \
    X(CmdResetEvent2KHR) X(CreateQueryPool) X(DestroyQueryPool) X(CmdResetQueryPool) X(CmdWriteTimestamp2) \
    X(CmdCopyBuffer) X(CmdWriteTimestamp2KHR) X(GetQueryPoolResults) X(CreateSemaphore) X(DestroySemaphore) \
    X(CmdClearColorImage) X(GetDeferredOperationMaxConcurrencyKHR)
// clang-format on

#define DECLARE_FUNCTION(name) extern PFN_vk##name vk##name;
DECLARE_FUNCTION(GetInstanceProcAddr)
INSTANCE_FUNCTIONS(DECLARE_FUNCTION)
DEVICE_FUNCTIONS(DECLARE_FUNCTION)
