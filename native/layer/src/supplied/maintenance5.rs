//! `VK_KHR_maintenance5`'s commands and 64-bit flags. Its inline shader modules are in `shader.rs`.

use crate::device::Device;
use crate::driver::owned::Creates;
use crate::error::Fallible;
use crate::ffi::{chain::Chain, vk};

pub unsafe fn bind_index_buffer(
    device: &Device,
    commands: vk::CommandBuffer,
    buffer: vk::Buffer,
    offset: u64,
    _size: u64,
    kind: vk::IndexType,
) {
    (device.next.cmd_bind_index_buffer)(commands, buffer, offset, kind);
}

pub fn rendering_granularity(_: &Device, _: *const vk::RenderingAreaInfo, out: &mut vk::Extent2D) {
    *out = vk::Extent2D { width: 1, height: 1 };
}

pub unsafe fn image_layout(
    device: &Device,
    image: vk::Image,
    subresource: &vk::ImageSubresource2,
    out: &mut vk::SubresourceLayout2,
) {
    (device.next.get_image_subresource_layout)(
        device.handle,
        image,
        &subresource.image_subresource,
        &mut out.subresource_layout,
    );
}

pub unsafe fn device_image_layout(
    device: &Device,
    info: &vk::DeviceImageSubresourceInfo,
    out: &mut vk::SubresourceLayout2,
) -> Fallible {
    let image = crate::tensor::image::with_driver_info(&*info.create_info, |info| info.create(&device.driver))?;
    image_layout(device, image.handle, &*info.subresource, out);
    Ok(())
}

/// Moves 64-bit pipeline flags from the chain into `flags`.
pub unsafe fn narrow_pipeline_flags(chain: &mut Chain, flags: &mut vk::PipelineCreateFlags) {
    if let Some(wide) = chain.remove::<vk::PipelineCreateFlags2CreateInfo>() {
        *flags = vk::PipelineCreateFlags::from_bits_truncate(wide.flags.bits() as u32);
    }
}

unsafe fn with_narrow_usage<R>(info: &vk::BufferCreateInfo, body: impl FnOnce(&vk::BufferCreateInfo) -> R) -> R {
    let mut chain = Chain::new(info.next);
    let wide = chain.remove::<vk::BufferUsageFlags2CreateInfo>();
    let usage = wide.map_or(info.usage, |wide| vk::BufferUsageFlags::from_bits_truncate(wide.usage.bits() as u32));
    body(&vk::BufferCreateInfo { next: chain.link(), usage, ..*info })
}

pub unsafe fn create_buffer(
    device: &Device,
    info: &vk::BufferCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Buffer,
) -> vk::Result {
    with_narrow_usage(info, |info| (device.next.create_buffer)(device.handle, info, allocator, out))
}

pub unsafe fn buffer_requirements(
    device: &Device,
    info: &vk::DeviceBufferMemoryRequirements,
    out: *mut vk::MemoryRequirements2,
) {
    with_narrow_usage(&*info.create_info, |create_info| {
        let info = vk::DeviceBufferMemoryRequirements { create_info, ..*info };
        (device.next.get_device_buffer_memory_requirements)(device.handle, &info, out);
    });
}

/// A view's usage can only narrow its buffer's, so it is safe to leave out.
pub unsafe fn create_buffer_view(
    device: &Device,
    info: &vk::BufferViewCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::BufferView,
) -> vk::Result {
    let mut chain = Chain::new(info.next);
    chain.remove::<vk::BufferUsageFlags2CreateInfo>();
    (device.next.create_buffer_view)(
        device.handle,
        &vk::BufferViewCreateInfo { next: chain.link(), ..*info },
        allocator,
        out,
    )
}
