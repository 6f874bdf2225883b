//! Submitted work that leaves the host something to do once it has finished. The layer has no thread to wait for it,
//! so it looks whenever the application submits or waits.

use super::CommandDevice;
use crate::ffi::vk;
use crate::table::lock;
use std::sync::{Arc, Mutex};

pub trait Work: Send + Sync {
    /// Does the host's part if the device has done its own, and returns whether nothing is left to wait for.
    unsafe fn finish(&self) -> bool;
}

#[derive(Default)]
pub struct Running(Mutex<Vec<Arc<dyn Work>>>);

impl Running {
    pub fn add(&self, work: Arc<dyn Work>) {
        lock(&self.0).push(work);
    }

    pub unsafe fn collect(&self) {
        lock(&self.0).retain(|work| !work.finish());
    }
}

unsafe fn then_collect(device: &CommandDevice, result: vk::Result) -> vk::Result {
    device.running.collect();
    result
}

pub unsafe fn wait_for_fences(
    device: &CommandDevice,
    count: u32,
    fences: *const vk::Fence,
    all: u32,
    timeout: u64,
) -> vk::Result {
    then_collect(device, (device.next.wait_for_fences)(device.handle, count, fences, all, timeout))
}

pub unsafe fn fence_status(device: &CommandDevice, fence: vk::Fence) -> vk::Result {
    then_collect(device, (device.next.get_fence_status)(device.handle, fence))
}

pub unsafe fn wait_for_semaphores(
    device: &CommandDevice,
    info: *const vk::SemaphoreWaitInfo,
    timeout: u64,
) -> vk::Result {
    then_collect(device, (device.next.wait_semaphores)(device.handle, info, timeout))
}

pub unsafe fn semaphore_value(device: &CommandDevice, semaphore: vk::Semaphore, out: *mut u64) -> vk::Result {
    then_collect(device, (device.next.get_semaphore_counter_value)(device.handle, semaphore, out))
}

pub unsafe fn wait_for_queue(device: &CommandDevice, queue: vk::Queue) -> vk::Result {
    then_collect(device, (device.next.queue_wait_idle)(queue))
}

pub unsafe fn wait_for_device(device: &CommandDevice) -> vk::Result {
    then_collect(device, (device.next.device_wait_idle)(device.handle))
}
