//! The Graph layer. It notes that it is in an instance's chain, and otherwise stays out of every call.

use super::{entry_point, tensor_layer};
use crate::driver::link::{DeviceLink, InstanceLink, dispatch_key};
use crate::error::{Check, Error, Fallible};
use crate::extensions::{self, GRAPH_LAYER, TENSOR_LAYER};
use crate::ffi::entry::{Outcome, commands, guard};
use crate::ffi::vk::{self, DispatchableHandle, Handle};
use crate::log::{self, Topic};
use crate::{ffi, table::Table};
use std::ffi::c_char;
use std::sync::{Arc, LazyLock, Once};

struct GraphInstance {
    handle: vk::Instance,
    link: InstanceLink,
    warned: Once,
    // Resolved during creation: afterwards, old loaders answer with the top of the chain, which would loop.
    destroy: vk::PFN_vkDestroyInstance,
    enumerate: vk::PFN_vkEnumeratePhysicalDevices,
}

static INSTANCES: LazyLock<Table<usize, GraphInstance>> = LazyLock::new(Table::default);
static DEVICES: LazyLock<Table<usize, DeviceLink>> = LazyLock::new(Table::default);

pub unsafe fn is_enabled(instance: vk::Instance) -> bool {
    INSTANCES.get(dispatch_key(instance)).is_some()
}

unsafe fn instance_of(handle: impl DispatchableHandle) -> Arc<GraphInstance> {
    INSTANCES.get(dispatch_key(handle)).expect("the handle belongs to a live instance")
}

unsafe fn link_of(device: vk::Device) -> Arc<DeviceLink> {
    DEVICES.get(dispatch_key(device)).expect("the device is alive")
}

fn remedy() -> String {
    format!("{GRAPH_LAYER} needs {TENSOR_LAYER}: add it to VK_INSTANCE_LAYERS or ppEnabledLayerNames")
}

unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Instance,
) -> vk::Result {
    let create = || -> Fallible {
        log::read_thresholds();
        let link = InstanceLink::take(&*info)?;
        let next: vk::PFN_vkCreateInstance = link.resolve(vk::Instance::null(), c"vkCreateInstance")?;
        next(info, allocator, out).check("creating the instance")?;
        let destroy = link.resolve(*out, c"vkDestroyInstance")?;
        let enumerate = link.resolve(*out, c"vkEnumeratePhysicalDevices")?;
        let instance = GraphInstance { handle: *out, link, warned: Once::new(), destroy, enumerate };
        INSTANCES.insert(dispatch_key(*out), instance);
        Ok(())
    };
    guard(|| create().finish(Topic::Common, "vkCreateInstance"))
}

unsafe fn destroy_instance(instance: &GraphInstance, allocator: *const vk::AllocationCallbacks) -> Fallible {
    INSTANCES.remove(dispatch_key(instance.handle));
    (instance.destroy)(instance.handle, allocator);
    Ok(())
}

/// Without the Tensor layer, the loader refuses `vkCreateDevice` before any layer runs. This is the last chance to
/// say why.
unsafe fn enumerate_physical_devices(
    instance: &GraphInstance,
    count: *mut u32,
    out: *mut vk::PhysicalDevice,
) -> Fallible<vk::Result> {
    if tensor_layer::find_instance(instance.handle).is_none() {
        instance.warned.call_once(|| Topic::Graph.error(remedy()));
    }
    Ok((instance.enumerate)(instance.handle, count, out))
}

unsafe fn create_device(
    instance: &GraphInstance,
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Device,
) -> Fallible<vk::Result> {
    if tensor_layer::find_instance(physical).is_none() && extensions::Requested::by(info).graphs {
        return Err(Error::new(vk::Result::ERROR_EXTENSION_NOT_PRESENT, remedy()));
    }
    let link = DeviceLink::take(instance.handle, info)?;
    let result = (link.create_device)(physical, info, allocator, out);
    if result == vk::Result::SUCCESS {
        DEVICES.insert(dispatch_key(*out), link);
    }
    Ok(result)
}

unsafe fn destroy_device(link: &DeviceLink, device: vk::Device, allocator: *const vk::AllocationCallbacks) -> Fallible {
    DEVICES.remove(dispatch_key(device));
    link.resolve::<vk::PFN_vkDestroyDevice>(device, c"vkDestroyDevice")?(device, allocator);
    Ok(())
}

commands! {
    fn instance_command(Common, instance_of) {
        PFN_vkDestroyInstance => destroy_instance(allocator),
        PFN_vkEnumeratePhysicalDevices => enumerate_physical_devices(count, out),
        PFN_vkCreateDevice => create_device(this, info, allocator, out),
    }
}

commands! {
    fn device_command(Common, link_of) {
        PFN_vkDestroyDevice => destroy_device(this, allocator),
    }
}

pub unsafe extern "system" fn get_instance_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    guard(|| match &*ffi::text(name) {
        "vkGetInstanceProcAddr" => entry_point!(PFN_vkGetInstanceProcAddr, get_instance_proc_addr),
        // A layer above, such as validation, finds it by this name.
        "vk_layerGetPhysicalDeviceProcAddr" => entry_point!(PFN_vkGetInstanceProcAddr, get_physical_device_proc_addr),
        "vkGetDeviceProcAddr" => entry_point!(PFN_vkGetDeviceProcAddr, get_device_proc_addr),
        "vkCreateInstance" => entry_point!(PFN_vkCreateInstance, create_instance),
        other => instance_command(other)
            .or_else(|| (INSTANCES.get(dispatch_key(instance))?.link.get_proc_addr)(instance, name)),
    })
}

pub unsafe extern "system" fn get_physical_device_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    guard(|| INSTANCES.get(dispatch_key(instance))?.link.get_physical_device_proc_addr?(instance, name))
}

pub unsafe extern "system" fn get_device_proc_addr(device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    guard(|| match &*ffi::text(name) {
        "vkGetDeviceProcAddr" => entry_point!(PFN_vkGetDeviceProcAddr, get_device_proc_addr),
        other => device_command(other).or_else(|| (DEVICES.get(dispatch_key(device))?.get_proc_addr)(device, name)),
    })
}
