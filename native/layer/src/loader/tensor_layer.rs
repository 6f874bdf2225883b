//! The Tensor layer: instances, devices, and the choice of which commands to intercept.
//!
//! A device that enables none of the layer's extensions gets the next layer's entry points, and so pays nothing.

use super::{commands as tables, devices, entry_point, graph_layer, names};
use crate::driver::instance::InstanceCommands;
use crate::driver::link::{DeviceLink, InstanceLink, dispatch_key};
use crate::driver::{Instance, REQUIRED_VERSION};
use crate::error::{Check, Fallible};
use crate::ffi::entry::{Next, Outcome, commands, guard};
use crate::ffi::vk::{self, DispatchableHandle, Handle};
use crate::log::{self, Topic};
use crate::{extensions, ffi, table::Table};
use std::ffi::c_char;
use std::sync::{Arc, LazyLock};

static INSTANCES: LazyLock<Table<usize, Instance>> = LazyLock::new(Table::default);
/// Every device, whether or not it uses the layer's extensions.
static LINKS: LazyLock<Table<usize, DeviceLink>> = LazyLock::new(Table::default);

pub unsafe fn find_instance(handle: impl DispatchableHandle) -> Option<Arc<Instance>> {
    INSTANCES.get(dispatch_key(handle))
}

pub unsafe fn instance_of(handle: impl DispatchableHandle) -> Arc<Instance> {
    find_instance(handle).expect("the handle belongs to a live instance")
}

unsafe fn link_of(device: vk::Device) -> Arc<DeviceLink> {
    LINKS.get(dispatch_key(device)).expect("the device is alive")
}

/// The settings that the application gives either of the layers.
unsafe fn settings_in(info: &vk::InstanceCreateInfo) -> Vec<(String, String)> {
    let lists =
        ffi::chain::walk(info.next).filter(|&node| (*node).s_type == vk::StructureType::LAYER_SETTINGS_CREATE_INFO_EXT);
    let lists = lists.map(|node| &*node.cast::<vk::LayerSettingsCreateInfoEXT>());
    let all = lists.flat_map(|list| ffi::slice(list.settings, list.setting_count));
    let read = |setting: &vk::LayerSettingEXT| {
        let name = ffi::text(setting.setting_name).into_owned();
        if setting.type_ != vk::LayerSettingTypeEXT::STRING || setting.value_count != 1 {
            Topic::Common.error(format_args!("the layer setting {name} is ignored; give it one string"));
            return None;
        }
        Some((name, ffi::text(*setting.values.cast()).into_owned()))
    };
    all.filter(|setting| extensions::of_layer(&ffi::text(setting.layer_name)).is_some()).filter_map(read).collect()
}

unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Instance,
) -> vk::Result {
    let create = || -> Fallible {
        log::read_thresholds();
        let link = InstanceLink::take(&*info)?;
        // The layer's own queries need this version, whichever the application is written for.
        let mut application = (*info).application_info.as_ref().copied().unwrap_or_default();
        application.api_version = application.api_version.max(REQUIRED_VERSION);
        let next: vk::PFN_vkCreateInstance = link.resolve(vk::Instance::null(), c"vkCreateInstance")?;
        let raised = vk::InstanceCreateInfo { application_info: &application, ..*info };
        InstanceLink::hiding_spent_links(&raised, || next(&raised, allocator, out)).check("creating the instance")?;
        let handle = *out;
        let mut next = InstanceCommands::load(&|name| (link.get_proc_addr)(handle, name.as_ptr()));
        // A loader older than cooperative matrices finds their queries only as unknown commands.
        if let Some(resolve) = link.get_physical_device_proc_addr {
            let find = |name: &std::ffi::CStr| resolve(handle, name.as_ptr());
            if !next.get_matrix_properties.exists() {
                next.get_matrix_properties = Next::load("vkGetPhysicalDeviceCooperativeMatrixProperties", &find);
            }
            if !next.get_flexible_matrix_properties.exists() {
                let name = "vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV";
                next.get_flexible_matrix_properties = Next::load(name, &find);
            }
        }
        let instance = Instance {
            handle,
            next,
            link,
            settings: settings_in(&*info),
            has_graph_layer: graph_layer::is_enabled,
            capabilities: Table::default(),
        };
        INSTANCES.insert(dispatch_key(handle), instance);
        Topic::Common.info(concat!("Scoria ", env!("CARGO_PKG_VERSION"), " is in the layer chain"));
        Ok(())
    };
    guard(|| create().finish(Topic::Common, "vkCreateInstance"))
}

