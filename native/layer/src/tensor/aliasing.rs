//! Tensors that share memory with images. Such an image is linear underneath, and its rows may be padded. Whichever
//! of the two is bound last, a tensor of the image's shape at the image's offset takes on the image's pitches.

use super::TensorDevice;
use super::layout::{ALIGNMENT, Layout};
use super::{Placement, Tensor};
use crate::driver::buffer;
use crate::driver::owned::Creates;
use crate::error::Fallible;
use crate::ffi::vk;
use crate::log::Topic;
use crate::table::lock;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy)]
struct BoundImage {
    handle: vk::Image,
    extent: vk::Extent3D,
    /// Of the first subresource, with its offset counted from the start of the memory.
    layout: vk::SubresourceLayout,
}

/// What one allocation holds.
#[derive(Default)]
struct Residents {
    images: Vec<BoundImage>,
    /// By the address of the `Tensor`, each with its offset.
    tensors: HashMap<usize, (Arc<Tensor>, u64)>,
}

#[derive(Default)]
struct Tables {
    /// The images made for aliasing, each with its memory once it has some.
    images: HashMap<vk::Image, (vk::Extent3D, Option<vk::DeviceMemory>)>,
    residents: HashMap<vk::DeviceMemory, Residents>,
}

#[derive(Default)]
pub struct Aliases(Mutex<Tables>);

impl BoundImage {
    /// `packed` with this image's pitches, if its shape is `[1…, depth, height, width, channels]`. A single channel
    /// may be left out.
    fn pitch(&self, packed: &Layout) -> Option<Layout> {
        let vk::Extent3D { width, height, depth } = self.extent;
        let rank = packed.extents.len();
        let extent = |axis: Option<usize>| axis.map_or(1, |axis| packed.extents[axis]);
        let columns = [2, 1].into_iter().filter_map(|inner| rank.checked_sub(inner)).find(|&columns| {
            [extent(Some(columns)), extent(columns.checked_sub(1)), extent(columns.checked_sub(2))]
                == [width, height, depth].map(u64::from)
                && packed.extents[..columns.saturating_sub(2)].iter().all(|&extent| extent == 1)
        })?;
        let mut layout = packed.clone();
        for axis in (0..columns).rev() {
            let inner_bytes = layout.strides[axis + 1] * layout.extents[axis + 1];
            let pitch = if axis + 1 == columns { self.layout.row_pitch } else { self.layout.depth_pitch };
            layout.strides[axis] = if layout.extents[axis] > 1 { pitch } else { inner_bytes };
            if layout.strides[axis] < inner_bytes {
                return None;
            }
        }
        Some(layout)
    }

    unsafe fn lend_pitch(
        &self,
        device: &TensorDevice,
        tensor: &Tensor,
        memory: vk::DeviceMemory,
        offset: u64,
    ) -> Fallible {
        let current = tensor.placement().layout;
        let pitched = (offset == self.layout.offset).then(|| self.pitch(&current.packed())).flatten();
        let Some(layout) = pitched.filter(|layout| *layout != current) else { return Ok(()) };
        Topic::Tensor.debug(format_args!("tensor {:?} takes an image's strides {:?}", layout.extents, layout.strides));
        let size = layout.span().next_multiple_of(ALIGNMENT).min(self.layout.size);
        let info = vk::BufferCreateInfo { size, ..buffer::region_info(device, size) };
        let wider = info.create(&device.driver)?;
        let address = buffer::bind(device, wider.handle, memory, offset)?;
        tensor.place(device, Placement { buffer: wider.handle, address, layout });
        lock(&tensor.state).wider_buffers.push(wider);
        Ok(())
    }
}

impl Aliases {
    pub fn add_image(&self, image: vk::Image, extent: vk::Extent3D) {
        lock(&self.0).images.insert(image, (extent, None));
    }

    pub unsafe fn bind_image(
        &self,
        device: &TensorDevice,
        handle: vk::Image,
        memory: vk::DeviceMemory,
        offset: u64,
    ) -> Fallible {
        let tables = &mut *lock(&self.0);
        let Some((extent, bound)) = tables.images.get_mut(&handle) else { return Ok(()) };
        *bound = Some(memory);
        let first = vk::ImageSubresource { aspect_mask: vk::ImageAspectFlags::COLOR, mip_level: 0, array_layer: 0 };
        let mut layout = vk::SubresourceLayout::default();
        (device.next.get_image_subresource_layout)(device.handle, handle, &first, &mut layout);
        layout.offset += offset;
        let image = BoundImage { handle, extent: *extent, layout };
        let residents = tables.residents.entry(memory).or_default();
        residents.images.push(image);
        residents.tensors.values().try_for_each(|(tensor, offset)| image.lend_pitch(device, tensor, memory, *offset))
    }

    pub unsafe fn add_tensor(
        &self,
        device: &TensorDevice,
        tensor: &Arc<Tensor>,
        memory: vk::DeviceMemory,
        offset: u64,
    ) -> Fallible {
        let mut tables = lock(&self.0);
        let residents = tables.residents.entry(memory).or_default();
        residents.tensors.insert(Arc::as_ptr(tensor).addr(), (tensor.clone(), offset));
        residents.images.iter().try_for_each(|image| image.lend_pitch(device, tensor, memory, offset))
    }

    pub fn remove_image(&self, handle: vk::Image) {
        let mut tables = lock(&self.0);
        if let Some((_, Some(memory))) = tables.images.remove(&handle)
            && let Some(residents) = tables.residents.get_mut(&memory)
        {
            residents.images.retain(|image| image.handle != handle);
        }
    }

    pub fn remove_tensor(&self, tensor: &Arc<Tensor>) {
        let memory = lock(&tensor.state).memory;
        if let Some(residents) = lock(&self.0).residents.get_mut(&memory) {
            residents.tensors.remove(&Arc::as_ptr(tensor).addr());
        }
    }

    pub fn remove_memory(&self, memory: vk::DeviceMemory) {
        lock(&self.0).residents.remove(&memory);
    }
}
