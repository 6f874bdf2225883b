//! Every command that the layer implements or replaces, with its handler.

use super::{devices::device_of, tensor_layer::instance_of};
use crate::device::{Device, private_data};
use crate::ffi::{entry::commands, vk};
use crate::{cache, command, descriptor, extensions, graph, physical, shader, supplied, tensor};

commands! {
    pub fn own_physical(Common, instance_of) {
        PFN_vkGetPhysicalDeviceExternalTensorPropertiesARM => physical::formats::external_tensor(this, info, out),
        PFN_vkGetPhysicalDeviceQueueFamilyDataGraphPropertiesARM => physical::queues::operations(this, family, count, out),
        PFN_vkGetPhysicalDeviceQueueFamilyDataGraphProcessingEnginePropertiesARM => physical::queues::engine(info, out),
        PFN_vkGetPhysicalDeviceQueueFamilyDataGraphEngineOperationPropertiesARM =>
            physical::queues::operation_properties(this, family, operation, out),
        PFN_vkGetPhysicalDeviceQueueFamilyDataGraphOpticalFlowImageFormatsARM =>
            physical::formats::optical_flow(this, family, operation, info, count, out),
    }
}

commands! {
    pub fn physical(Common, instance_of) {
        PFN_vkEnumerateDeviceExtensionProperties => extensions::enumerate(this, layer, count, out),
        PFN_vkGetPhysicalDeviceFeatures2 => physical::features::features(this, out),
        PFN_vkGetPhysicalDeviceProperties2 => physical::features::properties(this, out),
        PFN_vkGetPhysicalDeviceToolProperties => physical::features::tools(this, count, out),
        PFN_vkGetPhysicalDeviceFormatProperties => physical::formats::properties(this, format, out),
        PFN_vkGetPhysicalDeviceFormatProperties2 => physical::formats::properties2(this, format, out),
        PFN_vkGetPhysicalDeviceImageFormatProperties =>
            physical::formats::image(this, format, kind, tiling, usage, flags, out),
        PFN_vkGetPhysicalDeviceImageFormatProperties2 => physical::formats::image2(this, info, out),
        PFN_vkGetPhysicalDeviceQueueFamilyProperties => physical::queues::families(this, count, out),
        PFN_vkGetPhysicalDeviceQueueFamilyProperties2 => physical::queues::families2(this, count, out),
    }
}

commands! {
    fn tensors(Tensor, device_of) {
        PFN_vkCreateTensorARM => tensor::create(info, allocator, out),
        PFN_vkDestroyTensorARM => tensor::destroy(handle, allocator),
        PFN_vkCreateTensorViewARM => tensor::create_view(info, allocator, out),
        PFN_vkDestroyTensorViewARM => tensor::destroy_view(handle, allocator),
        PFN_vkGetTensorMemoryRequirementsARM => tensor::memory::requirements(info, out),
        PFN_vkGetDeviceTensorMemoryRequirementsARM => tensor::memory::device_requirements(info, out),
        PFN_vkBindTensorMemoryARM => tensor::memory::bind(count, infos),
        PFN_vkCmdCopyTensorARM => command::copy::copy(this, info),
        PFN_vkGetTensorOpaqueCaptureDescriptorDataARM => tensor::replay::tensor_data(info, out),
        PFN_vkGetTensorViewOpaqueCaptureDescriptorDataARM => tensor::replay::view_data(info, out),
    }
}

commands! {
    fn graphs(Graph, device_of) {
        PFN_vkCreateDataGraphPipelinesARM => graph::batch::create(deferred, cache, count, infos, allocator, out),
        PFN_vkGetDataGraphPipelineAvailablePropertiesARM => graph::properties::available(info, count, out),
        PFN_vkGetDataGraphPipelinePropertiesARM => graph::properties::get(info, count, out),
        PFN_vkCreateDataGraphPipelineSessionARM => graph::session::create(info, allocator, out),
        PFN_vkDestroyDataGraphPipelineSessionARM => graph::session::destroy(handle, allocator),
        PFN_vkGetDataGraphPipelineSessionBindPointRequirementsARM => graph::session::bind_points(info, count, out),
        PFN_vkGetDataGraphPipelineSessionMemoryRequirementsARM => graph::session::requirements(info, out),
        PFN_vkBindDataGraphPipelineSessionMemoryARM => graph::session::bind(count, infos),
        PFN_vkCmdDispatchDataGraphARM => graph::dispatch::dispatch(this, session, info),
    }
}

