//! The structures of tensors and sessions that have 64-bit flags. `vulkanalia-sys` declares those with 32 bits, which
//! would leave their upper halves undefined in what the library writes.

use crate::error::Fallible;
use crate::objects::Objects;
use crate::plan::Resource;
use scoria_common::chain::kind_of;
use scoria_common::vk;
use std::ffi::c_void;
use std::ptr;

#[repr(C)]
pub struct Description {
    s_type: vk::StructureType,
    pub next: *const c_void,
    tiling: vk::TensorTilingARM,
    format: i32,
    rank: u32,
    shape: *const i64,
    strides: *const i64,
    usage: u64,
}

impl Description {
    /// The result points into the slices. Vulkan has no rank 0, and knows a scalar as `[1]`.
    pub fn new(format: i32, shape: &[i64], strides: &[i64], usage: u32) -> Self {
        let shape = if shape.is_empty() { &[1] } else { shape };
        Self {
            s_type: kind_of::<vk::TensorDescriptionARM>(),
            next: ptr::null(),
            tiling: vk::TensorTilingARM::LINEAR,
            format,
            rank: shape.len() as u32,
            shape: shape.as_ptr(),
            strides: if strides.is_empty() { ptr::null() } else { strides.as_ptr() },
            usage: usage.into(),
        }
    }

    pub fn of(resource: &Resource, more_usage: u32) -> Self {
        Self::new(resource.format, &resource.shape, &resource.strides, resource.usage | more_usage)
    }
}

/// A structure that begins with 64-bit flags, here all clear, and goes on with the `repr(C)` members `M`.
#[repr(C)]
struct Unflagged<M> {
    s_type: vk::StructureType,
    next: *const c_void,
    flags: u64,
    members: M,
}

impl<M> Unflagged<M> {
    fn new<T: Default>(members: M) -> Self {
        const { assert!(size_of::<Self>() == size_of::<T>()) };
        Self { s_type: kind_of::<T>(), next: ptr::null(), flags: 0, members }
    }
}

#[repr(C)]
struct TensorMembers(*const Description, vk::SharingMode, u32, *const u32);

#[repr(C)]
struct ViewMembers(vk::TensorARM, vk::Format);

impl Objects {
    pub unsafe fn tensor(&mut self, description: &Description) -> Fallible<vk::TensorARM> {
        self.device.expect_tensors()?;
        let members = TensorMembers(description, vk::SharingMode::EXCLUSIVE, 0, ptr::null());
        let info = Unflagged::new::<vk::TensorCreateInfoARM>(members);
        let commands = (*self.device.vk.create_tensor, *self.device.vk.destroy_tensor);
        self.create(commands, ptr::from_ref(&info).cast(), "creating a tensor")
    }

    pub unsafe fn tensor_view(&mut self, tensor: vk::TensorARM, format: vk::Format) -> Fallible<vk::TensorViewARM> {
        let info = Unflagged::new::<vk::TensorViewCreateInfoARM>(ViewMembers(tensor, format));
        let commands = (*self.device.vk.create_tensor_view, *self.device.vk.destroy_tensor_view);
        self.create(commands, ptr::from_ref(&info).cast(), "creating a tensor's view")
    }

    pub unsafe fn graph_session(&mut self, pipeline: vk::Pipeline) -> Fallible<vk::DataGraphPipelineSessionARM> {
        let info = Unflagged::new::<vk::DataGraphPipelineSessionCreateInfoARM>(pipeline);
        let commands = (*self.device.vk.create_graph_session, *self.device.vk.destroy_graph_session);
        self.create(commands, ptr::from_ref(&info).cast(), "creating a graph's session")
    }
}
