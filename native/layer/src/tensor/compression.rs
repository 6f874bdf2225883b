//! NVIDIA's driver compresses even linear images, and buffers on the same memory bypass that, so a tensor would see
//! other bytes than its image. The two agree in memory that is allocated for capture and replay, whatever its type,
//! and in memory that the host can map. For memory that is exported or imported, only the second holds.

use super::TensorDevice;
use crate::ffi::{chain, vk, vk::Handle};
use vk::MemoryPropertyFlags as Memory;

fn mappable_types(device: &TensorDevice) -> u32 {
    let types = device.capabilities.memory.memory_types.iter().enumerate();
    types.filter(|(_, kind)| kind.property_flags.contains(Memory::HOST_VISIBLE)).map(|(index, _)| 1 << index).sum()
}

/// Whether to allocate for capture and replay. A dedicated allocation has only one resource, and so needs nothing.
pub unsafe fn needs_replayable(device: &TensorDevice, info: &vk::MemoryAllocateInfo) -> bool {
    let dedicated = chain::find::<vk::MemoryDedicatedAllocateInfo>(info.next);
    device.capabilities.aliases_in_replayable_memory()
        && mappable_types(device).unbounded_shr(info.memory_type_index) & 1 == 0
        && dedicated.is_none_or(|dedicated| dedicated.image.is_null() && dedicated.buffer.is_null())
}

/// The only memory types for an image, if it is linear and external. `info` is the driver's.
pub unsafe fn external_types(device: &TensorDevice, info: &vk::ImageCreateInfo) -> Option<u32> {
    let external = chain::find::<vk::ExternalMemoryImageCreateInfo>(info.next);
    let is_exposed = device.capabilities.aliases_in_replayable_memory()
        && info.tiling == vk::ImageTiling::LINEAR
        && external.is_some_and(|external| !external.handle_types.is_empty());
    is_exposed.then(|| mappable_types(device))
}

pub fn restrict(requirements: &mut vk::MemoryRequirements, types: Option<u32>) {
    if let Some(bits) = types.map(|types| types & requirements.memory_type_bits).filter(|&bits| bits != 0) {
        requirements.memory_type_bits = bits;
    }
}

pub unsafe fn requirements(device: &TensorDevice, image: vk::Image, out: &mut vk::MemoryRequirements) {
    (device.next.get_image_memory_requirements)(device.handle, image, out);
    restrict(out, device.external_types.get(image).as_deref().copied());
}

pub unsafe fn requirements2(
    device: &TensorDevice,
    info: &vk::ImageMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    (device.next.get_image_memory_requirements2)(device.handle, info, out);
    restrict(&mut out.memory_requirements, device.external_types.get(info.image).as_deref().copied());
}
