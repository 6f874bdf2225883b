//! `VK_KHR_deferred_host_operations`. Nothing is ever deferred, so every operation is always complete.

use crate::device::Device;
use crate::error::Fallible;
use crate::ffi::{object::Object, vk};

impl Object for vk::DeferredOperationKHR {
    type Value = vk::Result;
}

pub unsafe fn create(
    _: &Device,
    allocator: *const vk::AllocationCallbacks,
    out: &mut vk::DeferredOperationKHR,
) -> Fallible {
    *out = Object::create(vk::Result::SUCCESS, allocator)?;
    Ok(())
}

pub unsafe fn destroy(device: &Device, handle: vk::DeferredOperationKHR, allocator: *const vk::AllocationCallbacks) {
    device.private_data.forget(handle);
    handle.destroy(allocator);
}

pub fn concurrency(_: &Device, _: vk::DeferredOperationKHR) -> u32 {
    0
}

pub unsafe fn result(_: &Device, handle: vk::DeferredOperationKHR) -> Fallible<vk::Result> {
    handle.value().copied()
}
