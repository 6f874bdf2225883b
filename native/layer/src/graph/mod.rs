//! `VK_ARM_data_graph`. A pipeline is a plan with its kernels and weights; a session is the plan's scratch memory.

pub mod capture;
pub mod create;
pub mod dispatch;
pub mod kernels;
mod profile;
pub mod properties;
mod request;
pub mod session;
pub mod setup;

use crate::cache::Key;
use crate::compiler::{Compiled, plan::Plan, plan::Regions};
use crate::descriptor::layout::PipelineLayout;
use crate::device::{Device, buffer::Buffer};
use crate::ffi::vk;
use std::sync::Arc;

pub struct Pipeline {
    setup: Option<Arc<setup::Setup>>,
    plan: Arc<Plan>,
    compiled: Compiled,
    kernels: kernels::Kernels,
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

pub unsafe fn destroy(device: &Device, handle: vk::Pipeline, allocator: *const vk::AllocationCallbacks) {
    match device.objects.pipelines.remove(handle) {
        Some(_) => capture::save_finished(device),
        None => (device.next.destroy_pipeline)(device.handle, handle, allocator),
    }
}
