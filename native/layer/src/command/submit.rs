//! Queue submission: each graph's weights are made ready ahead of its first dispatch.

use super::CommandDevice;
use super::sync::driver_stages;
use crate::error::Fallible;
use crate::ffi::{self, chain::Chain, object::Object, vk};
use crate::table::lock;
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

/// Keeps alive what the driver's versions of a submission's structures point to.
#[derive(Default)]
struct Storage {
    chains: Vec<Chain>,
    buffers: Vec<Vec<vk::Buffer>>,
    semaphores: Vec<Vec<vk::SemaphoreSubmitInfo>>,
}

impl Storage {
    /// The chain, with a frame's tensors listed among its buffers.
    unsafe fn chain(&mut self, next: *const c_void) -> *const c_void {
        let mut chain = Chain::new(next);
        let Some(list) = chain.remove::<vk::FrameBoundaryTensorsARM>() else { return next };
        if let Some(frame) = chain.edit::<vk::FrameBoundaryEXT>() {
            let mut buffers = ffi::slice(frame.buffers, frame.buffer_count).to_vec();
            let tensors = ffi::slice(list.tensors, list.tensor_count).iter().filter_map(|tensor| tensor.value().ok());
            buffers.extend(tensors.map(|tensor| tensor.buffer.handle));
            (frame.buffer_count, frame.buffers) = (buffers.len() as u32, buffers.as_ptr());
            self.buffers.push(buffers);
        }
        let next = chain.link();
        self.chains.push(chain);
        next
    }

    unsafe fn semaphores(
        &mut self,
        infos: *const vk::SemaphoreSubmitInfo,
        count: u32,
    ) -> *const vk::SemaphoreSubmitInfo {
        let translate = |info: &vk::SemaphoreSubmitInfo| vk::SemaphoreSubmitInfo {
            stage_mask: driver_stages(info.stage_mask),
            ..*info
        };
        let infos: Vec<_> = ffi::slice(infos, count).iter().map(translate).collect();
        let first = infos.as_ptr();
        self.semaphores.push(infos);
        first
    }
}

/// Surrounds the driver's submission of `buffers` with what their graph dispatches need.
unsafe fn submit_with(
    device: &CommandDevice,
    queue: vk::Queue,
    buffers: impl Iterator<Item = vk::CommandBuffer>,
    submit: impl FnOnce() -> vk::Result,
) -> Fallible<vk::Result> {
    device.running.collect();
    let mut observed = Vec::new();
    for recording in buffers.filter_map(|buffer| device.recordings.get(buffer)) {
        let recording = lock(&recording);
        for dispatch in &recording.dispatches {
            dispatch.before_submit(device, queue, recording.family)?;
            observed.extend(dispatch.is_observed().then(|| dispatch.clone()));
        }
    }
    let result = submit();
    if result == vk::Result::SUCCESS && !observed.is_empty() {
        let submission = device.submissions.fetch_add(1, Relaxed);
        observed.iter().for_each(|dispatch| dispatch.after_submit(device, submission));
    }
    Ok(result)
}

pub unsafe fn submit(
    device: &CommandDevice,
    queue: vk::Queue,
    count: u32,
    batches: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> Fallible<vk::Result> {
    let mut storage = Storage::default();
    let batches: Vec<_> = ffi::slice(batches, count)
        .iter()
        .map(|batch| vk::SubmitInfo { next: storage.chain(batch.next), ..*batch })
        .collect();
    let buffers = batches.iter().flat_map(|batch| ffi::slice(batch.command_buffers, batch.command_buffer_count));
    submit_with(device, queue, buffers.copied(), || (device.next.queue_submit)(queue, count, batches.as_ptr(), fence))
}

pub unsafe fn submit2(
    device: &CommandDevice,
    queue: vk::Queue,
    count: u32,
    batches: *const vk::SubmitInfo2,
    fence: vk::Fence,
) -> Fallible<vk::Result> {
    let mut storage = Storage::default();
    let translate = |batch: &vk::SubmitInfo2| vk::SubmitInfo2 {
        next: storage.chain(batch.next),
        wait_semaphore_infos: storage.semaphores(batch.wait_semaphore_infos, batch.wait_semaphore_info_count),
        signal_semaphore_infos: storage.semaphores(batch.signal_semaphore_infos, batch.signal_semaphore_info_count),
        ..*batch
    };
    let batches: Vec<_> = ffi::slice(batches, count).iter().map(translate).collect();
    let infos =
        batches.iter().flat_map(|batch| ffi::slice(batch.command_buffer_infos, batch.command_buffer_info_count));
    let buffers = infos.map(|info| info.command_buffer);
    submit_with(device, queue, buffers, || (device.next.queue_submit2)(queue, count, batches.as_ptr(), fence))
}

pub unsafe fn present(device: &CommandDevice, queue: vk::Queue, info: &vk::PresentInfoKHR) -> vk::Result {
    let mut storage = Storage::default();
    (device.next.queue_present)(queue, &vk::PresentInfoKHR { next: storage.chain(info.next), ..*info })
}

pub unsafe fn bind_sparse(
    device: &CommandDevice,
    queue: vk::Queue,
    count: u32,
    batches: *const vk::BindSparseInfo,
    fence: vk::Fence,
) -> vk::Result {
    let mut storage = Storage::default();
    let batches: Vec<_> = ffi::slice(batches, count)
        .iter()
        .map(|batch| vk::BindSparseInfo { next: storage.chain(batch.next), ..*batch })
        .collect();
    (device.next.queue_bind_sparse)(queue, count, batches.as_ptr(), fence)
}
