//! Command buffers: what each has bound, and what its submission will need.

pub mod bind;
pub mod copy;
pub mod render_pass;
pub mod running;
pub mod state;
pub mod submit;
pub mod sync;

use crate::descriptor::DescriptorDevice;
use crate::device::extends;
use crate::error::{Error, Fallible};
use crate::ffi::{self, chain::Chain, vk};
use crate::table::{Table, lock};
use std::collections::HashSet;
use std::sync::{Arc, Mutex, atomic::AtomicU64};

extends! {
    CommandDevice(DescriptorDevice) {
        pools: Table<vk::CommandPool, CommandPool>,
        recordings: Table<vk::CommandBuffer, Mutex<Recording>>,
        pub running: running::Running,
        submissions: AtomicU64,
    }
}

/// A recorded graph dispatch, which has work to do on the host around each submission.
pub trait Dispatch: Send + Sync {
    unsafe fn before_submit(&self, device: &CommandDevice, queue: vk::Queue, family: u32) -> Fallible;
    /// Whether it needs `after_submit`.
    fn is_observed(&self) -> bool;
    fn after_submit(&self, device: &CommandDevice, submission: u64);
}

pub struct CommandPool {
    family: u32,
    buffers: Mutex<HashSet<vk::CommandBuffer>>,
}

#[derive(Default)]
pub struct Recording {
    pub family: u32,
    pub state: state::State,
    /// The graph dispatches in it, and in the secondary buffers that it executes.
    pub dispatches: Vec<Arc<dyn Dispatch>>,
    /// `vkCmd…` commands return nothing, so `vkEndCommandBuffer` reports the first failure among them.
    failure: Option<vk::Result>,
}

pub fn record(
    device: &CommandDevice,
    commands: vk::CommandBuffer,
    body: impl FnOnce(&mut Recording) -> Fallible,
) -> Fallible {
    let recording = device.recordings.get(commands).ok_or_else(|| Error::invalid("unknown command buffer"))?;
    let mut recording = lock(&recording);
    let earlier = recording.failure;
    // This stays if `body` panics.
    recording.failure = earlier.or(Some(vk::Result::ERROR_UNKNOWN));
    let result = body(&mut recording);
    recording.failure = earlier.or(result.as_ref().err().map(|error| error.code));
    result
}

pub unsafe fn create_pool(
    device: &CommandDevice,
    info: &vk::CommandPoolCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::CommandPool,
) -> vk::Result {
    let mut chain = Chain::new(info.next);
    chain.remove::<vk::DataGraphProcessingEngineCreateInfoARM>();
    let info = vk::CommandPoolCreateInfo { next: chain.link(), ..*info };
    let result = (device.next.create_command_pool)(device.handle, &info, allocator, out);
    if result == vk::Result::SUCCESS {
        device.pools.insert(*out, CommandPool { family: info.queue_family_index, buffers: Mutex::default() });
    }
    result
}

pub unsafe fn destroy_pool(device: &CommandDevice, handle: vk::CommandPool, allocator: *const vk::AllocationCallbacks) {
    let buffers = device.pools.remove(handle).map(|pool| std::mem::take(&mut *lock(&pool.buffers)));
    // What the recordings own must outlast the commands that name it.
    let _recordings: Vec<_> = buffers.into_iter().flatten().map(|buffer| device.recordings.remove(buffer)).collect();
    (device.next.destroy_command_pool)(device.handle, handle, allocator);
}

pub unsafe fn allocate(
    device: &CommandDevice,
    info: &vk::CommandBufferAllocateInfo,
    out: *mut vk::CommandBuffer,
) -> vk::Result {
    let result = (device.next.allocate_command_buffers)(device.handle, info, out);
    if let Some(pool) = device.pools.get(info.command_pool).filter(|_| result == vk::Result::SUCCESS) {
        for &buffer in ffi::slice(out, info.command_buffer_count) {
            lock(&pool.buffers).insert(buffer);
            device.recordings.insert(buffer, Mutex::new(Recording { family: pool.family, ..Default::default() }));
        }
    }
    result
}

pub unsafe fn free(device: &CommandDevice, handle: vk::CommandPool, count: u32, buffers: *const vk::CommandBuffer) {
    let pool = device.pools.get(handle);
    let forget = |buffer: &vk::CommandBuffer| {
        lock(&pool.as_ref()?.buffers).remove(buffer);
        device.recordings.remove(*buffer)
    };
    let _recordings: Vec<_> = ffi::slice(buffers, count).iter().map(forget).collect();
    (device.next.free_command_buffers)(device.handle, handle, count, buffers);
}

pub unsafe fn begin(
    device: &CommandDevice,
    commands: vk::CommandBuffer,
    info: *const vk::CommandBufferBeginInfo,
) -> vk::Result {
    let result = (device.next.begin_command_buffer)(commands, info);
    if let Some(recording) = device.recordings.get(commands) {
        let mut recording = lock(&recording);
        *recording = Recording { family: recording.family, ..Default::default() };
    }
    result
}

pub unsafe fn end(device: &CommandDevice, commands: vk::CommandBuffer) -> vk::Result {
    let result = (device.next.end_command_buffer)(commands);
    let Some(recording) = device.recordings.get(commands) else { return result };
    let mut recording = lock(&recording);
    recording.state = Default::default();
    recording.failure.unwrap_or(result)
}

pub unsafe fn execute(
    device: &CommandDevice,
    commands: vk::CommandBuffer,
    count: u32,
    secondaries: *const vk::CommandBuffer,
) -> Fallible {
    (device.next.cmd_execute_commands)(commands, count, secondaries);
    let dispatches: Vec<_> = ffi::slice(secondaries, count)
        .iter()
        .filter_map(|&secondary| device.recordings.get(secondary))
        .flat_map(|secondary| lock(&secondary).dispatches.clone())
        .collect();
    record(device, commands, |recording| {
        // Executing secondary buffers leaves the driver's bindings undefined.
        recording.state.forget_compute();
        recording.dispatches.extend(dispatches);
        Ok(())
    })
}
