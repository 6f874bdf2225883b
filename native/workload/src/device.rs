//! The application's device, and the commands that the library calls on it.

use crate::error::{Fallible, require};
use scoria_common::vk::{self, Handle};
use scoria_common::{ffi, next_commands};
use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::Mutex;

next_commands!(InstanceCommands {
    create_instance: PFN_vkCreateInstance,
    destroy_instance: PFN_vkDestroyInstance,
    enumerate_layers: PFN_vkEnumerateInstanceLayerProperties,
    enumerate_instance_extensions: PFN_vkEnumerateInstanceExtensionProperties,
    enumerate_devices: PFN_vkEnumeratePhysicalDevices,
    enumerate_device_extensions: PFN_vkEnumerateDeviceExtensionProperties,
    get_properties: PFN_vkGetPhysicalDeviceProperties,
    get_features: PFN_vkGetPhysicalDeviceFeatures2,
    get_memory_properties: PFN_vkGetPhysicalDeviceMemoryProperties,
    get_queue_families: PFN_vkGetPhysicalDeviceQueueFamilyProperties,
    get_image_format_properties: PFN_vkGetPhysicalDeviceImageFormatProperties,
    get_tools: PFN_vkGetPhysicalDeviceToolProperties,
    create_device: PFN_vkCreateDevice,
    get_device_proc_addr: PFN_vkGetDeviceProcAddr,
});

next_commands!(DeviceCommands {
    allocate_memory: PFN_vkAllocateMemory,
    free_memory: PFN_vkFreeMemory,
    map_memory: PFN_vkMapMemory,
    unmap_memory: PFN_vkUnmapMemory,
    create_buffer: PFN_vkCreateBuffer,
    destroy_buffer: PFN_vkDestroyBuffer,
    get_buffer_requirements: PFN_vkGetBufferMemoryRequirements,
    bind_buffer_memory: PFN_vkBindBufferMemory,
    create_image: PFN_vkCreateImage,
    destroy_image: PFN_vkDestroyImage,
    get_image_requirements: PFN_vkGetImageMemoryRequirements,
    bind_image_memory: PFN_vkBindImageMemory,
    create_image_view: PFN_vkCreateImageView,
    destroy_image_view: PFN_vkDestroyImageView,
    create_sampler: PFN_vkCreateSampler,
    destroy_sampler: PFN_vkDestroySampler,
    create_tensor: PFN_vkCreateTensorARM,
    destroy_tensor: PFN_vkDestroyTensorARM,
    get_tensor_requirements: PFN_vkGetTensorMemoryRequirementsARM,
    bind_tensor_memory: PFN_vkBindTensorMemoryARM,
    create_tensor_view: PFN_vkCreateTensorViewARM,
    destroy_tensor_view: PFN_vkDestroyTensorViewARM,
    create_shader_module: PFN_vkCreateShaderModule,
    destroy_shader_module: PFN_vkDestroyShaderModule,
    create_set_layout: PFN_vkCreateDescriptorSetLayout,
    destroy_set_layout: PFN_vkDestroyDescriptorSetLayout,
    create_pipeline_layout: PFN_vkCreatePipelineLayout,
    destroy_pipeline_layout: PFN_vkDestroyPipelineLayout,
    create_compute_pipelines: PFN_vkCreateComputePipelines,
    create_graph_pipelines: PFN_vkCreateDataGraphPipelinesARM,
    get_graph_properties: PFN_vkGetDataGraphPipelinePropertiesARM,
    destroy_pipeline: PFN_vkDestroyPipeline,
    create_graph_session: PFN_vkCreateDataGraphPipelineSessionARM,
    destroy_graph_session: PFN_vkDestroyDataGraphPipelineSessionARM,
    get_session_bind_points: PFN_vkGetDataGraphPipelineSessionBindPointRequirementsARM,
    get_session_requirements: PFN_vkGetDataGraphPipelineSessionMemoryRequirementsARM,
    bind_session_memory: PFN_vkBindDataGraphPipelineSessionMemoryARM,
    create_descriptor_pool: PFN_vkCreateDescriptorPool,
    destroy_descriptor_pool: PFN_vkDestroyDescriptorPool,
    allocate_descriptor_sets: PFN_vkAllocateDescriptorSets,
    update_descriptor_sets: PFN_vkUpdateDescriptorSets,
    create_command_pool: PFN_vkCreateCommandPool,
    destroy_command_pool: PFN_vkDestroyCommandPool,
    allocate_command_buffers: PFN_vkAllocateCommandBuffers,
    begin_command_buffer: PFN_vkBeginCommandBuffer,
    end_command_buffer: PFN_vkEndCommandBuffer,
    create_fence: PFN_vkCreateFence,
    destroy_fence: PFN_vkDestroyFence,
    reset_fences: PFN_vkResetFences,
    wait_for_fences: PFN_vkWaitForFences,
    queue_submit: PFN_vkQueueSubmit,
    cmd_bind_pipeline: PFN_vkCmdBindPipeline,
    cmd_bind_descriptor_sets: PFN_vkCmdBindDescriptorSets,
    cmd_push_constants: PFN_vkCmdPushConstants,
    cmd_dispatch: PFN_vkCmdDispatch,
    cmd_dispatch_graph: PFN_vkCmdDispatchDataGraphARM,
    cmd_pipeline_barrier: PFN_vkCmdPipelineBarrier2,
    cmd_copy_buffer: PFN_vkCmdCopyBuffer,
    cmd_copy_buffer_to_image: PFN_vkCmdCopyBufferToImage,
    cmd_copy_image_to_buffer: PFN_vkCmdCopyImageToBuffer,
});

