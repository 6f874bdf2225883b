//! `vkCreateDataGraphPipelinesARM`: a list of pipelines, created at once or by a deferred operation.

use super::{GraphDevice, create::create_one, deferred};
use crate::error::Error;
use crate::ffi::{self, entry::guard, vk, vk::Handle};
use crate::{log::Topic, table::lock};
use std::sync::Mutex;
use vk::PipelineCreateFlags2 as Flags;

/// The pipelines of one call, which any number of threads may work on.
pub struct Batch {
    cache: vk::PipelineCache,
    infos: *const vk::DataGraphPipelineCreateInfoARM,
    out: *mut vk::Pipeline,
    count: usize,
    progress: Mutex<Progress>,
}

// The application keeps what these point to until the work is complete, and each thread writes only its own pipeline.
unsafe impl Send for Batch {}
unsafe impl Sync for Batch {}

struct Progress {
    started: usize,
    running: usize,
    result: vk::Result,
}

impl Batch {
    pub fn unfinished(&self) -> usize {
        let progress = lock(&self.progress);
        self.count - progress.started + progress.running
    }

    /// `None` until all the work is done.
    pub fn result(&self) -> Option<vk::Result> {
        (self.unfinished() == 0).then(|| lock(&self.progress).result)
    }

    fn take(&self) -> Option<usize> {
        let mut progress = lock(&self.progress);
        let index = (progress.started < self.count).then_some(progress.started)?;
        (progress.started, progress.running) = (index + 1, progress.running + 1);
        Some(index)
    }

    /// Creates pipelines until none is left to start. There is no result while other threads are still at work.
    pub unsafe fn work(&self, device: &GraphDevice) -> Option<vk::Result> {
        while let Some(index) = self.take() {
            let info = &*self.infos.add(index);
            let code = guard(|| {
                let created = create_one(device, self.cache, info).map(|handle| self.out.add(index).write(handle));
                created.map_or_else(|error| report(device, error), |()| vk::Result::SUCCESS)
            });
            let mut progress = lock(&self.progress);
            progress.running -= 1;
            if code != vk::Result::SUCCESS {
                // An error outranks a miss.
                if progress.result.as_raw() >= 0 {
                    progress.result = code;
                }
                if info.flags.contains(Flags::EARLY_RETURN_ON_FAILURE) {
                    progress.started = self.count;
                }
            }
        }
        self.result()
    }
}

fn report(device: &GraphDevice, Error { code, message }: Error) -> vk::Result {
    match code {
        vk::Result::PIPELINE_COMPILE_REQUIRED => Topic::Graph.info(&message),
        _ => Topic::Graph.error(format_args!("vkCreateDataGraphPipelinesARM: {message}")),
    }
    *lock(&device.last_failure) = message;
    device.forget_unused();
    code
}

pub unsafe fn create(
    device: &GraphDevice,
    operation: vk::DeferredOperationKHR,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::DataGraphPipelineCreateInfoARM,
    _: *const vk::AllocationCallbacks,
    out: *mut vk::Pipeline,
) -> vk::Result {
    ffi::slice_mut(out, count).fill(Handle::null());
    let progress = Mutex::new(Progress { started: 0, running: 0, result: vk::Result::SUCCESS });
    let batch = Batch { cache, infos, out, count: ffi::slice(infos, count).len(), progress };
    match operation.is_null() {
        true => batch.work(device).expect("no other thread knows of the batch"),
        false => deferred::defer(device, operation, batch),
    }
}
