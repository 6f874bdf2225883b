//! `VK_KHR_deferred_host_operations`, for a driver that lacks it. Only graph pipelines are ever deferred then, and
//! `graph/deferred.rs` keeps their state, so these operations are mere handles.

use crate::device::Device;
use crate::error::Fallible;
use crate::ffi::{object::Object, vk};

impl Object for vk::DeferredOperationKHR {
    /// An object needs an address of its own.
    type Value = u8;
}

pub unsafe fn create(
    _: &Device,
    allocator: *const vk::AllocationCallbacks,
    out: &mut vk::DeferredOperationKHR,
) -> Fallible {
    *out = Object::create(0, allocator)?;
    Ok(())
}

pub unsafe fn destroy(device: &Device, handle: vk::DeferredOperationKHR, allocator: *const vk::AllocationCallbacks) {
    device.private_data.forget(handle);
    handle.destroy(allocator);
}
