//! Debugging commands, which take a handle of any type, and so may be given one of the layer's own objects.

use super::devices;
use crate::device::private_data::is_ours;
use crate::driver::link::DeviceLink;
use crate::error::Fallible;
use crate::ffi::{object::Object, vk, vk::Handle};
use vk::ObjectType;

/// The driver's object that stands for a handle in debugging tools, if there is one.
unsafe fn stand_in(device: vk::Device, kind: ObjectType, handle: u64) -> Fallible<Option<(ObjectType, u64)>> {
    if !devices::find(device).is_some_and(|device| is_ours(&device, kind)) {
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
