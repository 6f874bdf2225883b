//! `VK_ARM_data_graph`. A pipeline is a plan with its kernels and weights; a session is the plan's scratch memory.

mod capture;
pub mod create;
pub mod dispatch;
mod profile;
pub mod properties;
mod request;
pub mod session;
mod setup;

use crate::cache::Key;
use crate::command::CommandDevice;
use crate::compiler::{Compiled, plan::Plan, plan::Regions};
use crate::descriptor::layout::PipelineLayout;
use crate::device::extends;
use crate::driver::buffer::Buffer;
use crate::ffi::vk;
use crate::kernels::Kernels;
use crate::table::Table;
use std::sync::{Arc, Mutex};

extends! {
    GraphDevice(CommandDevice) {
        pipelines: Table<vk::Pipeline, Pipeline>,
        /// Why the last graph pipeline could not be created. It has no handle to ask.
        last_failure: Mutex<String>,
    }
}

pub struct Pipeline {
    setup: Option<Arc<setup::Setup>>,
    plan: Arc<Plan>,
    compiled: Compiled,
    kernels: Kernels,
    weights: Option<Buffer>,
    layout: Arc<PipelineLayout>,
    /// The descriptor sets that its resources are in.
    sets: Vec<u32>,
    identifier: Key,
    /// Whether an application's cache holds it, without which the identifier is of no use.
    is_in_cache: bool,
    log: String,
    profile: Option<profile::Profile>,
    capture: Option<capture::Capture>,
}

impl Pipeline {
    /// The application's handle is the first kernel's, so that commands for any object work on it.
    fn handle(&self) -> vk::Pipeline {
        self.kernels.pipelines[0].handle
    }

    fn addresses(&self) -> Regions {
        Regions { weights: self.weights.as_ref().map_or(0, |weights| weights.address), ..Regions::default() }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.setup.iter().for_each(|setup| unsafe { setup.wait() });
    }
}

pub unsafe fn destroy(device: &GraphDevice, handle: vk::Pipeline, allocator: *const vk::AllocationCallbacks) {
    match device.pipelines.remove(handle) {
        Some(_) => device.running.collect(),
        None => (device.next.destroy_pipeline)(device.handle, handle, allocator),
    }
}