commands! {
    fn deferred_operations(Common, device_of) {
        PFN_vkCreateDeferredOperationKHR => supplied::deferred::create(allocator, out),
    }
}

commands! {
    fn deferred_work(Graph, device_of) {
        PFN_vkDestroyDeferredOperationKHR => graph::deferred::destroy(handle, allocator),
        PFN_vkGetDeferredOperationMaxConcurrencyKHR => graph::deferred::concurrency(handle),
        PFN_vkGetDeferredOperationResultKHR => graph::deferred::result(handle),
        PFN_vkDeferredOperationJoinKHR => graph::deferred::join(handle),
    }
}

commands! {
    fn maintenance5(Common, device_of) {
        PFN_vkCmdBindIndexBuffer2KHR => supplied::maintenance5::bind_index_buffer(this, buffer, offset, size, kind),
        PFN_vkGetRenderingAreaGranularityKHR => supplied::maintenance5::rendering_granularity(info, out),
        PFN_vkGetImageSubresourceLayout2KHR => supplied::maintenance5::image_layout(image, subresource, out),
        PFN_vkGetDeviceImageSubresourceLayoutKHR => supplied::maintenance5::device_image_layout(info, out),
    }
}

commands! {
    fn maintenance5_flags(Common, device_of) {
        PFN_vkCreateBuffer => supplied::maintenance5::create_buffer(info, allocator, out),
        PFN_vkCreateBufferView => supplied::maintenance5::create_buffer_view(info, allocator, out),
        PFN_vkGetDeviceBufferMemoryRequirements => supplied::maintenance5::buffer_requirements(info, out),
    }
}

commands! {
    fn shaders(Tensor, device_of) {
        PFN_vkCreateShaderModule => shader::create_module(info, allocator, out),
        PFN_vkDestroyShaderModule => shader::destroy_module(handle, allocator),
        PFN_vkCreateComputePipelines => shader::create_compute_pipelines(cache, count, infos, allocator, out),
        PFN_vkCreateGraphicsPipelines => shader::create_graphics_pipelines(cache, count, infos, allocator, out),
        PFN_vkCreateShadersEXT => shader::create_objects(count, infos, allocator, out),
        PFN_vkSetPrivateData => private_data::set(kind, handle, slot, data),
        PFN_vkGetPrivateData => private_data::get(kind, handle, slot, out),
        PFN_vkDestroyPrivateDataSlot => private_data::destroy_slot(slot, allocator),
    }
}

