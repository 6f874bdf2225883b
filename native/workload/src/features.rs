//! Creates a device with every feature that a model's shaders might ask for, and with the application's own.

use crate::device::InstanceCommands;
use crate::error::{Check, Fallible};
use crate::instance::Wishes;
use scoria_common::vk::{self, Handle};
use scoria_common::{chain, ffi};
use std::ffi::CStr;
use std::ptr;

type Header = vk::BaseOutStructure;

/// Extensions without features, which are enabled where they exist.
const PLAIN: [&CStr; 2] = [c"VK_KHR_deferred_host_operations", c"VK_KHR_portability_subset"];

#[derive(Default)]
struct Features {
    core: vk::PhysicalDeviceFeatures2,
    vulkan11: vk::PhysicalDeviceVulkan11Features,
    vulkan12: vk::PhysicalDeviceVulkan12Features,
    vulkan13: vk::PhysicalDeviceVulkan13Features,
    tensors: vk::PhysicalDeviceTensorFeaturesARM,
    graphs: vk::PhysicalDeviceDataGraphFeaturesARM,
    maintenance5: vk::PhysicalDeviceMaintenance5Features,
    replicated: vk::PhysicalDeviceShaderReplicatedCompositesFeaturesEXT,
    bfloat16: vk::PhysicalDeviceShaderBfloat16FeaturesKHR,
    float8: vk::PhysicalDeviceShaderFloat8FeaturesEXT,
    matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR,
}

/// A feature structure, which is a header and then only booleans.
struct Node {
    header: *mut Header,
    size: usize,
    extension: Option<&'static CStr>,
}

impl Node {
    fn new<T>(structure: *mut T, extension: Option<&'static CStr>) -> Self {
        Self { header: structure.cast(), size: size_of::<T>(), extension }
    }

    unsafe fn include(&self, other: *mut Header) {
        let count = (self.size - size_of::<Header>()) / size_of::<vk::Bool32>();
        let own = ffi::slice_mut(self.header.add(1).cast::<vk::Bool32>(), count);
        own.iter_mut().zip(ffi::slice(other.add(1).cast::<vk::Bool32>(), count)).for_each(|(own, other)| *own |= other);
    }
}

unsafe fn nodes(features: *mut Features) -> Vec<Node> {
    vec![
        Node::new(&raw mut (*features).core, None),
        Node::new(&raw mut (*features).vulkan11, None),
        Node::new(&raw mut (*features).vulkan12, None),
        Node::new(&raw mut (*features).vulkan13, None),
        Node::new(&raw mut (*features).tensors, Some(c"VK_ARM_tensors")),
        Node::new(&raw mut (*features).graphs, Some(c"VK_ARM_data_graph")),
        Node::new(&raw mut (*features).maintenance5, Some(c"VK_KHR_maintenance5")),
        Node::new(&raw mut (*features).replicated, Some(c"VK_EXT_shader_replicated_composites")),
        Node::new(&raw mut (*features).bfloat16, Some(c"VK_KHR_shader_bfloat16")),
        Node::new(&raw mut (*features).float8, Some(c"VK_EXT_shader_float8")),
        Node::new(&raw mut (*features).matrices, Some(c"VK_KHR_cooperative_matrix")),
    ]
}

/// These cost time or memory even while unused, or need further extensions.
unsafe fn clear_costly(features: *mut Features) {
    (*features).core.features.robust_buffer_access = vk::FALSE;
    (*features).vulkan11.protected_memory = vk::FALSE;
    (*features).vulkan12.buffer_device_address_capture_replay = vk::FALSE;
    (*features).vulkan12.buffer_device_address_multi_device = vk::FALSE;
    (*features).vulkan13.robust_image_access = vk::FALSE;
    (*features).graphs.data_graph_descriptor_buffer = vk::FALSE;
    (*features).matrices.cooperative_matrix_robust_buffer_access = vk::FALSE;
}

pub unsafe fn create_device(
    instance: &InstanceCommands,
    physical: vk::PhysicalDevice,
    queue_family_index: u32,
    has: &dyn Fn(&CStr) -> bool,
    wishes: &Wishes,
) -> Fallible<vk::Device> {
    let mut storage = Features::default();
    let features = &raw mut storage;
    let mut nodes = nodes(features);
    nodes.retain(|node| node.extension.is_none_or(has));
    nodes.windows(2).for_each(|pair| (*pair[0].header).next = pair[1].header);
    (instance.get_features)(physical, nodes[0].header.cast());
    clear_costly(features);
    for other in chain::walk(wishes.features) {
        nodes.iter().filter(|node| (*node.header).s_type == (*other).s_type).for_each(|node| node.include(other));
    }

    let mut names = Vec::from_iter(nodes.iter().filter_map(|node| node.extension));
    names.extend(PLAIN.into_iter().filter(|name| has(name)).chain(wishes.extensions.iter().copied()));
    names.sort();
    names.dedup();
    let names = Vec::from_iter(names.into_iter().map(CStr::as_ptr));
    let queue =
        vk::DeviceQueueCreateInfo { queue_family_index, queue_count: 1, queue_priorities: &1.0, ..Default::default() };
    let info = vk::DeviceCreateInfo {
        next: nodes[0].header.cast(),
        queue_create_info_count: 1,
        queue_create_infos: &queue,
        enabled_extension_count: names.len() as u32,
        enabled_extension_names: names.as_ptr(),
        ..Default::default()
    };

    // A chain may hold each kind of structure once, so those that were merged above are unlinked during the call.
    let merged = Vec::from_iter(nodes.iter().map(|node| (*node.header).s_type));
    let mut start = Header { s_type: vk::StructureType::DEVICE_CREATE_INFO, next: wishes.features.cast() };
    let (others, last) = (&raw mut start, nodes[nodes.len() - 1].header);
    let mut device = vk::Device::null();
    let result = chain::hiding(others, &merged, || {
        (*last).next = (*others).next;
        (instance.create_device)(physical, &info, ptr::null(), &mut device)
    });
    result.check("creating a device").map(|()| device)
}
