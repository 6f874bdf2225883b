//! The loader's links to the next layer.

use crate::error::{Error, Fallible};
use crate::ffi::chain;
use crate::ffi::vk::{self, DispatchableHandle};
use std::ffi::{CStr, c_void};

/// An instance and its physical devices share one key, as do a device, its queues and its command buffers.
pub unsafe fn dispatch_key(handle: impl DispatchableHandle) -> usize {
    if handle.is_null() { 0 } else { *std::ptr::with_exposed_provenance(handle.as_raw()) }
}

fn no_link() -> Error {
    Error::new(vk::Result::ERROR_INITIALIZATION_FAILED, "the loader gave the layer no link to the next one")
}

/// The loader's own node in a creation chain. Unlike the application's, layers are meant to write to it.
unsafe fn loader_node<T>(next: *const c_void, kind: vk::StructureType, function: vk::LayerFunction) -> Option<*mut T> {
    let function_of = |node: *mut vk::BaseOutStructure| (*node.cast::<vk::LayerDeviceCreateInfo>()).function;
    chain::walk(next).find(|&node| (*node).s_type == kind && function_of(node) == function).map(|node| node.cast())
}

/// The way to the next layer's instance-level commands.
#[derive(Clone, Copy)]
pub struct InstanceLink {
    pub get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub get_physical_device_proc_addr: Option<vk::PFN_vkGetPhysicalDeviceProcAddr>,
}

impl InstanceLink {
    /// Takes this layer's link, and leaves the chain ready for the next layer.
    pub unsafe fn take(info: &vk::InstanceCreateInfo) -> Fallible<Self> {
        let kind = vk::StructureType::LOADER_INSTANCE_CREATE_INFO;
        let node: *mut vk::LayerInstanceCreateInfo =
            loader_node(info.next, kind, vk::LayerFunction::LAYER_LINK_INFO).ok_or_else(no_link)?;
        let link = (*node).payload.layer_info;
        (*node).payload.layer_info = (*link).next;
        // Android's links end before this member.
        let physical = (!cfg!(target_os = "android")).then(|| &raw const (*link).next_get_physical_device_proc_addr);
        Ok(Self {
            get_proc_addr: (*link).next_get_instance_proc_addr,
            get_physical_device_proc_addr: physical.and_then(|member| *member.cast()),
        })
    }

    /// Calls `create` with a list of links that has run out hidden from those beneath. Where the application has put
    /// this layer above the loader, the loader adds a list of its own, and Mesa's device-select layer takes the wrong one.
    pub unsafe fn hiding_spent_links<T>(info: &vk::InstanceCreateInfo, create: impl FnOnce() -> T) -> T {
        let (kind, links) = (vk::StructureType::LOADER_INSTANCE_CREATE_INFO, vk::LayerFunction::LAYER_LINK_INFO);
        let spent = loader_node::<vk::LayerInstanceCreateInfo>(info.next, kind, links)
            .filter(|&node| (*node).payload.layer_info.is_null());
        spent.iter().for_each(|&node| (*node).function = vk::LayerFunction::from_raw(i32::MAX));
        let created = create();
        spent.iter().for_each(|&node| (*node).function = links);
        created
    }

    pub unsafe fn resolve<F>(&self, instance: vk::Instance, name: &CStr) -> Fallible<F> {
        let function = (self.get_proc_addr)(instance, name.as_ptr()).ok_or_else(no_link)?;
        Ok(std::mem::transmute_copy(&function))
    }
}

/// The way to the next layer's device-level commands.
#[derive(Clone, Copy)]
pub struct DeviceLink {
    pub create_device: vk::PFN_vkCreateDevice,
    pub get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    pub set_loader_data: Option<vk::PFN_vkSetDeviceLoaderData>,
}

impl DeviceLink {
    pub unsafe fn take(instance: vk::Instance, info: &vk::DeviceCreateInfo) -> Fallible<Self> {
        let find = |function| -> Option<*mut vk::LayerDeviceCreateInfo> {
            loader_node(info.next, vk::StructureType::LOADER_DEVICE_CREATE_INFO, function)
        };
        let node = find(vk::LayerFunction::LAYER_LINK_INFO).ok_or_else(no_link)?;
        let link = *(*node).payload.layer_info;
        (*node).payload.layer_info = link.next;
        let instance_link =
            InstanceLink { get_proc_addr: link.next_get_instance_proc_addr, get_physical_device_proc_addr: None };
        Ok(Self {
            create_device: instance_link.resolve(instance, c"vkCreateDevice")?,
            get_proc_addr: link.next_get_device_proc_addr,
            set_loader_data: find(vk::LayerFunction::LOADER_DATA_CALLBACK)
                .map(|node| (*node).payload.set_device_loader_data),
        })
    }

    pub unsafe fn resolve<F>(&self, device: vk::Device, name: &CStr) -> Fallible<F> {
        let function = (self.get_proc_addr)(device, name.as_ptr()).ok_or_else(no_link)?;
        Ok(std::mem::transmute_copy(&function))
    }
}