/// A table also tries each name with `KHR` added. A layer that answered to such a name would be called past those above it.
fn core_name(name: &CStr) -> Option<*const c_char> {
    (!name.to_bytes().ends_with(b"KHR")).then_some(name.as_ptr())
}

impl InstanceCommands {
    /// A null instance gives the global commands alone.
    pub unsafe fn of(find: vk::PFN_vkGetInstanceProcAddr, instance: vk::Instance) -> Self {
        Self::load(&|name| core_name(name).and_then(|name| find(instance, name)))
    }

    pub unsafe fn properties(&self, physical: vk::PhysicalDevice) -> vk::PhysicalDeviceProperties {
        let mut properties = Default::default();
        (self.get_properties)(physical, &mut properties);
        properties
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Handles {
    pub instance: vk::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: vk::Device,
    pub queue_family: u32,
}

pub struct Device {
    pub handle: vk::Device,
    pub physical: vk::PhysicalDevice,
    pub queue_family: u32,
    /// Keeps the library's own submissions apart.
    pub queue: Mutex<vk::Queue>,
    pub instance: InstanceCommands,
    pub vk: DeviceCommands,
    pub limits: vk::PhysicalDeviceLimits,
    pub memory: vk::PhysicalDeviceMemoryProperties,
}

impl Device {
    pub unsafe fn wrap(find: vk::PFN_vkGetInstanceProcAddr, handles: &Handles, queue: vk::Queue) -> Fallible<Self> {
        let &Handles { instance, physical, device: handle, queue_family } = handles;
        require!(
            !(instance.is_null() || physical.is_null() || handle.is_null() || queue.is_null()),
            "a context needs an instance, a physical device, a device and a queue"
        );
        let instance = InstanceCommands::of(find, instance);
        let vk = DeviceCommands::load(&|name| {
            core_name(name).and_then(|name| (instance.get_device_proc_addr)(handle, name))
        });
        require!(vk.cmd_pipeline_barrier.exists(), "the device needs Vulkan 1.3, with synchronization2 enabled");
        let mut memory = Default::default();
        (instance.get_memory_properties)(physical, &mut memory);
        let limits = instance.properties(physical).limits;
        Ok(Self { handle, physical, queue_family, queue: queue.into(), instance, vk, limits, memory })
    }

    pub fn expect_tensors(&self) -> Fallible {
        require!(self.vk.create_tensor.exists(), "the device was created without VK_ARM_tensors");
        Ok(())
    }

    /// Scoria's layer keeps the reason for its latest refusal, as the creation log of the null pipeline.
    pub unsafe fn reason_for_refusal(&self) -> Option<String> {
        if !self.instance.get_tools.exists() || !self.vk.get_graph_properties.exists() {
            return None;
        }
        let tools = ffi::ask(|count, tools| (self.instance.get_tools)(self.physical, count, tools)).ok()?;
        tools.iter().find(|tool| format!("{}{}", tool.name, tool.description).contains("Scoria"))?;
        let mut text = vec![0u8; 4096];
        let mut query = vk::DataGraphPipelinePropertyQueryResultARM {
            property: vk::DataGraphPipelinePropertyARM::CREATION_LOG,
            data_size: text.len() - 1,
            data: text.as_mut_ptr().cast(),
            ..Default::default()
        };
        let info = vk::DataGraphPipelineInfoARM::default();
        let _ = (self.vk.get_graph_properties)(self.handle, ptr::from_ref(&info), 1, &mut query);
        Some(ffi::text(text.as_ptr().cast()).trim().to_owned()).filter(|reason| !reason.is_empty())
    }
}
