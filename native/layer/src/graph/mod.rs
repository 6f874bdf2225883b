//! `VK_ARM_data_graph`. A pipeline is a plan with its kernels and weights; a session is the plan's scratch memory.

pub mod batch;
mod capture;
mod create;
pub mod deferred;
pub mod dispatch;
mod identifier;
mod profile;
mod program;
pub mod properties;
mod request;
pub mod session;
mod tuning;

use crate::cache::Key;
use crate::descriptor::layout::PipelineLayout;
use crate::device::extends;
use crate::ffi::vk;
use crate::{table::Table, weights::WeightDevice};
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

extends! {
    GraphDevice(WeightDevice) {
        pipelines: Table<vk::Pipeline, Pipeline>,
        deferred: Table<vk::DeferredOperationKHR, deferred::Deferred>,
        /// The messages about tuning tables that have been given, since every pipeline would give them again.
        tuning_faults: Mutex<HashSet<String>>,
        /// Why the last graph pipeline could not be created. It has no handle to ask.
        last_failure: Mutex<String>,
    }
}

pub struct Pipeline {
    program: program::Program,
    plan_json: Vec<u8>,
    layout: Arc<PipelineLayout>,
    /// The descriptor sets that its resources are in.
    sets: Vec<u32>,
    identifier: Key,
    /// Whether an application's cache holds it, without which the identifier is of no use.
    is_in_cache: bool,
    log: String,
    profile: Option<profile::Profile>,
    captures: Vec<capture::Capture>,
}

impl GraphDevice {
    /// Forgets the weights and kernels whose last user has gone.
    fn forget_unused(&self) {
        self.forget_unused_weights();
        self.forget_unused_kernels();
    }
}

pub unsafe fn destroy(device: &GraphDevice, handle: vk::Pipeline, allocator: *const vk::AllocationCallbacks) {
    if device.pipelines.remove(handle).is_none() {
        return (device.next.destroy_pipeline)(device.handle, handle, allocator);
    }
    device.running.collect();
    device.forget_unused();
}
