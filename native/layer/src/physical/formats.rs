//! What formats can do as tensors, as images that alias tensors, and as optical-flow images.

use super::queues::runs_graphs;
use crate::driver::Instance;
use crate::error::Fallible;
use crate::ffi::chain::{self, Chain, find_mut, kind_of};
use crate::ffi::{self, vk};
use crate::tensor::{image, layout};
use vk::{Format, FormatFeatureFlags as Features, FormatFeatureFlags2 as Features2};

/// A part that images play in optical flow.
struct FlowRole {
    /// `VkDataGraphOpticalFlowImageUsageFlagsARM`.
    usages: u32,
    feature_bit: u32,
    formats: &'static [Format],
    /// The driver must offer one of these.
    needs: Features,
}

const FLOW_ROLES: [FlowRole; 3] = [
    FlowRole {
        usages: 0b0001,
        feature_bit: 56,
        formats: &[
            Format::R8_UNORM,
            Format::R8G8B8_UNORM,
            Format::B8G8R8_UNORM,
            Format::R8G8B8A8_UNORM,
            Format::B8G8R8A8_UNORM,
            Format::B10G11R11_UFLOAT_PACK32,
        ],
        needs: Features::SAMPLED_IMAGE.union(Features::STORAGE_IMAGE),
    },
    FlowRole { usages: 0b0110, feature_bit: 57, formats: &[Format::R16G16_SFLOAT], needs: Features::STORAGE_IMAGE },
    FlowRole { usages: 0b1000, feature_bit: 58, formats: &[Format::R16_UINT], needs: Features::STORAGE_IMAGE },
];

impl FlowRole {
    fn accepts(&self, format: Format, features: Features) -> bool {
        self.formats.contains(&format) && features.intersects(self.needs)
    }
}

fn flow_features(format: Format, features: Features) -> Features2 {
    let bits = FLOW_ROLES.iter().filter(|role| role.accepts(format, features)).map(|role| 1u64 << role.feature_bit);
    unsafe { Features2::from_bits_unchecked(bits.sum()) }
}

pub unsafe fn properties(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    format: Format,
    out: &mut vk::FormatProperties,
) {
    if layout::is_tensor_only(format) {
        *out = vk::FormatProperties::default();
    } else {
        (instance.next.get_format_properties)(physical, format, out);
    }
}

pub unsafe fn properties2(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    format: Format,
    out: *mut vk::FormatProperties2,
) -> Fallible {
    // Drivers index tables by format, so they are asked about no format in place of one that they do not know.
    let known = if layout::is_tensor_only(format) { Format::UNDEFINED } else { format };
    let ours = [kind_of::<vk::TensorFormatPropertiesARM>()];
    chain::hiding(out, &ours, || (instance.next.get_format_properties2)(physical, known, out));
    let capabilities = instance.capabilities(physical)?;
    let vk::FormatProperties { linear_tiling_features: linear, optimal_tiling_features: optimal, .. } =
        (*out).format_properties;

    if let Some(images) = find_mut::<vk::FormatProperties3>((*out).next) {
        if capabilities.tensors && !linear.is_empty() {
            images.linear_tiling_features |= Features2::TENSOR_IMAGE_ALIASING_ARM;
            images.optimal_tiling_features |= Features2::TENSOR_IMAGE_ALIASING_ARM;
        }
        if capabilities.graphs {
            images.linear_tiling_features |= flow_features(format, linear);
            images.optimal_tiling_features |= flow_features(format, optimal);
        }
    }
    if let Some(tensors) = find_mut::<vk::TensorFormatPropertiesARM>((*out).next) {
        let mut features = Features2::empty();
        if capabilities.tensors && layout::element_bytes(format).is_some() {
            features = Features2::TRANSFER_SRC | Features2::TRANSFER_DST | Features2::TENSOR_IMAGE_ALIASING_ARM;
            features.set(Features2::TENSOR_SHADER_ARM, layout::is_computable(format));
            features.set(Features2::TENSOR_DATA_GRAPH_ARM, layout::is_computable(format) && capabilities.graphs);
        }
        (tensors.optimal_tiling_tensor_features, tensors.linear_tiling_tensor_features) = (features, features);
    }
    Ok(())
}

#[expect(clippy::too_many_arguments, reason = "the command's own parameters")]
pub unsafe fn image(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    format: Format,
    kind: vk::ImageType,
    tiling: vk::ImageTiling,
    usage: vk::ImageUsageFlags,
    flags: vk::ImageCreateFlags,
    out: *mut vk::ImageFormatProperties,
) -> vk::Result {
    if layout::is_tensor_only(format) {
        return vk::Result::ERROR_FORMAT_NOT_SUPPORTED;
    }
    let (tiling, usage) = (image::driver_tiling(tiling, usage), image::driver_usage(usage));
    (instance.next.get_image_format_properties)(physical, format, kind, tiling, usage, flags, out)
}

pub unsafe fn image2(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceImageFormatInfo2,
    out: *mut vk::ImageFormatProperties2,
) -> vk::Result {
    let mut chain = Chain::new(info.next);
    let flow_usage = chain.remove::<vk::DataGraphOpticalFlowImageFormatInfoARM>().map_or(0, |flow| flow.usage);
    let unfit = |role: &FlowRole| role.usages & flow_usage != 0 && !role.formats.contains(&info.format);
    if layout::is_tensor_only(info.format) || FLOW_ROLES.iter().any(unfit) {
        (*out).image_format_properties = vk::ImageFormatProperties::default();
        return vk::Result::ERROR_FORMAT_NOT_SUPPORTED;
    }
    let (tiling, usage) = (image::driver_tiling(info.tiling, info.usage), image::driver_usage(info.usage));
    let info = vk::PhysicalDeviceImageFormatInfo2 { next: chain.link(), tiling, usage, ..*info };
    (instance.next.get_image_format_properties2)(physical, &info, out)
}

pub unsafe fn optical_flow(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    family: u32,
    _: *const vk::QueueFamilyDataGraphPropertiesARM,
    info: &vk::DataGraphOpticalFlowImageFormatInfoARM,
    count: &mut u32,
    out: *mut vk::DataGraphOpticalFlowImageFormatPropertiesARM,
) -> Fallible<vk::Result> {
    let roles: Vec<_> = FLOW_ROLES.iter().filter(|role| role.usages & info.usage != 0).collect();
    let mut formats = match roles.first() {
        Some(role) if runs_graphs(instance, physical, family)? => role.formats.to_vec(),
        _ => Vec::new(),
    };
    formats.retain(|&format| {
        let mut found = vk::FormatProperties::default();
        (instance.next.get_format_properties)(physical, format, &mut found);
        roles.iter().all(|role| role.accepts(format, found.optimal_tiling_features | found.linear_tiling_features))
    });
    Ok(ffi::answer(&formats, count, out, |target, format| target.format = *format))
}

pub unsafe fn external_tensor(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceExternalTensorInfoARM,
    out: &mut vk::ExternalTensorPropertiesARM,
) {
    let buffer = vk::PhysicalDeviceExternalBufferInfo {
        usage: crate::driver::buffer::BUFFER_USAGE,
        handle_type: info.handle_type,
        ..Default::default()
    };
    let mut found = vk::ExternalBufferProperties::default();
    (instance.next.get_external_buffer_properties)(physical, &buffer, &mut found);
    out.external_memory_properties = found.external_memory_properties;
}
