//! Descriptor writes, with tensor views turned into their records.

use super::DescriptorDevice;
use super::driver_type;
use crate::error::{Fallible, require};
use crate::ffi::{self, chain, object::Object, vk};
use crate::tensor::{
    image::driver_layout,
    records::{Location, RECORD_BYTES},
};
use std::ffi::c_void;
use std::ptr;
use vk::DescriptorType as Type;

/// A write for the driver that owns all it points to, so it can be made again later.
pub struct Write {
    pub raw: vk::WriteDescriptorSet,
    storage: Vec<Box<dyn Send + Sync>>,
}

fn holds_images(kind: Type) -> bool {
    (Type::SAMPLER..=Type::STORAGE_IMAGE).contains(&kind)
        || matches!(kind, Type::INPUT_ATTACHMENT | Type::SAMPLE_WEIGHT_IMAGE_QCOM | Type::BLOCK_MATCH_IMAGE_QCOM)
}

unsafe fn location_of(device: &DescriptorDevice, view: vk::TensorViewARM) -> Option<Location> {
    view.value().copied().or_else(|_| device.records.null(&device.driver)).ok()
}

unsafe fn record_of(device: &DescriptorDevice, view: vk::TensorViewARM) -> vk::DescriptorBufferInfo {
    let nothing = vk::DescriptorBufferInfo { range: vk::WHOLE_SIZE, ..Default::default() };
    location_of(device, view).map_or(nothing, |record| record.range)
}

/// Descriptors in the application's memory: packed in a write, or `stride` bytes apart in a template's data.
#[derive(Clone, Copy)]
pub struct Source {
    pub first: *const c_void,
    pub stride: Option<usize>,
}

impl Source {
    unsafe fn read<T>(self, count: u32) -> impl Iterator<Item = T> {
        let stride = self.stride.unwrap_or(size_of::<T>());
        (0..count as usize).map(move |index| self.first.byte_add(index * stride).cast::<T>().read_unaligned())
    }
}

impl Write {
    /// `header` gives the place, type and count.
    pub unsafe fn gather(device: &DescriptorDevice, header: &vk::WriteDescriptorSet, source: Source) -> Self {
        let (kind, count) = (header.descriptor_type, header.descriptor_count);
        let raw = vk::WriteDescriptorSet { next: ptr::null(), descriptor_type: driver_type(kind), ..*header };
        let mut this = Self { raw, storage: Vec::new() };
        match kind {
            Type::TENSOR_ARM => {
                this.raw.buffer_info = this.keep(source.read(count).map(|view| record_of(device, view)))
            }
            Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => {
                this.raw.texel_buffer_view = this.keep(source.read(count))
            }
            Type::INLINE_UNIFORM_BLOCK => {
                let data = this.keep::<u8>(Source { stride: None, ..source }.read(count)).cast();
                let block = vk::WriteDescriptorSetInlineUniformBlock { data_size: count, data, ..Default::default() };
                this.raw.next = this.keep([block]).cast();
            }
            Type::ACCELERATION_STRUCTURE_KHR | Type::ACCELERATION_STRUCTURE_NV => {
                // Both extensions' structures have this layout.
                let structures = vk::WriteDescriptorSetAccelerationStructureKHR {
                    s_type: structures_kind(kind),
                    next: ptr::null(),
                    acceleration_structure_count: count,
                    acceleration_structures: this.keep(source.read(count)),
                };
                this.raw.next = this.keep([structures]).cast();
            }
            _ if holds_images(kind) => {
                let translate = |image: vk::DescriptorImageInfo| vk::DescriptorImageInfo {
                    image_layout: driver_layout(image.image_layout),
                    ..image
                };
                this.raw.image_info = this.keep(source.read(count).map(translate));
            }
            _ => this.raw.buffer_info = this.keep(source.read(count)),
        }
        this
    }

