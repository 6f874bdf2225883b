//! What the library exports. Desktop loaders call the negotiation function that each manifest names. Android has no
//! manifests: it enumerates a library's layers, and finds each one's entry points by its name.

use super::{graph_layer, tensor_layer};
use crate::extensions::{self, GRAPH_LAYER, TENSOR_LAYER};
use crate::ffi::{self, vk};
use std::ffi::c_char;

const INTERFACE_VERSION: u32 = 2;

macro_rules! export_layer {
    ($role:ident, $negotiate:ident, $instance:ident, $device:ident) => {
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $negotiate(interface: *mut vk::NegotiateLayerInterface) -> vk::Result {
            if interface.is_null() || (*interface).loader_layer_interface_version < INTERFACE_VERSION {
                return vk::Result::ERROR_INITIALIZATION_FAILED;
            }
            (*interface).loader_layer_interface_version = INTERFACE_VERSION;
            (*interface).get_instance_proc_addr = $role::get_instance_proc_addr;
            (*interface).get_device_proc_addr = $role::get_device_proc_addr;
            (*interface).get_get_physical_device_proc_addr = $role::get_physical_device_proc_addr;
            vk::Result::SUCCESS
        }

        #[unsafe(no_mangle)]
        unsafe extern "system" fn $instance(instance: vk::Instance, name: *const c_char) -> vk::PFN_vkVoidFunction {
            $role::get_instance_proc_addr(instance, name)
        }

        #[unsafe(no_mangle)]
        unsafe extern "system" fn $device(device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
            $role::get_device_proc_addr(device, name)
        }
    };
}

export_layer!(
    graph_layer,
    scoriaNegotiateGraphLayer,
    VK_LAYER_ML_Graph_EmulationGetInstanceProcAddr,
    VK_LAYER_ML_Graph_EmulationGetDeviceProcAddr
);
export_layer!(
    tensor_layer,
    scoriaNegotiateTensorLayer,
    VK_LAYER_ML_Tensor_EmulationGetInstanceProcAddr,
    VK_LAYER_ML_Tensor_EmulationGetDeviceProcAddr
);

#[unsafe(no_mangle)]
unsafe extern "system" fn vkEnumerateInstanceLayerProperties(
    count: &mut u32,
    out: *mut vk::LayerProperties,
) -> vk::Result {
    ffi::answer(&[(GRAPH_LAYER, "data graphs"), (TENSOR_LAYER, "tensors")], count, out, |layer, (name, subject)| {
        *layer = vk::LayerProperties {
            layer_name: vk::StringArray::from_bytes(name.as_bytes()),
            spec_version: vk::make_version(1, 4, 349),
            implementation_version: 1,
            description: vk::StringArray::from_bytes(format!("Scoria: {subject} on any Vulkan 1.3 device").as_bytes()),
        };
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn vkEnumerateDeviceLayerProperties(
    _: vk::PhysicalDevice,
    count: &mut u32,
    out: *mut vk::LayerProperties,
) -> vk::Result {
    vkEnumerateInstanceLayerProperties(count, out)
}

#[unsafe(no_mangle)]
unsafe extern "system" fn vkEnumerateInstanceExtensionProperties(
    layer: *const c_char,
    count: &mut u32,
    out: *mut vk::ExtensionProperties,
) -> vk::Result {
    extensions::of_layer(&ffi::text(layer))
        .map_or(vk::Result::ERROR_LAYER_NOT_PRESENT, |_| extensions::answer(&extensions::OF_INSTANCES, count, out))
}

#[unsafe(no_mangle)]
unsafe extern "system" fn vkEnumerateDeviceExtensionProperties(
    _: vk::PhysicalDevice,
    layer: *const c_char,
    count: &mut u32,
    out: *mut vk::ExtensionProperties,
) -> vk::Result {
    extensions::of_layer(&ffi::text(layer))
        .map_or(vk::Result::ERROR_LAYER_NOT_PRESENT, |list| extensions::answer(list, count, out))
}
