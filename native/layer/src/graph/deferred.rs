//! Deferred creation. The call only notes its arguments, and the threads that join the operation create the pipelines,
//! one each at a time. The operation is usually the driver's, which knows nothing of this and takes it for complete.

use super::{GraphDevice, batch::Batch};
use crate::ffi::vk;
use crate::supplied;
use std::sync::Arc;
use vk::DeferredOperationKHR as Operation;

pub struct Deferred {
    batch: Batch,
    /// What the driver said of the operation at the time. It says something else once it has deferred work of its own.
    drivers_result: vk::Result,
}

unsafe fn drivers_result(device: &GraphDevice, operation: Operation) -> vk::Result {
    match device.supplied.deferred_operations {
        true => vk::Result::SUCCESS,
        false => (device.next.get_deferred_operation_result)(device.handle, operation),
    }
}

pub unsafe fn defer(device: &GraphDevice, operation: Operation, batch: Batch) -> vk::Result {
    device.deferred.insert(operation, Deferred { batch, drivers_result: drivers_result(device, operation) });
    vk::Result::OPERATION_DEFERRED_KHR
}

/// The layer's work, unless the operation has none or has since been used for a command of the driver's.
unsafe fn find(device: &GraphDevice, operation: Operation) -> Option<Arc<Deferred>> {
    let deferred = device.deferred.get(operation)?;
    if deferred.batch.result().is_some() && drivers_result(device, operation) != deferred.drivers_result {
        device.deferred.remove(operation);
        return None;
    }
    Some(deferred)
}

pub unsafe fn join(device: &GraphDevice, operation: Operation) -> vk::Result {
    match find(device, operation) {
        Some(deferred) => deferred.batch.work(device).map_or(vk::Result::THREAD_DONE_KHR, |_| vk::Result::SUCCESS),
        None if device.supplied.deferred_operations => vk::Result::SUCCESS,
        None => (device.next.deferred_operation_join)(device.handle, operation),
    }
}

pub unsafe fn result(device: &GraphDevice, operation: Operation) -> vk::Result {
    match find(device, operation) {
        Some(deferred) => deferred.batch.result().unwrap_or(vk::Result::NOT_READY),
        None => drivers_result(device, operation),
    }
}

pub unsafe fn concurrency(device: &GraphDevice, operation: Operation) -> u32 {
    match find(device, operation) {
        Some(deferred) => deferred.batch.unfinished() as u32,
        None if device.supplied.deferred_operations => 0,
        None => (device.next.get_deferred_operation_max_concurrency)(device.handle, operation),
    }
}

pub unsafe fn destroy(device: &GraphDevice, operation: Operation, allocator: *const vk::AllocationCallbacks) {
    device.deferred.remove(operation);
    match device.supplied.deferred_operations {
        true => supplied::deferred::destroy(device, operation, allocator),
        false => (device.next.destroy_deferred_operation)(device.handle, operation, allocator),
    }
}
