//! The devices that use the layer, each with every feature composed over it.

use crate::cache::application::CacheDevice;
use crate::command::CommandDevice;
use crate::descriptor::DescriptorDevice;
use crate::driver::Instance;
use crate::driver::link::{DeviceLink, dispatch_key};
use crate::error::Fallible;
use crate::ffi::vk::{self, DispatchableHandle};
use crate::graph::GraphDevice;
use crate::kernels::KernelDevice;
use crate::shader::ShaderDevice;
use crate::tensor::TensorDevice;
use crate::weights::WeightDevice;
use crate::{device, table::Table};
use std::sync::{Arc, LazyLock};

static DEVICES: LazyLock<Table<usize, GraphDevice>> = LazyLock::new(Table::default);

pub unsafe fn find(handle: impl DispatchableHandle) -> Option<Arc<GraphDevice>> {
    DEVICES.get(dispatch_key(handle))
}

pub unsafe fn device_of(handle: impl DispatchableHandle) -> Arc<GraphDevice> {
    find(handle).expect("the handle belongs to a live device that enables the extension")
}

pub unsafe fn create(
    instance: &Arc<Instance>,
    physical: vk::PhysicalDevice,
    link: DeviceLink,
    info: &vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Device,
) -> Fallible<vk::Result> {
    let (result, device) = device::create(instance, physical, link, info, allocator, out)?;
    if let Some(device) = device {
        let device = ShaderDevice::over(TensorDevice::over(KernelDevice::over(CacheDevice::over(device))));
        let device = WeightDevice::over(CommandDevice::over(DescriptorDevice::over(device)));
        DEVICES.insert(dispatch_key(*out), GraphDevice::over(device));
    }
    Ok(result)
}

/// Destroys the layer's own objects, ahead of the device.
pub unsafe fn forget(handle: vk::Device) {
    if let Some(device) = DEVICES.remove(dispatch_key(handle)) {
        device.running.collect();
    }
}
