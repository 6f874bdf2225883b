//! An instance, as the driver knows it.

use super::{Capabilities, link::InstanceLink};
use crate::error::Fallible;
use crate::ffi::{entry::next_commands, vk};
use crate::table::Table;
use std::sync::Arc;

next_commands!(InstanceCommands {
    destroy_instance: PFN_vkDestroyInstance,
    enumerate_extensions: PFN_vkEnumerateDeviceExtensionProperties,
    get_properties: PFN_vkGetPhysicalDeviceProperties,
    get_properties2: PFN_vkGetPhysicalDeviceProperties2,
    get_features2: PFN_vkGetPhysicalDeviceFeatures2,
    get_memory_properties: PFN_vkGetPhysicalDeviceMemoryProperties,
    get_queue_families: PFN_vkGetPhysicalDeviceQueueFamilyProperties,
    get_queue_families2: PFN_vkGetPhysicalDeviceQueueFamilyProperties2,
    get_format_properties: PFN_vkGetPhysicalDeviceFormatProperties,
    get_format_properties2: PFN_vkGetPhysicalDeviceFormatProperties2,
    get_image_format_properties: PFN_vkGetPhysicalDeviceImageFormatProperties,
    get_image_format_properties2: PFN_vkGetPhysicalDeviceImageFormatProperties2,
    get_external_buffer_properties: PFN_vkGetPhysicalDeviceExternalBufferProperties,
    get_matrix_properties: PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR,
    get_flexible_matrix_properties: PFN_vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV,
    get_tool_properties: PFN_vkGetPhysicalDeviceToolProperties,
});

pub struct Instance {
    pub handle: vk::Instance,
    pub next: InstanceCommands,
    pub link: InstanceLink,
    /// What the application set through `VK_EXT_layer_settings`, as names and values.
    pub settings: Vec<(String, String)>,
    /// Asked late, since the Graph layer may be above this one and so be created after it.
    pub has_graph_layer: unsafe fn(vk::Instance) -> bool,
    pub capabilities: Table<vk::PhysicalDevice, Capabilities>,
}

impl Instance {
    pub unsafe fn capabilities(&self, physical: vk::PhysicalDevice) -> Fallible<Arc<Capabilities>> {
        if let Some(known) = self.capabilities.get(physical) {
            return Ok(known);
        }
        let found = Arc::new(Capabilities::query(self, physical, (self.has_graph_layer)(self.handle))?);
        self.capabilities.insert(physical, found.clone());
        Ok(found)
    }
}
