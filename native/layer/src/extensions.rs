//! The extensions that the layer adds: its own, and those they depend on where the driver lacks them.

use crate::driver::{Capabilities, Instance};
use crate::error::Fallible;
use crate::ffi::{self, vk};
use std::ffi::c_char;

pub const GRAPH_LAYER: &str = "VK_LAYER_ML_Graph_Emulation";
pub const TENSOR_LAYER: &str = "VK_LAYER_ML_Tensor_Emulation";

/// A name and a revision.
pub type Extension = (&'static str, u32);

const TENSORS: [Extension; 1] = [("VK_ARM_tensors", 2)];
const GRAPHS: [Extension; 3] =
    [("VK_ARM_data_graph", 1), ("VK_ARM_data_graph_instruction_set_tosa", 1), (OPTICAL_FLOW, 1)];
const DEPENDENCIES: [Extension; 3] = [(DEFERRED_OPERATIONS, 4), (MAINTENANCE5, 1), (REPLICATED_COMPOSITES, 1)];

/// The instance extensions of both layers.
pub const OF_INSTANCES: [Extension; 1] = [("VK_EXT_layer_settings", 2)];

/// A driver's own versions of these would be handed the layer's objects.
const HIDDEN: [&str; 3] =
    ["VK_ARM_tensor_controls", "VK_ARM_data_graph_neural_accelerator_statistics", "VK_QCOM_data_graph_model"];

const OPTICAL_FLOW: &str = "VK_ARM_data_graph_optical_flow";
const DEFERRED_OPERATIONS: &str = "VK_KHR_deferred_host_operations";
pub const MAINTENANCE5: &str = "VK_KHR_maintenance5";
pub const REPLICATED_COMPOSITES: &str = "VK_EXT_shader_replicated_composites";

fn is_named(extension: &vk::ExtensionProperties, name: &str) -> bool {
    extension.extension_name.as_cstr().to_bytes() == name.as_bytes()
}

pub fn of_layer(layer: &str) -> Option<&'static [Extension]> {
    match layer {
        GRAPH_LAYER => Some(&GRAPHS),
        TENSOR_LAYER => Some(&TENSORS),
        _ => None,
    }
}

/// All that the layer implements on a device, in place of the driver.
pub fn added(capabilities: &Capabilities) -> Vec<Extension> {
    let tensors = TENSORS.into_iter().filter(|_| capabilities.tensors);
    let missing = DEPENDENCIES.into_iter().filter(|(name, _)| !capabilities.has(name));
    tensors.chain(GRAPHS.into_iter().chain(missing).filter(|_| capabilities.graphs)).collect()
}

pub fn is_added(capabilities: &Capabilities, extension: &str) -> bool {
    added(capabilities).iter().any(|(name, _)| *name == extension)
}

fn describe(&(name, spec_version): &Extension) -> vk::ExtensionProperties {
    vk::ExtensionProperties { extension_name: vk::StringArray::from_bytes(name.as_bytes()), spec_version }
}

pub unsafe fn answer(list: &[Extension], count: &mut u32, out: *mut vk::ExtensionProperties) -> vk::Result {
    ffi::answer(list, count, out, |target, extension| *target = describe(extension))
}

pub unsafe fn enumerate(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    layer: *const c_char,
    count: &mut u32,
    out: *mut vk::ExtensionProperties,
) -> Fallible<vk::Result> {
    match &*ffi::text(layer) {
        "" => {}
        name => {
            return Ok(match of_layer(name) {
                Some(list) => answer(list, count, out),
                None => (instance.next.enumerate_extensions)(physical, layer, count, out),
            });
        }
    }
    let capabilities = instance.capabilities(physical)?;
    let mut all = capabilities.extensions.clone();
    if capabilities.tensors {
        let replaced = || TENSORS.iter().chain(&GRAPHS).map(|(name, _)| *name).chain(HIDDEN);
        all.retain(|extension| !replaced().any(|name| is_named(extension, name)));
    }
    all.extend(added(&capabilities).iter().map(describe));
    Ok(ffi::answer(&all, count, out, |target, extension| *target = *extension))
}

/// Which of the layer's extensions, and of their dependencies, an application enables.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Requested {
    pub tensors: bool,
    pub graphs: bool,
    pub optical_flow: bool,
    pub deferred_operations: bool,
    pub maintenance5: bool,
    pub replicated_composites: bool,
}

impl Requested {
    pub unsafe fn by(info: &vk::DeviceCreateInfo) -> Self {
        let names = ffi::slice(info.enabled_extension_names, info.enabled_extension_count);
        let has = |extension: &str| names.iter().any(|&name| ffi::text(name) == extension);
        Self {
            tensors: has(TENSORS[0].0),
            graphs: GRAPHS.iter().any(|(name, _)| has(name)),
            optical_flow: has(OPTICAL_FLOW),
            deferred_operations: has(DEFERRED_OPERATIONS),
            maintenance5: has(MAINTENANCE5),
            replicated_composites: has(REPLICATED_COMPOSITES),
        }
    }

    pub fn machine_learning(&self) -> bool {
        self.tensors || self.graphs
    }

    /// The dependencies among these that the layer has to supply.
    pub fn supplied(&self, capabilities: &Capabilities) -> Self {
        Self {
            deferred_operations: self.deferred_operations && is_added(capabilities, DEFERRED_OPERATIONS),
            maintenance5: self.maintenance5 && is_added(capabilities, MAINTENANCE5),
            replicated_composites: self.replicated_composites && is_added(capabilities, REPLICATED_COMPOSITES),
            ..Self::default()
        }
    }
}
