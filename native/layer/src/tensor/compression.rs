//! NVIDIA's driver compresses even linear images that shaders write, unless the host can map their memory. A tensor on
//! such an image would read the compressed bytes, so these images are offered mappable memory alone.

use super::TensorDevice;
use crate::ffi::vk;
use vk::ImageUsageFlags as Usage;

const NVIDIA: u32 = 0x10de;

/// The memory types in which the driver keeps this image's bytes as they are. `info` is the driver's.
pub fn plain_types(device: &TensorDevice, info: &vk::ImageCreateInfo) -> Option<u32> {
    let capabilities = &device.driver.capabilities;
    let is_written = info.usage.intersects(Usage::STORAGE | Usage::COLOR_ATTACHMENT);
    (capabilities.properties.vendor_id == NVIDIA && info.tiling == vk::ImageTiling::LINEAR && is_written).then(|| {
        let types = capabilities.memory.memory_types.iter().enumerate();
        let mappable = types.filter(|(_, kind)| kind.property_flags.contains(vk::MemoryPropertyFlags::HOST_VISIBLE));
        mappable.map(|(index, _)| 1 << index).sum()
    })
}

pub fn restrict(requirements: &mut vk::MemoryRequirements, types: Option<u32>) {
    if let Some(bits) = types.map(|types| types & requirements.memory_type_bits).filter(|&bits| bits != 0) {
        requirements.memory_type_bits = bits;
    }
}

pub unsafe fn requirements(device: &TensorDevice, image: vk::Image, out: &mut vk::MemoryRequirements) {
    (device.next.get_image_memory_requirements)(device.handle, image, out);
    restrict(out, device.plain_types.get(image).as_deref().copied());
}

pub unsafe fn requirements2(
    device: &TensorDevice,
    info: &vk::ImageMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    (device.next.get_image_memory_requirements2)(device.handle, info, out);
    restrict(&mut out.memory_requirements, device.plain_types.get(info.image).as_deref().copied());
}
