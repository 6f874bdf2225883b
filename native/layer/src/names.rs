//! Commands that take a handle of any type, and so may be given one of the layer's own objects.

use crate::device::Device;
use crate::error::Fallible;
use crate::ffi::{object::Object, vk, vk::Handle};
use crate::loader::DeviceLink;
use crate::table::lock;
use std::collections::HashMap;
use std::sync::Mutex;
use vk::ObjectType;

unsafe fn is_ours(device: &Device, kind: ObjectType) -> bool {
    matches!(kind, ObjectType::TENSOR_ARM | ObjectType::TENSOR_VIEW_ARM | ObjectType::DATA_GRAPH_PIPELINE_SESSION_ARM)
        || kind == ObjectType::DEFERRED_OPERATION_KHR && device.supplied.deferred_operations
}

/// The driver's object that stands for a handle in debugging tools, if there is one.
unsafe fn stand_in(device: vk::Device, kind: ObjectType, handle: u64) -> Fallible<Option<(ObjectType, u64)>> {
    if !Device::find(device).is_some_and(|device| is_ours(&device, kind)) {
        return Ok(Some((kind, handle)));
    }
    let buffer = match kind {
        ObjectType::TENSOR_ARM => &vk::TensorARM::from_raw(handle).value()?.buffer,
        ObjectType::DATA_GRAPH_PIPELINE_SESSION_ARM => {
            &vk::DataGraphPipelineSessionARM::from_raw(handle).value()?.transient.buffer
        }
        _ => return Ok(None),
    };
    Ok(Some((ObjectType::BUFFER, buffer.handle.as_raw())))
}

/// Some loaders and layers offer these commands only through the instance.
unsafe fn pass_on<I>(link: &DeviceLink, device: vk::Device, name: &std::ffi::CStr, info: &I) -> vk::Result {
    let next = link.resolve::<unsafe extern "system" fn(vk::Device, *const I) -> vk::Result>(device, name);
    next.map_or(vk::Result::SUCCESS, |next| next(device, info))
}

pub unsafe fn set_name(
    link: &DeviceLink,
    device: vk::Device,
    info: &vk::DebugUtilsObjectNameInfoEXT,
) -> Fallible<vk::Result> {
    Ok(stand_in(device, info.object_type, info.object_handle)?.map_or(
        vk::Result::SUCCESS,
        |(object_type, object_handle)| {
            // Both remove a name, but older Mesa fails on a null one.
            let object_name = if info.object_name.is_null() { c"".as_ptr() } else { info.object_name };
            let info = vk::DebugUtilsObjectNameInfoEXT { object_type, object_handle, object_name, ..*info };
            pass_on(link, device, c"vkSetDebugUtilsObjectNameEXT", &info)
        },
    ))
}

pub unsafe fn set_tag(
    link: &DeviceLink,
    device: vk::Device,
    info: &vk::DebugUtilsObjectTagInfoEXT,
) -> Fallible<vk::Result> {
    Ok(stand_in(device, info.object_type, info.object_handle)?.map_or(
        vk::Result::SUCCESS,
        |(object_type, object_handle)| {
            let info = vk::DebugUtilsObjectTagInfoEXT { object_type, object_handle, ..*info };
            pass_on(link, device, c"vkSetDebugUtilsObjectTagEXT", &info)
        },
    ))
}

/// The private data of the layer's objects, by handle and then by slot.
#[derive(Default)]
pub struct PrivateData(Mutex<HashMap<u64, HashMap<vk::PrivateDataSlot, u64>>>);

impl PrivateData {
    pub fn forget(&self, object: impl Object) {
        lock(&self.0).remove(&object.as_raw());
    }
}

pub unsafe fn set_private_data(
    device: &Device,
    kind: ObjectType,
    handle: u64,
    slot: vk::PrivateDataSlot,
    data: u64,
) -> vk::Result {
    if !is_ours(device, kind) {
        return (device.next.set_private_data)(device.handle, kind, handle, slot, data);
    }
    lock(&device.objects.private_data.0).entry(handle).or_default().insert(slot, data);
    vk::Result::SUCCESS
}

pub unsafe fn get_private_data(
    device: &Device,
    kind: ObjectType,
    handle: u64,
    slot: vk::PrivateDataSlot,
    out: &mut u64,
) {
    if !is_ours(device, kind) {
        return (device.next.get_private_data)(device.handle, kind, handle, slot, out);
    }
    *out = lock(&device.objects.private_data.0).get(&handle).and_then(|slots| slots.get(&slot)).copied().unwrap_or(0);
}

pub unsafe fn destroy_slot(device: &Device, slot: vk::PrivateDataSlot, allocator: *const vk::AllocationCallbacks) {
    for slots in lock(&device.objects.private_data.0).values_mut() {
        slots.remove(&slot);
    }
    (device.next.destroy_private_data_slot)(device.handle, slot, allocator);
}