    pub unsafe fn copy_of(device: &DescriptorDevice, write: &vk::WriteDescriptorSet) -> Fallible<Self> {
        let kind = write.descriptor_type;
        let first: *const c_void = match kind {
            Type::TENSOR_ARM => chain::find::<vk::WriteDescriptorSetTensorARM>(write.next)
                .filter(|tensors| tensors.tensor_view_count >= write.descriptor_count)
                .map_or(ptr::null(), |tensors| tensors.tensor_views.cast()),
            Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => write.texel_buffer_view.cast(),
            Type::INLINE_UNIFORM_BLOCK => chain::find::<vk::WriteDescriptorSetInlineUniformBlock>(write.next)
                .map_or(ptr::null(), |block| block.data),
            Type::ACCELERATION_STRUCTURE_KHR | Type::ACCELERATION_STRUCTURE_NV => chain::walk(write.next)
                .find(|&node| (*node).s_type == structures_kind(kind))
                .map_or(ptr::null(), |node| {
                    (*node.cast::<vk::WriteDescriptorSetAccelerationStructureKHR>()).acceleration_structures.cast()
                }),
            _ if holds_images(kind) => write.image_info.cast(),
            _ => write.buffer_info.cast(),
        };
        let (binding, count) = (write.dst_binding, write.descriptor_count);
        require!(!first.is_null(), "the write to binding {binding} lacks its {count} descriptors of type {kind:?}");
        Ok(Self::gather(device, write, Source { first, stride: None }))
    }

    fn keep<T: Send + Sync + 'static>(&mut self, items: impl IntoIterator<Item = T>) -> *const T {
        let items: Vec<T> = items.into_iter().collect();
        let first = items.as_ptr();
        self.storage.push(Box::new(items));
        first
    }

    /// Whether this leaves nothing of an `earlier` write.
    pub fn replaces(&self, earlier: &Self) -> bool {
        let place = |write: &Self| (write.raw.dst_binding, write.raw.dst_array_element);
        place(self) == place(earlier) && self.raw.descriptor_count >= earlier.raw.descriptor_count
    }
}

fn structures_kind(kind: Type) -> vk::StructureType {
    match kind {
        Type::ACCELERATION_STRUCTURE_NV => vk::StructureType::WRITE_DESCRIPTOR_SET_ACCELERATION_STRUCTURE_NV,
        _ => vk::StructureType::WRITE_DESCRIPTOR_SET_ACCELERATION_STRUCTURE_KHR,
    }
}

unsafe fn needs_translation(write: &vk::WriteDescriptorSet) -> bool {
    let is_aliasing = |image: &vk::DescriptorImageInfo| driver_layout(image.image_layout) != image.image_layout;
    write.descriptor_type == Type::TENSOR_ARM
        || holds_images(write.descriptor_type)
            && ffi::slice(write.image_info, write.descriptor_count).iter().any(is_aliasing)
}

/// Calls `body` with the writes as the driver must see them.
pub unsafe fn translated(
    device: &DescriptorDevice,
    writes: &[vk::WriteDescriptorSet],
    body: impl FnOnce(&[vk::WriteDescriptorSet]),
) -> Fallible {
    let mut writes = std::borrow::Cow::Borrowed(writes);
    let mut owners = Vec::new();
    for index in 0..writes.len() {
        if needs_translation(&writes[index]) {
            let owner = Write::copy_of(device, &writes[index])?;
            writes.to_mut()[index] = owner.raw;
            owners.push(owner);
        }
    }
    body(&writes);
    Ok(())
}

pub unsafe fn update(
    device: &DescriptorDevice,
    write_count: u32,
    writes: *const vk::WriteDescriptorSet,
    copy_count: u32,
    copies: *const vk::CopyDescriptorSet,
) -> Fallible {
    translated(device, ffi::slice(writes, write_count), |writes| {
        (device.next.update_descriptor_sets)(device.handle, write_count, writes.as_ptr(), copy_count, copies);
    })
}

pub unsafe fn get_descriptor(
    device: &DescriptorDevice,
    info: &vk::DescriptorGetInfoEXT,
    size: usize,
    out: *mut c_void,
) {
    if info.type_ != Type::TENSOR_ARM {
        return (device.next.get_descriptor)(device.handle, info, size, out);
    }
    let view = chain::find::<vk::DescriptorGetTensorInfoARM>(info.next).map(|tensor| tensor.tensor_view);
    let record = location_of(device, view.unwrap_or_default()).map(|view| vk::DescriptorAddressInfoEXT {
        address: view.address,
        range: RECORD_BYTES,
        ..Default::default()
    });
    let data = vk::DescriptorDataEXT { storage_buffer: record.as_ref().map_or(ptr::null(), ptr::from_ref) };
    let info = vk::DescriptorGetInfoEXT { type_: Type::STORAGE_BUFFER, data, ..Default::default() };
    (device.next.get_descriptor)(device.handle, &info, size, out);
}
