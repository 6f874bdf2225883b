//! The features, limits and tool entry that the layer reports.

use crate::driver::{Instance, buffer::Addresses};
use crate::error::{Check, Fallible};
use crate::extensions::{self, GRAPH_LAYER, MAINTENANCE5, REPLICATED_COMPOSITES, TENSOR_LAYER};
use crate::ffi::chain::{self, find_mut, kind_of};
use crate::ffi::{self, vk};
use crate::tensor::layout::MAX_RANK;

const MAX_ACCESS_LENGTH: u32 = 255;
const MAX_ELEMENT_BYTES: u32 = 8;

pub unsafe fn features(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceFeatures2,
) -> Fallible {
    let ours = [
        kind_of::<vk::PhysicalDeviceTensorFeaturesARM>(),
        kind_of::<vk::PhysicalDeviceDescriptorBufferTensorFeaturesARM>(),
        kind_of::<vk::PhysicalDeviceDataGraphFeaturesARM>(),
        kind_of::<vk::PhysicalDeviceDataGraphOpticalFlowFeaturesARM>(),
    ];
    chain::hiding(out, &ours, || (instance.next.get_features2)(physical, out));
    let driver = instance.capabilities(physical)?;
    let (next, tensors, graphs) = ((*out).next, u32::from(driver.tensors), u32::from(driver.graphs));
    let update_after_bind = driver.features12.descriptor_binding_storage_buffer_update_after_bind;
    let descriptor_buffers = u32::from(driver.tensor_descriptor_buffers());

    if let Some(features) = find_mut::<vk::PhysicalDeviceTensorFeaturesARM>(next) {
        features.tensors = tensors;
        features.tensor_non_packed = tensors;
        features.shader_tensor_access = tensors;
        features.shader_storage_tensor_array_dynamic_indexing =
            tensors & driver.features.shader_storage_buffer_array_dynamic_indexing;
        features.shader_storage_tensor_array_non_uniform_indexing =
            tensors & driver.features12.shader_storage_buffer_array_non_uniform_indexing;
        features.descriptor_binding_storage_tensor_update_after_bind = tensors & update_after_bind;
    }
    if let Some(features) = find_mut::<vk::PhysicalDeviceDescriptorBufferTensorFeaturesARM>(next) {
        features.descriptor_buffer_tensor_descriptors = tensors & descriptor_buffers;
    }
    if let Some(features) = find_mut::<vk::PhysicalDeviceDataGraphFeaturesARM>(next) {
        features.data_graph = graphs;
        features.data_graph_shader_module = graphs;
        features.data_graph_specialization_constants = graphs;
        features.data_graph_update_after_bind = graphs & update_after_bind;
        features.data_graph_descriptor_buffer = graphs & descriptor_buffers;
    }
    if let Some(features) = find_mut::<vk::PhysicalDeviceDataGraphOpticalFlowFeaturesARM>(next) {
        features.data_graph_optical_flow = graphs;
    }
    if let Some(features) = find_mut::<vk::PhysicalDeviceMaintenance5Features>(next)
        && extensions::is_added(&driver, MAINTENANCE5)
    {
        features.maintenance5 = vk::TRUE;
    }
    if let Some(features) = find_mut::<vk::PhysicalDeviceShaderReplicatedCompositesFeaturesEXT>(next)
        && extensions::is_added(&driver, REPLICATED_COMPOSITES)
    {
        features.shader_replicated_composites = vk::TRUE;
    }
    Ok(())
}

