//! The driver, or the next layer: its commands, its capabilities and the objects that the layer makes with it.

pub mod barrier;
pub mod buffer;
mod capabilities;
pub mod instance;
pub mod link;
mod next;
pub mod owned;

pub use capabilities::{Capabilities, REQUIRED_VERSION};
pub use instance::Instance;
pub use next::DeviceCommands;

use crate::ffi::vk;
use std::sync::Arc;

/// The device as the driver knows it. Whatever owns a driver's object keeps this, to destroy the object with.
pub struct Driver {
    pub handle: vk::Device,
    pub next: DeviceCommands,
    pub capabilities: Arc<Capabilities>,
    pub set_loader_data: Option<vk::PFN_vkSetDeviceLoaderData>,
    /// The queue families that have queues.
    pub families: Vec<u32>,
}