commands! {
    fn resources(Tensor, device_of) {
        PFN_vkAllocateMemory => tensor::memory::allocate(info, allocator, out),
        PFN_vkFreeMemory => tensor::memory::free(memory, allocator),
        PFN_vkCreateImage => tensor::image::create(info, allocator, out),
        PFN_vkDestroyImage => tensor::image::destroy(image, allocator),
        PFN_vkCreateImageView => tensor::image::create_view(info, allocator, out),
        PFN_vkBindImageMemory => tensor::image::bind(image, memory, offset),
        PFN_vkBindImageMemory2 => tensor::image::bind2(count, infos),
        PFN_vkGetImageMemoryRequirements => tensor::compression::requirements(image, out),
        PFN_vkGetImageMemoryRequirements2 => tensor::compression::requirements2(info, out),
        PFN_vkGetDeviceImageMemoryRequirements => tensor::image::requirements(info, out),
        PFN_vkGetDeviceImageSubresourceLayout => tensor::image::subresource_layout(info, out),

        PFN_vkCreateDescriptorSetLayout => descriptor::layout::create_set_layout(info, allocator, out),
        PFN_vkDestroyDescriptorSetLayout => descriptor::layout::destroy_set_layout(handle, allocator),
        PFN_vkGetDescriptorSetLayoutSupport => descriptor::layout::set_layout_support(info, out),
        PFN_vkCreatePipelineLayout => descriptor::layout::create_pipeline_layout(info, allocator, out),
        PFN_vkDestroyPipelineLayout => descriptor::layout::destroy_pipeline_layout(handle, allocator),
        PFN_vkCreateDescriptorPool => descriptor::layout::create_pool(info, allocator, out),
        PFN_vkUpdateDescriptorSets => descriptor::write::update(write_count, writes, copy_count, copies),
        PFN_vkGetDescriptorEXT => descriptor::write::get_descriptor(info, size, out),
        PFN_vkCreateDescriptorUpdateTemplate => descriptor::template::create(info, allocator, out),
        PFN_vkDestroyDescriptorUpdateTemplate => descriptor::template::destroy(handle, allocator),
        PFN_vkUpdateDescriptorSetWithTemplate => descriptor::template::update(set, template, data),
    }
}

commands! {
    fn recording(Common, device_of) {
        PFN_vkCreateCommandPool => command::create_pool(info, allocator, out),
        PFN_vkDestroyCommandPool => command::destroy_pool(pool, allocator),
        PFN_vkAllocateCommandBuffers => command::allocate(info, out),
        PFN_vkFreeCommandBuffers => command::free(pool, count, buffers),
        PFN_vkBeginCommandBuffer => command::begin(this, info),
        PFN_vkEndCommandBuffer => command::end(this),
        PFN_vkCmdExecuteCommands => command::execute(this, count, secondaries),

        PFN_vkCmdBindPipeline => command::bind::pipeline(this, point, pipeline),
        PFN_vkCmdBindShadersEXT => command::bind::shaders(this, count, stages, shaders),
        PFN_vkCmdBeginConditionalRenderingEXT => command::bind::begin_condition(this, info),
        PFN_vkCmdEndConditionalRenderingEXT => command::bind::end_condition(this),
        PFN_vkCmdPushConstants => command::bind::constants(this, layout, stages, offset, size, values),
        PFN_vkCmdPushConstants2 => command::bind::constants2(this, info),
        PFN_vkCmdBindDescriptorSets =>
            command::bind::sets(this, point, layout, first, count, sets, offset_count, offsets),
        PFN_vkCmdBindDescriptorSets2 => command::bind::sets2(this, info),
        PFN_vkCmdPushDescriptorSet => command::bind::push(this, point, layout, set, count, writes),
        PFN_vkCmdPushDescriptorSet2 => command::bind::push2(this, info),
        PFN_vkCmdPushDescriptorSetWithTemplate => command::bind::push_template(this, template, layout, set, data),
        PFN_vkCmdPushDescriptorSetWithTemplate2 => command::bind::push_template2(this, info),
        PFN_vkCmdSetDescriptorBufferOffsetsEXT =>
            command::bind::buffer_offsets(this, point, layout, first, count, indices, offsets),
        PFN_vkCmdSetDescriptorBufferOffsets2EXT => command::bind::buffer_offsets2(this, info),
        PFN_vkCmdBindDescriptorBufferEmbeddedSamplersEXT => command::bind::samplers(this, point, layout, set),
        PFN_vkCmdBindDescriptorBufferEmbeddedSamplers2EXT => command::bind::samplers2(this, info),

        PFN_vkCmdPipelineBarrier => command::sync::barrier(
            this, from, to, flags, memory_count, memory, buffer_count, buffers, image_count, images
        ),
        PFN_vkCmdWaitEvents => command::sync::wait_events(
            this, count, events, from, to, memory_count, memory, buffer_count, buffers, image_count, images
        ),
        PFN_vkCmdPipelineBarrier2 => command::sync::barrier2(this, info),
        PFN_vkCmdSetEvent2 => command::sync::set_event(this, event, info),
        PFN_vkCmdResetEvent2 => command::sync::reset_event(this, event, stages),
        PFN_vkCmdWaitEvents2 => command::sync::wait_events2(this, count, events, infos),
        PFN_vkCmdWriteTimestamp2 => command::sync::write_timestamp(this, stage, pool, query),
        PFN_vkCmdWriteBufferMarker2AMD => command::sync::write_marker(this, stage, buffer, offset, marker),

        PFN_vkCreateRenderPass => command::render_pass::create(info, allocator, out),
        PFN_vkCreateRenderPass2 => command::render_pass::create2(info, allocator, out),
        PFN_vkCmdBeginRendering => command::render_pass::begin_rendering(this, info),

        PFN_vkQueueSubmit => command::submit::submit(this, count, batches, fence),
        PFN_vkQueueSubmit2 => command::submit::submit2(this, count, batches, fence),
        PFN_vkQueuePresentKHR => command::submit::present(this, info),
        PFN_vkQueueBindSparse => command::submit::bind_sparse(this, count, batches, fence),
    }
}

