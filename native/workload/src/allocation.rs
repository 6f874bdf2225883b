//! Makes the tensors, buffers, images and samplers of a plan's resources.

use crate::device::Device;
use crate::error::{Check, Fallible, require};
use crate::objects::{Memory, Objects, Place};
use crate::plan::{BUFFER, Resource, Sampler, TENSOR};
use crate::tensor::Description;
use scoria_common::vk::{self, Handle};

const TENSOR_TRANSFERS: vk::TensorUsageFlagsARM =
    vk::TensorUsageFlagsARM::TRANSFER_SRC.union(vk::TensorUsageFlagsARM::TRANSFER_DST);
const BUFFER_TRANSFERS: vk::BufferUsageFlags =
    vk::BufferUsageFlags::TRANSFER_SRC.union(vk::BufferUsageFlags::TRANSFER_DST);

/// Objects of other kinds may round their size up further than the one that an aliased allocation is made for.
const ALIAS_ROUNDING: u64 = 4096;

/// What is bound to a resource.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Bound {
    /// A `VkTensorARM`, `VkBuffer` or `VkImage`.
    pub handle: u64,
    pub memory: Memory,
    pub view: vk::ImageView,
    pub sampler: vk::Sampler,
    pub has_layout: bool,
    pub layout: vk::ImageLayout,
    pub range: vk::ImageSubresourceRange,
}

/// A tensor or a buffer.
#[derive(Clone, Copy)]
pub enum Linear {
    Tensor(vk::TensorARM),
    Buffer(vk::Buffer),
}

impl Linear {
    pub fn from_raw(kind: u32, handle: u64) -> Self {
        if kind == TENSOR { Self::Tensor(Handle::from_raw(handle)) } else { Self::Buffer(Handle::from_raw(handle)) }
    }

    pub fn as_raw(self) -> u64 {
        match self {
            Self::Tensor(tensor) => tensor.as_raw(),
            Self::Buffer(buffer) => buffer.as_raw(),
        }
    }

    pub unsafe fn needs(self, device: &Device) -> vk::MemoryRequirements {
        let mut needs = vk::MemoryRequirements2::default();
        match self {
            Self::Tensor(tensor) => {
                let info = vk::TensorMemoryRequirementsInfoARM { tensor, ..Default::default() };
                (device.vk.get_tensor_requirements)(device.handle, &info, &mut needs);
            }
            Self::Buffer(buffer) => {
                (device.vk.get_buffer_requirements)(device.handle, buffer, &mut needs.memory_requirements);
            }
        }
        needs.memory_requirements
    }

    pub unsafe fn bind(self, device: &Device, Memory { handle: memory, offset, .. }: Memory) -> Fallible {
        let result = match self {
            Self::Tensor(tensor) => {
                let info = vk::BindTensorMemoryInfoARM { tensor, memory, memory_offset: offset, ..Default::default() };
                (device.vk.bind_tensor_memory)(device.handle, 1, &info)
            }
            Self::Buffer(buffer) => (device.vk.bind_buffer_memory)(device.handle, buffer, memory, offset),
        };
        result.check("binding memory")
    }
}

/// What a piece of memory needs in order to hold each of the objects.
pub unsafe fn joint_needs(device: &Device, objects: &[Linear]) -> vk::MemoryRequirements {
    let none = vk::MemoryRequirements { size: 0, alignment: 1, memory_type_bits: !0 };
    objects.iter().map(|object| object.needs(device)).fold(none, |all, each| vk::MemoryRequirements {
        size: all.size.max(each.size),
        alignment: all.alignment.max(each.alignment),
        memory_type_bits: all.memory_type_bits & each.memory_type_bits,
    })
}

impl Objects {
    /// Makes the resource with memory of its own. It can also be copied to and from.
    pub unsafe fn allocation(&mut self, resource: &Resource, place: Place) -> Fallible<Bound> {
        if let Some(problem) = &resource.problem {
            return Err(problem.clone());
        }
        let made = if matches!(resource.kind, TENSOR | BUFFER) {
            self.linear_allocation(resource, place)
        } else {
            self.image(resource, vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST)
        };
        made.map_err(|error| format!("{}: {error}", resource.name))
    }

    unsafe fn linear_allocation(&mut self, resource: &Resource, place: Place) -> Fallible<Bound> {
        let object = self.linear(resource, true)?;
        let mut needs = object.needs(&self.device);
        if resource.is_aliased {
            needs.size = needs.size.next_multiple_of(ALIAS_ROUNDING);
        }
        let memory = self.allocate(needs, place)?;
        object.bind(&self.device, memory)?;
        Ok(Bound { handle: object.as_raw(), memory, ..Default::default() })
    }

