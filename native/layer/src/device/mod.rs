//! A logical device that uses the layer, and all that the layer remembers about its objects.

pub mod buffer;
mod enable;
mod next;
pub mod owned;
mod profile;

use crate::cache::application::ApplicationCache;
use crate::command::{CommandPool, Recording};
use crate::descriptor::{layout::PipelineLayout, layout::SetLayout, template::Template};
use crate::error::{Error, Fallible};
use crate::ffi::vk::{self, DispatchableHandle};
use crate::graph::{Pipeline, capture::Snapshot, setup::Setup};
use crate::loader::{DeviceLink, Instance, dispatch_key};
use crate::log::Topic;
use crate::physical::{Capabilities, extensions::Requested};
use crate::tensor::{aliasing::Aliases, copy::CopyKernel, records::Records};
use crate::{ffi, names::PrivateData, settings::Settings, table::Table};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, LazyLock, Mutex, Weak};

/// The device as the driver knows it. Whatever owns a driver's object keeps this, to destroy the object with.
pub struct Driver {
    pub handle: vk::Device,
    pub next: next::DeviceCommands,
    pub capabilities: Arc<Capabilities>,
    pub set_loader_data: Option<vk::PFN_vkSetDeviceLoaderData>,
    /// The queue families that have queues.
    pub families: Vec<u32>,
}

#[derive(Default)]
pub struct Objects {
    pub records: Records,
    pub aliases: Aliases,
    /// For the images that the driver would compress in other memory types.
    pub plain_types: Table<vk::Image, u32>,
    pub copy_kernel: CopyKernel,
    pub set_layouts: Table<vk::DescriptorSetLayout, SetLayout>,
    pub pipeline_layouts: Table<vk::PipelineLayout, PipelineLayout>,
    pub templates: Table<vk::DescriptorUpdateTemplate, Template>,
    pub graph_modules: Table<vk::ShaderModule, [u32]>,
    pub pipelines: Table<vk::Pipeline, Pipeline>,
    pub caches: Table<vk::PipelineCache, ApplicationCache>,
    pub pools: Table<vk::CommandPool, CommandPool>,
    pub recordings: Table<vk::CommandBuffer, Mutex<Recording>>,
    pub private_data: PrivateData,
    /// Submitted, and not yet seen to have finished.
    pub running_setups: Mutex<Vec<Weak<Setup>>>,
    pub running_snapshots: Mutex<Vec<Arc<Snapshot>>>,
    pub submissions: AtomicU64,
    /// Why the last graph pipeline could not be created. It has no handle to ask.
    pub last_failure: Mutex<String>,
}

pub struct Device {
    pub driver: Arc<Driver>,
    pub instance: Arc<Instance>,
    pub physical: vk::PhysicalDevice,
    pub requested: Requested,
    pub supplied: Requested,
    pub replays_addresses: bool,
    pub settings: Settings,
    /// The compiler's `DeviceProfile`.
    pub profile: serde_json::Value,
    pub objects: Objects,
}

impl std::ops::Deref for Device {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        &self.driver
    }
}

static DEVICES: LazyLock<Table<usize, Device>> = LazyLock::new(Table::default);

impl Device {
    pub unsafe fn find(handle: impl DispatchableHandle) -> Option<Arc<Self>> {
        DEVICES.get(dispatch_key(handle))
    }

    pub unsafe fn of(handle: impl DispatchableHandle) -> Arc<Self> {
        Self::find(handle).expect("the handle belongs to a live device that enables the extension")
    }
}

pub unsafe fn create(
    instance: &Arc<Instance>,
    physical: vk::PhysicalDevice,
    link: DeviceLink,
    requested: Requested,
    info: &vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Device,
) -> Fallible<vk::Result> {
    let capabilities = instance.capabilities(physical)?;
    let supplied = requested.supplied(&capabilities);
    if !requested.machine_learning() && supplied == Requested::default() {
        return Ok((link.create_device)(physical, info, allocator, out));
    }
    if !capabilities.tensors {
        let message = format!("{} lacks Vulkan 1.3, which the layer needs", capabilities.properties.device_name);
        return Err(Error::new(vk::Result::ERROR_EXTENSION_NOT_PRESENT, message));
    }
    let mut request = enable::DriverRequest::new(info, &capabilities, requested)?;
    let result = (link.create_device)(physical, &request.info(), allocator, out);
    if result != vk::Result::SUCCESS {
        return Ok(result);
    }

    let handle = *out;
    let queues = ffi::slice(info.queue_create_infos, info.queue_create_info_count);
    let mut families: Vec<_> = queues.iter().map(|queue| queue.queue_family_index).collect();
    families.sort_unstable();
    families.dedup();
    let profile = profile::describe(instance, physical, &capabilities, requested);
    Topic::Common.info(format_args!("device: {profile}"));
    let next = next::DeviceCommands::load(&|name| (link.get_proc_addr)(handle, name.as_ptr()));
    let device = Device {
        replays_addresses: enable::replays_addresses(info, &capabilities),
        driver: Arc::new(Driver { handle, next, capabilities, set_loader_data: link.set_loader_data, families }),
        instance: instance.clone(),
        physical,
        requested,
        supplied,
        settings: Settings::from_environment(),
        profile,
        objects: Objects::default(),
    };
    DEVICES.insert(dispatch_key(handle), device);
    Ok(result)
}

/// Destroys the layer's own objects, ahead of the device.
pub unsafe fn forget(handle: vk::Device) {
    if let Some(device) = DEVICES.remove(dispatch_key(handle)) {
        crate::graph::capture::save_finished(&device);
    }
}
