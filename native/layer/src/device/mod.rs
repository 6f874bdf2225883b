//! A logical device that uses the layer. Each feature wraps it with state of its own, as `extends!` describes.

mod enable;
pub mod private_data;
mod profile;

use crate::driver::{DeviceCommands, Driver, Instance, link::DeviceLink};
use crate::error::{Error, Fallible};
use crate::extensions::Requested;
use crate::ffi::{self, vk};
use crate::{log::Topic, settings::Settings};
use private_data::PrivateData;
use std::sync::Arc;

/// Defines a feature's view of a device: its state, over the view of the features beneath it. A handler asks for the
/// lowest view that it needs, and so can reach no feature above its own. The state is dropped before what it wraps.
macro_rules! extends {
    ($(#[$doc:meta])* $name:ident($base:ty) { $($(#[$note:meta])* $visibility:vis $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        pub struct $name {
            $($(#[$note])* $visibility $field: $type,)*
            base: $base,
        }

        impl $name {
            pub fn over(base: $base) -> Self {
                Self { $($field: Default::default(),)* base }
            }
        }

        impl std::ops::Deref for $name {
            type Target = $base;

            fn deref(&self) -> &$base {
                &self.base
            }
        }
    };
}
pub(crate) use extends;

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
    pub private_data: PrivateData,
}

impl std::ops::Deref for Device {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        &self.driver
    }
}

/// Creates the driver's device. There is no `Device` if that fails, or if the application needs nothing of the layer.
pub unsafe fn create(
    instance: &Arc<Instance>,
    physical: vk::PhysicalDevice,
    link: DeviceLink,
    info: &vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Device,
) -> Fallible<(vk::Result, Option<Device>)> {
    let requested = Requested::by(info);
    let capabilities = instance.capabilities(physical)?;
    let supplied = requested.supplied(&capabilities);
    if !requested.machine_learning() && supplied == Requested::default() {
        return Ok(((link.create_device)(physical, info, allocator, out), None));
    }
    if !capabilities.tensors {
        let message = format!("{} lacks Vulkan 1.3, which the layer needs", capabilities.properties.device_name);
        return Err(Error::new(vk::Result::ERROR_EXTENSION_NOT_PRESENT, message));
    }
    let mut request = enable::DriverRequest::new(info, &capabilities, requested)?;
    let result = (link.create_device)(physical, &request.info(), allocator, out);
    if result != vk::Result::SUCCESS {
        return Ok((result, None));
    }

    let handle = *out;
    let queues = ffi::slice(info.queue_create_infos, info.queue_create_info_count);
    let mut families: Vec<_> = queues.iter().map(|queue| queue.queue_family_index).collect();
    families.sort_unstable();
    families.dedup();
    let profile = profile::describe(instance, physical, &capabilities, requested);
    Topic::Common.info(format_args!("device: {profile}"));
    let next = DeviceCommands::load(&|name| (link.get_proc_addr)(handle, name.as_ptr()));
    let device = Device {
        replays_addresses: enable::replays_addresses(info, &capabilities),
        driver: Arc::new(Driver { handle, next, capabilities, set_loader_data: link.set_loader_data, families }),
        instance: instance.clone(),
        physical,
        requested,
        supplied,
        settings: Settings::new(&instance.settings),
        profile,
        private_data: PrivateData::default(),
    };
    Ok((result, Some(device)))
}