unsafe fn destroy_instance(instance: &Instance, allocator: *const vk::AllocationCallbacks) {
    INSTANCES.remove(dispatch_key(instance.handle));
    (instance.next.destroy_instance)(instance.handle, allocator);
}

unsafe fn create_device(
    instance: &Arc<Instance>,
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Device,
) -> Fallible<vk::Result> {
    let link = DeviceLink::take(instance.handle, info)?;
    let result = devices::create(instance, physical, link, info, allocator, out)?;
    if result == vk::Result::SUCCESS {
        LINKS.insert(dispatch_key(*out), link);
    }
    Ok(result)
}

unsafe fn destroy_device(link: &DeviceLink, device: vk::Device, allocator: *const vk::AllocationCallbacks) -> Fallible {
    LINKS.remove(dispatch_key(device));
    devices::forget(device);
    link.resolve::<vk::PFN_vkDestroyDevice>(device, c"vkDestroyDevice")?(device, allocator);
    Ok(())
}

commands! {
    fn instance_command(Common, instance_of) {
        PFN_vkDestroyInstance => destroy_instance(allocator),
        PFN_vkCreateDevice => create_device(this, info, allocator, out),
    }
}

commands! {
    /// These belong to an instance extension, so loaders route every device's calls through one entry point.
    fn debug_command(Common, link_of) {
        PFN_vkSetDebugUtilsObjectNameEXT => names::set_name(this, info),
        PFN_vkSetDebugUtilsObjectTagEXT => names::set_tag(this, info),
    }
}

commands! {
    fn device_command(Common, link_of) {
        PFN_vkDestroyDevice => destroy_device(this, allocator),
    }
}

/// Looks a command up by its own name, or by that of the core command that it was promoted to.
fn by_any_name(name: &str, table: impl Fn(&str) -> vk::PFN_vkVoidFunction) -> vk::PFN_vkVoidFunction {
    table(name).or_else(|| table(name.strip_suffix("KHR").or_else(|| name.strip_suffix("EXT"))?))
}

/// Replaces a command of the next layer, but only if it has that command.
fn replace(
    next: vk::PFN_vkVoidFunction,
    name: &str,
    table: impl Fn(&str) -> vk::PFN_vkVoidFunction,
) -> vk::PFN_vkVoidFunction {
    next.and_then(|_| by_any_name(name, table)).or(next)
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
        // A loader that predates a device command asks here whether any layer has it.
        other => instance_command(other).or_else(|| tables::own_physical(other)).or_else(|| {
            let next = (find_instance(instance)?.link.get_proc_addr)(instance, name);
            let replaced = replace(next, other, |name| tables::physical(name).or_else(|| debug_command(name)));
            tables::own_device(other).or(replaced).or_else(|| by_any_name(other, tables::supplied))
        }),
    })
}

pub unsafe extern "system" fn get_physical_device_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    guard(|| {
        let text = ffi::text(name);
        tables::own_physical(&text).or_else(|| {
            let next = find_instance(instance)?.link.get_physical_device_proc_addr?(instance, name);
            replace(next, &text, tables::physical)
        })
    })
}

pub unsafe extern "system" fn get_device_proc_addr(handle: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    guard(|| match &*ffi::text(name) {
        "vkGetDeviceProcAddr" => entry_point!(PFN_vkGetDeviceProcAddr, get_device_proc_addr),
        other => device_command(other).or_else(|| {
            let next = (LINKS.get(dispatch_key(handle))?.get_proc_addr)(handle, name);
            let Some(device) = devices::find(handle) else { return next };
            by_any_name(other, |name| tables::added_to(&device, name)).or_else(|| {
                replace(next, other, |name| tables::replaced_on(&device, name).or_else(|| debug_command(name)))
            })
        }),
    })
}