    /// The object has no memory yet.
    pub unsafe fn linear(&mut self, resource: &Resource, allows_copies: bool) -> Fallible<Linear> {
        if resource.kind == TENSOR {
            let transfers = if allows_copies { TENSOR_TRANSFERS.bits() } else { 0 };
            return self.tensor(&Description::of(resource, transfers)).map(Linear::Tensor);
        }
        self.buffer(resource.byte_size, vk::BufferUsageFlags::from_bits_truncate(resource.usage)).map(Linear::Buffer)
    }

    /// The buffer allows copies, and has no memory yet.
    pub unsafe fn buffer(&mut self, size: u64, usage: vk::BufferUsageFlags) -> Fallible<vk::Buffer> {
        let info = vk::BufferCreateInfo { size, usage: usage | BUFFER_TRANSFERS, ..Default::default() };
        self.create((*self.device.vk.create_buffer, *self.device.vk.destroy_buffer), &info, "creating a buffer")
    }

    /// An image in device memory, with a view. Its layout is undefined.
    pub unsafe fn image(&mut self, resource: &Resource, more_usage: vk::ImageUsageFlags) -> Fallible<Bound> {
        let device = self.device.clone();
        let (format, extent, range) = (resource.format(), resource.extent(), resource.range());
        let end = |base: u32, count| base.saturating_add(if count == u32::MAX { 1 } else { count });
        let info = vk::ImageCreateInfo {
            image_type: if extent.depth > 1 { vk::ImageType::_3D } else { vk::ImageType::_2D },
            format,
            extent,
            mip_levels: end(range.base_mip_level, range.level_count),
            array_layers: end(range.base_array_layer, range.layer_count),
            samples: vk::SampleCountFlags::_1,
            tiling: vk::ImageTiling::OPTIMAL,
            usage: vk::ImageUsageFlags::from_bits_truncate(resource.usage) | more_usage,
            ..Default::default()
        };
        check_image(&device, &info)?;
        let image = self.create((*device.vk.create_image, *device.vk.destroy_image), &info, "creating an image")?;
        let mut needs = Default::default();
        (device.vk.get_image_requirements)(device.handle, image, &mut needs);
        let memory = self.allocate(needs, Place::Device)?;
        (device.vk.bind_image_memory)(device.handle, image, memory.handle, 0).check("binding memory")?;

        let view_type = match (extent.depth, info.array_layers - range.base_array_layer) {
            (2.., _) => vk::ImageViewType::_3D,
            (_, 2..) => vk::ImageViewType::_2D_ARRAY,
            _ => vk::ImageViewType::_2D,
        };
        let info = vk::ImageViewCreateInfo { image, view_type, format, subresource_range: range, ..Default::default() };
        let view =
            self.create((*device.vk.create_image_view, *device.vk.destroy_image_view), &info, "creating a view")?;
        Ok(Bound { handle: image.as_raw(), memory, view, has_layout: true, range, ..Default::default() })
    }

    pub unsafe fn sampler(&mut self, sampler: &Sampler) -> Fallible<vk::Sampler> {
        let info = vk::SamplerCreateInfo {
            mag_filter: vk::Filter::from_raw(sampler.mag_filter),
            min_filter: vk::Filter::from_raw(sampler.min_filter),
            mipmap_mode: vk::SamplerMipmapMode::from_raw(sampler.mipmap_mode),
            address_mode_u: vk::SamplerAddressMode::from_raw(sampler.address_mode_u),
            address_mode_v: vk::SamplerAddressMode::from_raw(sampler.address_mode_v),
            address_mode_w: vk::SamplerAddressMode::from_raw(sampler.address_mode_w),
            border_color: vk::BorderColor::from_raw(sampler.border_color),
            max_lod: vk::LOD_CLAMP_NONE,
            ..Default::default()
        };
        self.create((*self.device.vk.create_sampler, *self.device.vk.destroy_sampler), &info, "creating a sampler")
    }
}

unsafe fn check_image(device: &Device, info: &vk::ImageCreateInfo) -> Fallible {
    let &vk::ImageCreateInfo { format, image_type, tiling, usage, flags, extent, .. } = info;
    let mut most = vk::ImageFormatProperties::default();
    let query = *device.instance.get_image_format_properties;
    let result = query(device.physical, format, image_type, tiling, usage, flags, &mut most);
    require!(result == vk::Result::SUCCESS, "the device has no images of {format:?} for {usage:?}");
    let vk::Extent3D { width, height, depth } = most.max_extent;
    require!(
        extent.width <= width && extent.height <= height && extent.depth <= depth,
        "the device's images are at most {width}x{height}x{depth}"
    );
    let levels = most.max_mip_levels.min(1 + extent.width.max(extent.height).max(extent.depth).ilog2());
    require!(
        (1..=levels).contains(&info.mip_levels) && (1..=most.max_array_layers).contains(&info.array_layers),
        "the image can have 1 to {levels} mip levels, and 1 to {} layers",
        most.max_array_layers
    );
    Ok(())
}
