//! `vkSetPrivateData` for the layer's own objects, which the driver does not know.

use super::Device;
use crate::ffi::{object::Object, vk};
use crate::table::lock;
use std::collections::HashMap;
use std::sync::Mutex;
use vk::ObjectType;

pub fn is_ours(device: &Device, kind: ObjectType) -> bool {
    matches!(kind, ObjectType::TENSOR_ARM | ObjectType::TENSOR_VIEW_ARM | ObjectType::DATA_GRAPH_PIPELINE_SESSION_ARM)
        || kind == ObjectType::DEFERRED_OPERATION_KHR && device.supplied.deferred_operations
}

/// The private data of the layer's objects, by handle and then by slot.
#[derive(Default)]
pub struct PrivateData(Mutex<HashMap<u64, HashMap<vk::PrivateDataSlot, u64>>>);

impl PrivateData {
    pub fn forget(&self, object: impl Object) {
        lock(&self.0).remove(&object.as_raw());
    }
}

pub unsafe fn set(device: &Device, kind: ObjectType, handle: u64, slot: vk::PrivateDataSlot, data: u64) -> vk::Result {
    if !is_ours(device, kind) {
        return (device.next.set_private_data)(device.handle, kind, handle, slot, data);
    }
    lock(&device.private_data.0).entry(handle).or_default().insert(slot, data);
    vk::Result::SUCCESS
}

pub unsafe fn get(device: &Device, kind: ObjectType, handle: u64, slot: vk::PrivateDataSlot, out: &mut u64) {
    if !is_ours(device, kind) {
        return (device.next.get_private_data)(device.handle, kind, handle, slot, out);
    }
    *out = lock(&device.private_data.0).get(&handle).and_then(|slots| slots.get(&slot)).copied().unwrap_or(0);
}

pub unsafe fn destroy_slot(device: &Device, slot: vk::PrivateDataSlot, allocator: *const vk::AllocationCallbacks) {
    for slots in lock(&device.private_data.0).values_mut() {
        slots.remove(&slot);
    }
    (device.next.destroy_private_data_slot)(device.handle, slot, allocator);
}
