//! Images, as the driver must see them: one that may alias a tensor is linear, and optical flow's usage is implicit.

use super::{TensorDevice, compression};
use crate::error::{Check, Error, Fallible};
use crate::ffi::{self, chain::Chain, vk};
use vk::ImageUsageFlags as Usage;

pub fn driver_tiling(tiling: vk::ImageTiling, usage: Usage) -> vk::ImageTiling {
    let is_aliased = tiling == vk::ImageTiling::OPTIMAL && usage.contains(Usage::TENSOR_ALIASING_ARM);
    if is_aliased { vk::ImageTiling::LINEAR } else { tiling }
}

pub fn driver_usage(mut usage: Usage) -> Usage {
    if usage == Usage::TENSOR_ALIASING_ARM {
        return Usage::TRANSFER_SRC;
    }
    usage.remove(Usage::TENSOR_ALIASING_ARM);
    usage
}

pub fn driver_layout(layout: vk::ImageLayout) -> vk::ImageLayout {
    if layout == vk::ImageLayout::TENSOR_ALIASING_ARM { vk::ImageLayout::GENERAL } else { layout }
}

pub unsafe fn with_driver_info<R>(info: &vk::ImageCreateInfo, body: impl FnOnce(&vk::ImageCreateInfo) -> R) -> R {
    let mut chain = Chain::new(info.next);
    chain.remove::<vk::DataGraphOpticalFlowImageFormatInfoARM>();
    let (tiling, usage) = (driver_tiling(info.tiling, info.usage), driver_usage(info.usage));
    body(&vk::ImageCreateInfo { next: chain.link(), tiling, usage, ..*info })
}

unsafe fn check_linear(device: &TensorDevice, info: &vk::ImageCreateInfo) -> Fallible {
    let &vk::ImageCreateInfo { format, image_type, tiling, usage, flags, .. } = info;
    let mut limits = vk::ImageFormatProperties::default();
    let query = &device.instance.next.get_image_format_properties;
    let result = query(device.physical, format, image_type, tiling, usage, flags, &mut limits);
    if result == vk::Result::ERROR_FORMAT_NOT_SUPPORTED
        || result == vk::Result::SUCCESS
            && (info.mip_levels > limits.max_mip_levels || info.array_layers > limits.max_array_layers)
    {
        return Err(Error::failed(format!(
            "an image can alias a tensor only if the driver can make it linear, which it cannot for type {image_type:?}, \
             format {format:?}, usage {usage:?}, {} levels and {} layers",
            info.mip_levels, info.array_layers
        )));
    }
    result.check("checking an image's format")
}

pub unsafe fn create(
    device: &TensorDevice,
    info: &vk::ImageCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Image,
) -> Fallible<vk::Result> {
    with_driver_info(info, |actual| {
        if actual.tiling != info.tiling {
            check_linear(device, actual)?;
        }
        let result = (device.next.create_image)(device.handle, actual, allocator, out);
        if result == vk::Result::SUCCESS && actual.tiling == vk::ImageTiling::LINEAR && actual.usage != info.usage {
            device.aliases.add_image(*out, info.extent);
        }
        if let Some(types) = compression::external_types(device, actual).filter(|_| result == vk::Result::SUCCESS) {
            device.external_types.insert(*out, types);
        }
        Ok(result)
    })
}

pub unsafe fn destroy(device: &TensorDevice, image: vk::Image, allocator: *const vk::AllocationCallbacks) {
    device.aliases.remove_image(image);
    device.external_types.remove(image);
    (device.next.destroy_image)(device.handle, image, allocator);
}

pub unsafe fn create_view(
    device: &TensorDevice,
    info: &vk::ImageViewCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::ImageView,
) -> vk::Result {
    let mut chain = Chain::new(info.next);
    if ffi::chain::find::<vk::ImageViewUsageCreateInfo>(info.next)
        .is_some_and(|view| driver_usage(view.usage) != view.usage)
        && let Some(view) = chain.edit::<vk::ImageViewUsageCreateInfo>()
    {
        view.usage = driver_usage(view.usage);
    }
    (device.next.create_image_view)(
        device.handle,
        &vk::ImageViewCreateInfo { next: chain.link(), ..*info },
        allocator,
        out,
    )
}

pub unsafe fn bind(device: &TensorDevice, image: vk::Image, memory: vk::DeviceMemory, offset: u64) -> Fallible {
    (device.next.bind_image_memory)(device.handle, image, memory, offset).check("binding an image")?;
    device.aliases.bind_image(device, image, memory, offset)
}

pub unsafe fn bind2(device: &TensorDevice, count: u32, infos: *const vk::BindImageMemoryInfo) -> Fallible {
    (device.next.bind_image_memory2)(device.handle, count, infos).check("binding images")?;
    let aliases = &device.aliases;
    ffi::slice(infos, count)
        .iter()
        .try_for_each(|info| aliases.bind_image(device, info.image, info.memory, info.memory_offset))
}

pub unsafe fn requirements(
    device: &TensorDevice,
    info: &vk::DeviceImageMemoryRequirements,
    out: *mut vk::MemoryRequirements2,
) {
    with_driver_info(&*info.create_info, |create_info| {
        let info = vk::DeviceImageMemoryRequirements { create_info, ..*info };
        (device.next.get_device_image_memory_requirements)(device.handle, &info, out);
        compression::restrict(&mut (*out).memory_requirements, compression::external_types(device, create_info));
    });
}

pub unsafe fn subresource_layout(
    device: &TensorDevice,
    info: &vk::DeviceImageSubresourceInfo,
    out: *mut vk::SubresourceLayout2,
) {
    with_driver_info(&*info.create_info, |create_info| {
        let info = vk::DeviceImageSubresourceInfo { create_info, ..*info };
        (device.next.get_device_image_subresource_layout)(device.handle, &info, out);
    });
}