commands! {
    fn pipelines(Graph, device_of) {
        PFN_vkDestroyPipeline => graph::destroy(pipeline, allocator),
        PFN_vkCreatePipelineCache => cache::application::create(info, allocator, out),
        PFN_vkDestroyPipelineCache => cache::application::destroy(handle, allocator),
        PFN_vkGetPipelineCacheData => cache::application::data(handle, size, out),
        PFN_vkMergePipelineCaches => cache::application::merge(target, count, sources),
    }
}

commands! {
    /// Staging memory is freed, and a capture saved, as soon as the application could know that the device is done.
    fn waits(Graph, device_of) {
        PFN_vkWaitForFences => command::running::wait_for_fences(count, fences, all, timeout),
        PFN_vkGetFenceStatus => command::running::fence_status(fence),
        PFN_vkWaitSemaphores => command::running::wait_for_semaphores(info, timeout),
        PFN_vkGetSemaphoreCounterValue => command::running::semaphore_value(semaphore, out),
        PFN_vkQueueWaitIdle => command::running::wait_for_queue(this),
        PFN_vkDeviceWaitIdle => command::running::wait_for_device(),
    }
}

type Group = (bool, fn(&str) -> vk::PFN_vkVoidFunction);

fn find(groups: &[Group], name: &str) -> vk::PFN_vkVoidFunction {
    groups.iter().filter(|(applies, _)| *applies).find_map(|(_, table)| table(name))
}

pub fn own_device(name: &str) -> vk::PFN_vkVoidFunction {
    tensors(name).or_else(|| graphs(name))
}

pub fn supplied(name: &str) -> vk::PFN_vkVoidFunction {
    deferred_operations(name).or_else(|| deferred_work(name)).or_else(|| maintenance5(name))
}

/// The commands of the extensions that the layer gives `device`.
pub fn added_to(device: &Device, name: &str) -> vk::PFN_vkVoidFunction {
    let groups: [Group; 5] = [
        (device.requested.tensors || device.requested.graphs, tensors),
        (device.requested.graphs, graphs),
        (device.supplied.deferred_operations, deferred_operations),
        (device.supplied.deferred_operations, deferred_work),
        (device.supplied.maintenance5, maintenance5),
    ];
    find(&groups, name)
}

/// The driver's commands that need the layer's help on `device`.
pub fn replaced_on(device: &Device, name: &str) -> vk::PFN_vkVoidFunction {
    let machine_learning = device.requested.machine_learning();
    let groups: [Group; 7] = [
        (true, shaders),
        (device.supplied.maintenance5, maintenance5_flags),
        (machine_learning, resources),
        (machine_learning, recording),
        (device.requested.graphs, pipelines),
        (device.requested.graphs, deferred_work),
        (device.requested.graphs, waits),
    ];
    find(&groups, name)
}
