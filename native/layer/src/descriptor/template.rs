//! Update templates. A driver cannot read tensor views from a template's data, so such updates become plain writes.

use super::DescriptorDevice;
use super::write::{Source, Write};
use super::{driver_point, driver_type};
use crate::ffi::{self, vk};
use std::ffi::c_void;

pub struct Template {
    entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    /// For push descriptors.
    pub point: vk::PipelineBindPoint,
    pub has_tensors: bool,
}

impl Template {
    pub unsafe fn expand(
        &self,
        device: &DescriptorDevice,
        dst_set: vk::DescriptorSet,
        data: *const c_void,
    ) -> Vec<Write> {
        let write = |entry: &vk::DescriptorUpdateTemplateEntry| {
            let header = vk::WriteDescriptorSet {
                dst_set,
                dst_binding: entry.dst_binding,
                dst_array_element: entry.dst_array_element,
                descriptor_count: entry.descriptor_count,
                descriptor_type: entry.descriptor_type,
                ..Default::default()
            };
            Write::gather(device, &header, Source { first: data.byte_add(entry.offset), stride: Some(entry.stride) })
        };
        self.entries.iter().filter(|entry| entry.descriptor_count > 0).map(write).collect()
    }
}

pub unsafe fn create(
    device: &DescriptorDevice,
    info: &vk::DescriptorUpdateTemplateCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::DescriptorUpdateTemplate,
) -> vk::Result {
    let entries = ffi::slice(info.descriptor_update_entries, info.descriptor_update_entry_count).to_vec();
    let mut renamed = entries.clone();
    renamed.iter_mut().for_each(|entry| entry.descriptor_type = driver_type(entry.descriptor_type));
    let actual = vk::DescriptorUpdateTemplateCreateInfo {
        descriptor_update_entries: renamed.as_ptr(),
        pipeline_bind_point: driver_point(info.pipeline_bind_point),
        ..*info
    };
    let result = (device.next.create_descriptor_update_template)(device.handle, &actual, allocator, out);
    if result == vk::Result::SUCCESS {
        let has_tensors = renamed != entries;
        device.templates.insert(*out, Template { entries, point: info.pipeline_bind_point, has_tensors });
    }
    result
}

pub unsafe fn destroy(
    device: &DescriptorDevice,
    handle: vk::DescriptorUpdateTemplate,
    allocator: *const vk::AllocationCallbacks,
) {
    device.templates.remove(handle);
    (device.next.destroy_descriptor_update_template)(device.handle, handle, allocator);
}

pub unsafe fn update(
    device: &DescriptorDevice,
    set: vk::DescriptorSet,
    handle: vk::DescriptorUpdateTemplate,
    data: *const c_void,
) {
    let Some(template) = device.templates.get(handle).filter(|template| template.has_tensors) else {
        return (device.next.update_descriptor_set_with_template)(device.handle, set, handle, data);
    };
    let owners = template.expand(device, set, data);
    let writes: Vec<_> = owners.iter().map(|write| write.raw).collect();
    (device.next.update_descriptor_sets)(device.handle, writes.len() as u32, writes.as_ptr(), 0, std::ptr::null());
}