pub unsafe fn properties(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties2,
) -> Fallible {
    let ours = [
        kind_of::<vk::PhysicalDeviceTensorPropertiesARM>(),
        kind_of::<vk::PhysicalDeviceDescriptorBufferTensorPropertiesARM>(),
    ];
    chain::hiding(out, &ours, || (instance.next.get_properties2)(physical, out));
    let driver = instance.capabilities(physical)?;
    let (next, limits, indexing) = ((*out).next, &driver.properties.limits, &driver.properties12);

    if let Some(properties) = find_mut::<vk::PhysicalDeviceTensorPropertiesARM>(next) {
        let bytes = driver.max_tensor_bytes();
        *properties = vk::PhysicalDeviceTensorPropertiesARM {
            max_tensor_dimension_count: MAX_RANK as u32,
            max_tensor_elements: bytes,
            max_per_dimension_tensor_elements: bytes,
            max_tensor_stride: bytes as i64,
            max_tensor_size: bytes,
            max_tensor_shader_access_array_length: MAX_ACCESS_LENGTH,
            max_tensor_shader_access_size: MAX_ACCESS_LENGTH * MAX_ELEMENT_BYTES,
            max_descriptor_set_storage_tensors: limits.max_descriptor_set_storage_buffers,
            max_per_stage_descriptor_set_storage_tensors: limits.max_per_stage_descriptor_storage_buffers,
            max_descriptor_set_update_after_bind_storage_tensors: indexing
                .max_descriptor_set_update_after_bind_storage_buffers,
            max_per_stage_descriptor_update_after_bind_storage_tensors: indexing
                .max_per_stage_descriptor_update_after_bind_storage_buffers,
            shader_storage_tensor_array_non_uniform_indexing_native: indexing
                .shader_storage_buffer_array_non_uniform_indexing_native,
            shader_tensor_supported_stages: vk::ShaderStageFlags::COMPUTE
                | vk::ShaderStageFlags::VERTEX
                | vk::ShaderStageFlags::FRAGMENT,
            ..*properties
        };
    }
    if let Some(properties) = find_mut::<vk::PhysicalDeviceDescriptorBufferTensorPropertiesARM>(next) {
        properties.tensor_descriptor_size = driver.descriptor_buffer_properties.storage_buffer_descriptor_size;
        properties.tensor_capture_replay_descriptor_data_size = size_of::<Addresses>();
        properties.tensor_view_capture_replay_descriptor_data_size = size_of::<Addresses>();
    }
    if let Some(properties) = find_mut::<vk::PhysicalDeviceMaintenance5Properties>(next)
        && extensions::is_added(&driver, MAINTENANCE5)
    {
        *properties = vk::PhysicalDeviceMaintenance5Properties { next: properties.next, ..Default::default() };
    }
    Ok(())
}

pub unsafe fn tools(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    count: &mut u32,
    out: *mut vk::PhysicalDeviceToolProperties,
) -> Fallible<vk::Result> {
    // Applications look for the names of Arm's layers.
    let roles = [("Graph Layer", GRAPH_LAYER), ("Tensor Layer", TENSOR_LAYER)];
    let has_graphs = instance.capabilities(physical)?.graphs;
    let mut tools: Vec<_> = roles[usize::from(!has_graphs)..]
        .iter()
        .map(|(name, layer)| vk::PhysicalDeviceToolProperties {
            name: vk::StringArray::from_bytes(name.as_bytes()),
            version: vk::StringArray::from_bytes(env!("CARGO_PKG_VERSION").as_bytes()),
            purposes: vk::ToolPurposeFlags::ADDITIONAL_FEATURES,
            description: vk::StringArray::from_bytes(b"Scoria: tensors and data graphs on any Vulkan 1.3 device"),
            layer: vk::StringArray::from_bytes(layer.as_bytes()),
            ..Default::default()
        })
        .collect();
    if instance.next.get_tool_properties.exists() {
        match ffi::ask(|count, out| (instance.next.get_tool_properties)(physical, count, out)) {
            Ok(others) => tools.extend(others),
            Err(code) => code.check("listing tools")?,
        }
    }
    Ok(ffi::answer(&tools, count, out, |target, tool| {
        *target = vk::PhysicalDeviceToolProperties { next: target.next, ..*tool };
    }))
}
